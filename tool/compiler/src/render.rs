//! Renders a [`Topology`] as each host's configuration, from the files in `templates/`.
//!
//! `fragments.yaml` has the Envoy configuration that all hosts share. Templates print every value as JSON, which is
//! also YAML, so no name or URL can change a file's structure.

use std::net::IpAddr;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;
use toolweir_settings::names;

use crate::topology::Topology;

/// Where Debian keeps the system's certificate authorities, as do the images of all the hosts.
pub const DEFAULT_CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
pub const MODULE_FILE: &str = "plugin.wasm";
pub const BOOTSTRAP_FILE: &str = "envoy.yaml";

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name, ".j2")))),*] };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "fragments.yaml",
    "native.yaml",
    "envoy.yaml",
    "clusters.yaml",
    "listeners.yaml",
    "envoy-filter.yaml",
    "higress.yaml",
    "istio.yaml",
    "envoy-gateway.yaml",
    "filter-order.yaml",
    "secrets-patch.yaml"
];

/// A file's name and text.
pub type File = (&'static str, String);

/// An Envoy of the gateway's own.
#[derive(Debug, Clone, Serialize)]
pub struct Standalone<'a> {
    /// The certificate authorities that https backends are verified against, as Envoy finds the file.
    pub ca_bundle: &'a str,
    /// With a revision, the listener and clusters go in files that a running Envoy reloads. A new revision makes it
    /// load the module again.
    pub revision: Option<&'a str>,
}

/// A gateway in a Kubernetes cluster.
#[derive(Debug, Clone, Serialize)]
pub struct Deployment<'a> {
    pub namespace: &'a str,
    /// The host name that clients use.
    pub hostname: &'a str,
    /// The module's image, by digest.
    pub image: &'a str,
    pub ca_bundle: &'a str,
    pub control_plane: ControlPlane<'a>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ControlPlane<'a> {
    Higress,
    /// `gateway` names an Istio `Gateway`, and `selector` is a label and value of the pods that serve it.
    Istio {
        gateway: &'a str,
        selector: (&'a str, &'a str),
    },
    /// `gateway` names a `Gateway` and `section` one of its listeners; the others are that listener's names in xDS.
    EnvoyGateway {
        gateway: &'a str,
        section: &'a str,
        xds_listener: &'a str,
        xds_routes: &'a str,
    },
}

/// Envoy's files, in the order in which a running Envoy must see them change. They name [`MODULE_FILE`] beside them.
pub fn envoy(topology: &Topology, standalone: &Standalone) -> Vec<File> {
    let reloaded = standalone.revision.iter().flat_map(|_| ["clusters.yaml", "listeners.yaml"]);
    reloaded.chain([BOOTSTRAP_FILE]).map(|name| (name, render(name, topology, standalone, false))).collect()
}

/// The resources to apply, then the patches for what the gateway already has.
pub fn kubernetes(topology: &Topology, deployment: &Deployment) -> Vec<File> {
    let resources = match deployment.control_plane {
        ControlPlane::Higress => "higress.yaml",
        ControlPlane::Istio { .. } => "istio.yaml",
        ControlPlane::EnvoyGateway { .. } => "envoy-gateway.yaml",
    };
    let order = matches!(deployment.control_plane, ControlPlane::EnvoyGateway { .. }).then_some("filter-order.yaml");
    let secrets = (!topology.variables.is_empty()).then_some("secrets-patch.yaml");
    [resources]
        .into_iter()
        .chain(order)
        .chain(secrets)
        .map(|name| (name, render(name, topology, deployment, true)))
        .collect()
}

fn render(template: &str, topology: &Topology, target: &impl Serialize, shared: bool) -> String {
    let names = context! {
        module => MODULE_FILE,
        resource => resource_name(&topology.name),
        route_header => names::ROUTE_HEADER,
        affinity_header => names::AFFINITY_HEADER,
        id_state => format!("wasm.{}", names::state::ID),
        reply_details => names::REPLY_DETAILS,
        access_record_state => format!("wasm.{}", names::state::ACCESS_RECORD),
        trace_state => format!("wasm.{}", names::state::TRACE),
        traced => format!("{}:traced", topology.name),
        memory => format!("{}:memory", topology.name),
        memory_variable => names::MEMORY_CLUSTER_VARIABLE,
        heap_bytes => topology.heap_bytes(),
        flush_timeout => "120s",
        longest_call => format!("{}s", topology.longest_call().as_secs()),
        paths => served_paths(topology),
        endpoints => topology.paths().map(String::from).collect::<Vec<_>>(),
        plugin_config => topology.plugin_config(),
        metric_labels => Value::from(Serde(names::METRIC_LABELS)),
    };
    let (topology, target) = (Value::from(Serde(topology)), Value::from(Serde(target)));
    let rendered = environment().and_then(|mut environment| {
        // Globals, because imported macros do not see a template's context.
        for (name, value) in [("names", names), ("topology", topology), ("target", target), ("shared", shared.into())] {
            environment.add_global(name, value);
        }
        environment.get_template(template)?.render(context! {})
    });
    rendered.expect("the templates are built in").trim().to_owned() + "\n"
}

/// The paths that a control plane must lead to the filter.
fn served_paths(topology: &Topology) -> Vec<String> {
    let metadata = topology.paths().map(|path| [names::METADATA_PATH, path.trim_end_matches('/')].concat());
    topology.paths().map(String::from).chain(metadata.filter(|_| !topology.issuers.is_empty())).collect()
}

/// The name as a DNS label, which is the strictest form that Kubernetes asks for.
fn resource_name(name: &str) -> String {
    let mut label = name.to_ascii_lowercase().replace('_', "-");
    if !label.starts_with(|c: char| c.is_ascii_alphabetic()) {
        label.insert_str(0, "mcp-");
    }
    label.truncate(63);
    label.trim_end_matches('-').to_owned()
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.add_filter("nest", nest);
    environment.add_test("ip", |host: &str| host.parse::<IpAddr>().is_ok());
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}

/// Indents a fragment that starts at `column`.
fn nest(fragment: &str, column: usize) -> Value {
    Value::from_safe_string(fragment.trim().replace('\n', &format!("\n{:column$}", "")))
}
