use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use toolweir_compiler::config::Address;
use toolweir_compiler::render::{self, ControlPlane, DEFAULT_CA_BUNDLE, Deployment, MODULE_FILE};
use toolweir_compiler::{Gateway, Host};

use crate::files::{self, Files};
use crate::project::Source;
use crate::wording::counted;
use crate::{envoy, image, modules};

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

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Higress, Istio and Envoy Gateway")]
struct Cluster {
    /// The host name that clients use
    #[arg(long, value_name = "NAME", default_value = "mcp.example.com", value_parser = dns_name)]
    hostname: String,
    /// The repository that the module's image will be pushed to, with no tag
    #[arg(long, value_name = "REPOSITORY", default_value = "registry.example.com/toolweir", value_parser = repository)]
    image: String,
    /// The gateway's namespace [default: higress-system, istio-system or default]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    namespace: Option<String>,
    /// The Gateway resource to attach to [default: gateway on Istio, eg on Envoy Gateway]
    #[arg(long, value_name = "NAME", value_parser = dns_name)]
    gateway: Option<String>,
    /// Istio: a label of the gateway's pods
    #[arg(long, value_name = "LABEL=VALUE", default_value = "istio=ingressgateway")]
    selector: String,
    /// Envoy Gateway: the name of the Gateway's listener
    #[arg(long, value_name = "NAME", default_value = "http", value_parser = dns_name)]
    section: String,
    /// Envoy Gateway: that listener's name in xDS, such as tcp-80 [default: NAMESPACE/GATEWAY/SECTION]
    #[arg(long, value_name = "NAME")]
    xds_listener: Option<String>,
    /// Envoy Gateway: its route configuration's name in xDS, such as http-80 [default: NAMESPACE/GATEWAY/SECTION]
    #[arg(long, value_name = "NAME")]
    xds_routes: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let host = match args.target {
        Target::Envoy => Host::Envoy,
        Target::Higress => Host::Higress,
        Target::Istio => Host::Istio,
        Target::EnvoyGateway => Host::EnvoyGateway,
    };
    ensure!(!(host.is_shared() && args.reloadable), "{host} reloads by itself and cannot honour --reloadable");
    let mut project = args.source.load(&Files::default())?;
    project.config.override_addresses(args.listen, None);
    let tools = project.tools().count();
    let gateway = crate::project::link(project, host)?;
    let steps = if host.is_shared() {
        write_for_cluster(&args, host, &gateway)?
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
    writeln!(out, "Next, in {}:\n  {}", args.out.display(), steps.join("\n  "))?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the commands that deploy what it wrote.
fn write_for_cluster(args: &Args, host: Host, gateway: &Gateway) -> Result<Vec<String>> {
    let cluster = &args.cluster;
    let (namespace, gateway_name) = match host {
        Host::Higress => ("higress-system", ""),
        Host::Istio => ("istio-system", "gateway"),
        Host::EnvoyGateway | Host::Envoy => ("default", "eg"),
    };
    let namespace = cluster.namespace.as_deref().unwrap_or(namespace);
    let gateway_name = cluster.gateway.as_deref().unwrap_or(gateway_name);
    let xds_name = format!("{namespace}/{gateway_name}/{}", cluster.section);
    let control_plane = match host {
        Host::Higress => ControlPlane::Higress,
        Host::Istio => ControlPlane::Istio {
            gateway: gateway_name,
            selector: cluster.selector.split_once('=').context("--selector takes LABEL=VALUE")?,
        },
        Host::EnvoyGateway | Host::Envoy => ControlPlane::EnvoyGateway {
            gateway: gateway_name,
            section: &cluster.section,
            xds_listener: cluster.xds_listener.as_deref().unwrap_or(&xds_name),
            xds_routes: cluster.xds_routes.as_deref().unwrap_or(&xds_name),
        },
    };

    let module = modules::baked(gateway)?;
    let image = image::write(&args.out.join("image"), &module)?;
    files::write(&args.out.join(MODULE_FILE), module)?;
    let deployment = Deployment {
        namespace,
        hostname: &cluster.hostname,
        image: &format!("{}@{}", cluster.image, image.digest),
        ca_bundle: &args.ca_bundle,
        control_plane,
    };
    let rendered = render::kubernetes(&gateway.topology, &deployment);
    for (name, text) in &rendered {
        files::write(&args.out.join(name), text)?;
    }

    if cluster.hostname.ends_with(".example.com") || cluster.image.contains(".example.com/") {
        eprintln!("warning: the resources name example.com; give your own --hostname and --image");
    }
    let mut steps =
        vec![format!("skopeo copy --preserve-digests oci:image:{0} docker://{1}:{0}", image.tag, cluster.image)];
    steps.extend(rendered.iter().skip(1).map(|(patch, _)| format!("# what the top of {patch} says")));
    steps.push(format!("kubectl apply -f {}", rendered[0].0));
    Ok(steps)
}

fn dns_name(text: &str) -> Result<String> {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(text.split('.').all(is_label), "use letters, digits, `-` and `.`");
    Ok(text.to_ascii_lowercase())
}

fn repository(text: &str) -> Result<String> {
    let text = text.strip_prefix("oci://").unwrap_or(text);
    let plain = |part: &str, extra: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || extra.contains(c))
    };
    let valid = text.split_once('/').is_some_and(|(registry, name)| plain(registry, ".-:") && plain(name, "._-/"));
    ensure!(valid, "give REGISTRY/NAME in lower case, with no tag: the resources name the image by its digest");
    Ok(text.to_owned())
}
