mod cluster;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use toolweir_compiler::Host;
use toolweir_compiler::config::Address;
use toolweir_compiler::render::{self, DEFAULT_CA_BUNDLE};

use self::cluster::Cluster;
use crate::envoy;
use crate::files::Files;
use crate::project::Source;
use crate::wording::counted;

const EXAMPLES: &str = "\
Examples:
  toolweir build toolweir.yaml --for envoy --out gateway
  toolweir build toolweir.yaml --for higress --out deploy --hostname mcp.example.com --image registry.example.com/mcp
  toolweir build toolweir.yaml --for istio --out deploy --hostname mcp.example.com --image registry.example.com/mcp \\
      --gateway public";

/// Write the module and a host's configuration
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The host to build for
    #[arg(long = "for", value_name = "HOST", default_value = "envoy")]
    target: Target,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The authorities that https backends are verified against, as the proxy finds the file
    #[arg(long, value_name = "PATH", default_value = DEFAULT_CA_BUNDLE)]
    ca_bundle: String,
    /// Where to listen, in place of the config's `listen`
    #[arg(long, value_name = "ADDR", help_heading = "Envoy")]
    listen: Option<Address>,
    /// Use file-based xDS, so that building into the same folder again updates a running Envoy
    #[arg(long, help_heading = "Envoy")]
    reloadable: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Target {
    Envoy,
    Higress,
    Istio,
    EnvoyGateway,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let host = match args.target {
        Target::Envoy => Host::Envoy,
        Target::Higress => Host::Higress,
        Target::Istio => Host::Istio,
        Target::EnvoyGateway => Host::EnvoyGateway,
    };
    ensure!(!(host.is_shared() && args.reloadable), "{host} reloads by itself and cannot honour --reloadable");
    args.cluster.check(host)?;
    let mut project = args.source.load(&Files::default())?;
    project.config.override_addresses(args.listen, None);
    let tools = project.tools().count();
    let gateway = crate::project::link(project, host)?;
    let steps = if host.is_shared() {
        args.cluster.write(&gateway, host, &args.out, &args.ca_bundle)?
    } else {
        envoy::write(&gateway, &args.out, &args.ca_bundle, args.reloadable)?;
        vec![format!("envoy -c {}", render::BOOTSTRAP_FILE)]
    };

    let mut out = io::stdout().lock();
    let contents = if tools > 0 { format!(", with {} baked in", counted(tools, "tool")) } else { String::new() };
    writeln!(out, "Built the {} module for {host}{contents}.", gateway.module.name())?;
    if !gateway.topology.variables.is_empty() {
        writeln!(out, "The proxy's environment must hold: {}", gateway.topology.variables.join(" "))?;
    }
    if !gateway.topology.existing_clusters.is_empty() {
        writeln!(out, "The proxy must have these clusters: {}", gateway.topology.existing_clusters.join(" "))?;
    }
    if host.is_shared() {
        eprintln!(
            "warning: {host} owns Envoy's overload manager, so toolweir cannot bound the memory that slow readers of \
             large replies take; see \"Memory and slow clients\" in docs/deploying.md"
        );
    }
    writeln!(out, "Next, in {}:\n  {}", args.out.display(), steps.join("\n  "))?;
    Ok(ExitCode::SUCCESS)
}
