//! Measures the `toolweir` command that was built into the same folder as this program.

use std::{env, io};

use clap::Parser;

fn main() -> anyhow::Result<()> {
    toolweir_perf::Args::parse().run(&env::current_exe()?.with_file_name("toolweir"), &mut io::stdout())
}
