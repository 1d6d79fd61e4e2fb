use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use toolweir_compiler::Gateway;

use crate::project::Source;

const EXAMPLES: &str = "\
Example:
  toolweir catalogue openapi.yaml --url http://pets:8080 > plugin-config.json";

/// Print the plugin config, catalogue included, for a module that has nothing baked in
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Gateway { mut settings, catalogue, topology, module } = args.source.compile()?;
    settings.catalogue = (!catalogue.is_empty()).then(|| BASE64_STANDARD.encode(catalogue));
    settings.disabled = topology.disabled;
    writeln!(io::stdout(), "{}", serde_json::to_string(&settings)?)?;
    eprintln!("This is for {}.wasm. The proxy also needs:", module.name());
    for route in &topology.routes {
        eprintln!("  a route for the header {}: {}", toolweir_settings::names::ROUTE_HEADER, route.name);
    }
    for name in topology.clusters.iter().map(|cluster| &cluster.name).chain(&topology.existing_clusters) {
        eprintln!("  the cluster {name}");
    }
    for variable in &topology.variables {
        eprintln!("  the variable {variable}");
    }
    Ok(ExitCode::SUCCESS)
}
