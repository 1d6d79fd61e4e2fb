//! What each parser must do with any input. A module's `check` panics if the input shows a fault.
//!
//! libFuzzer calls the checks through the programs in `targets`, and the tests call them on damaged seeds.

pub mod arguments;
pub mod catalogue;
pub mod condition;
pub mod config;
pub mod decimal;
pub mod document;
pub mod handles;
pub mod headers;
pub mod higress;
pub mod json;
pub mod message;
pub mod overlay;
pub mod pattern;
pub mod redact;
pub mod reply;
pub mod search;
pub mod sse;
pub mod stdio;
pub mod token;

mod fixture;
#[cfg(test)]
mod tests;

/// A program around one module's `check`. Built without libFuzzer, it checks the files that it is given.
#[macro_export]
macro_rules! target {
    ($module:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::$module::check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|input| $crate::$module::check(&input)))
        }
    };
}

/// What stands before and after the first line of `%%`.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    const MARK: &[u8] = b"\n%%\n";
    let at = input.windows(MARK.len()).position(|window| window == MARK);
    at.map_or((input, &[]), |at| (&input[..at], &input[at + MARK.len()..]))
}

/// Lines of `name: value`. A name may start with a colon.
fn fields(input: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    input.split(|&byte| byte == b'\n').filter_map(|line| {
        let colon = 1 + line.iter().skip(1).position(|&byte| byte == b':')?;
        Some((&line[..colon], &line[colon + 1..]))
    })
}

#[track_caller]
fn assert_json(text: &str) {
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        panic!("{error}: {text}");
    }
}
