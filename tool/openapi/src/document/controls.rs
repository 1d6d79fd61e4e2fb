//! Text that was once decoded wrongly often has C1 controls, which the YAML parser refuses. It is shown other characters
//! in their place, of the same length in UTF-8 so that offsets hold.

const FIRST_CONTROL: u32 = 0x80;
const COUNT: u32 = 32;

/// The first of a run of characters that a text does not use.
#[derive(Clone, Copy)]
pub struct StandIns(u32);

impl StandIns {
    /// None if the text has no C1 control.
    pub fn of(text: &str) -> Option<Self> {
        if text.is_ascii() {
            return None;
        }
        // The characters of up to two bytes make 64 runs.
        let runs = text.chars().filter_map(|character| 1u64.checked_shl(u32::from(character) / COUNT));
        let used = runs.fold(0, |used, run| used | run);
        let is_used = |first: u32| (used >> (first / COUNT)) & 1 == 1;
        let free = (0x100..0x800).step_by(COUNT as usize).rfind(|&first| !is_used(first));
        free.filter(|_| is_used(FIRST_CONTROL)).map(Self)
    }

    pub fn hide(self, text: &str) -> String {
        shift(text, FIRST_CONTROL, self.0)
    }

    pub fn restore(self, text: &str) -> String {
        shift(text, self.0, FIRST_CONTROL)
    }
}

fn shift(text: &str, from: u32, to: u32) -> String {
    let shifted = |character| {
        let offset = u32::from(character).checked_sub(from).filter(|offset| *offset < COUNT);
        offset.and_then(|offset| char::from_u32(to + offset)).unwrap_or(character)
    };
    text.chars().map(shifted).collect()
}
