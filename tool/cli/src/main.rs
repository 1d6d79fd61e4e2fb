use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    toolweir::Cli::parse().run()
}
