//! The `toolweir` command. Each subcommand is one file under `commands/`.

mod access_log;
mod client;
mod commands;
mod doctor;
pub mod embedded;
mod enrich;
pub mod environment;
pub mod envoy;
mod envoy_admin;
pub mod files;
mod image;
mod listing;
pub mod modules;
mod output;
pub mod project;
mod recipes;
mod remote;
mod running;
mod search;
mod signals;
mod stdio;
mod wording;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  toolweir run openapi.yaml --url http://localhost:3000
  toolweir run toolweir.yaml --watch
  toolweir tools openapi.yaml
  toolweir build toolweir.yaml --for envoy --out gateway";

/// Turns Envoy or Higress into an MCP gateway for OpenAPI services and MCP servers.
#[derive(Debug, Parser)]
#[command(name = "toolweir", version, after_help = EXAMPLES, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(commands::run::Args),
    Build(commands::build::Args),
    Tools(commands::tools::Args),
    Call(commands::call::Args),
    Playground(commands::playground::Args),
    Bench(commands::bench::Args),
    Search(commands::search::Args),
    Enrich(commands::enrich::Args),
    Diff(commands::diff::Args),
    Doctor(commands::doctor::Args),
    Import(commands::import::Args),
    Catalogue(commands::catalogue::Args),
    Modules(commands::modules::Args),
    Key(commands::key::Args),
    Schema(commands::schema::Args),
    Completions(commands::completions::Args),
}

impl Cli {
    pub fn run(self) -> ExitCode {
        // As with diff(1), 1 is an answer there, and trouble is 2.
        let failure = if matches!(self.command, Command::Diff(_) | Command::Doctor(_)) { 2 } else { 1 };
        let outcome = match self.command {
            Command::Run(args) => commands::run::run(args),
            Command::Build(args) => commands::build::run(args),
            Command::Tools(args) => commands::tools::run(args),
            Command::Call(args) => commands::call::run(args),
            Command::Playground(args) => commands::playground::run(args),
            Command::Bench(args) => commands::bench::run(args),
            Command::Search(args) => commands::search::run(args),
            Command::Enrich(args) => commands::enrich::run(args),
            Command::Diff(args) => commands::diff::run(args),
            Command::Import(args) => commands::import::run(args),
            Command::Doctor(args) => commands::doctor::run(args),
            Command::Catalogue(args) => commands::catalogue::run(args),
            Command::Modules(args) => commands::modules::run(args),
            Command::Key(args) => commands::key::run(args),
            Command::Schema(args) => commands::schema::run(args),
            Command::Completions(args) => commands::completions::run(args),
        };
        outcome.unwrap_or_else(|error| {
            // Whoever reads our output, such as `head`, has had enough.
            if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
                eprintln!("error: {error:#}");
            }
            ExitCode::from(failure)
        })
    }
}
