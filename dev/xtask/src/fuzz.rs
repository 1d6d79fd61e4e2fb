//! Runs the targets of `dev/fuzz` under libFuzzer, one at a time.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use toolweir_toolchain::{cargo_tools, run, target_dir, workspace};

const DEFAULT_SECONDS: u32 = 60;

pub fn targets(mut arguments: &[&str]) -> Result<()> {
    let (mut chosen, mut seconds) = (Vec::new(), DEFAULT_SECONDS);
    let mut known: Vec<String> = fs::read_dir(workspace().join("dev/fuzz/seeds"))?
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect::<Result<_>>()?;
    known.sort();
    loop {
        arguments = match arguments {
            [] => break,
            ["--seconds", number, rest @ ..] => {
                // To libFuzzer, 0 means for ever.
                seconds = number.parse().ok().filter(|&n| n > 0).context("--seconds takes a number above 0")?;
                rest
            }
            [target, rest @ ..] if known.iter().any(|known| known == target) => {
                chosen.push(target.to_string());
                rest
            }
            [other, ..] => bail!("`{other}` is neither `--seconds N` nor one of {}", known.join(", ")),
        };
    }
    let mut failed = Vec::new();
    for target in if chosen.is_empty() { known } else { chosen } {
        run(&mut cargo_fuzz("build", &target)?)?;
        if run(&mut fuzz(&target, seconds)?).is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "found a fault in: {}; each input is in dev/fuzz/artifacts", failed.join(", "));
    Ok(())
}

fn fuzz(target: &str, seconds: u32) -> Result<Command> {
    // New inputs go into the first folder, and the next run starts from them.
    let corpus = target_dir().join("fuzz/corpus").join(target);
    fs::create_dir_all(&corpus)?;
    let mut command = cargo_fuzz("run", target)?;
    command.arg(corpus).arg(format!("dev/fuzz/seeds/{target}")).arg("--").arg(format!("-max_total_time={seconds}"));
    command.args(["-dict=dev/fuzz/words.dict", "-max_len=4096", "-timeout=20", "-rss_limit_mb=1024"]);
    command.args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
    Ok(command)
}

/// Sanitizers need a nightly compiler, and have little to find in safe code. Overflow checks and assertions are on.
fn cargo_fuzz(subcommand: &str, target: &str) -> Result<Command> {
    let mut command = Command::new(cargo_tools::fuzz()?);
    command.args([subcommand, "--fuzz-dir=dev/fuzz"]);
    command.args(["--sanitizer=none", "--debug-assertions", "--codegen-units=16", "--target-dir"]);
    command.arg(target_dir().join("fuzz")).arg(target).current_dir(workspace());
    command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1").env("CARGO_PROFILE_RELEASE_INCREMENTAL", "true");
    Ok(command)
}
