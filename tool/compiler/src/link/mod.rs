//! Turns a project into what runs: the filter's settings and catalogue, and the proxy's topology.

mod backends;
mod callers;
mod credentials;
mod error;
mod host;
mod infrastructure;
mod network;
mod state;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};

pub use host::Host;
use network::Network;
use toolweir_catalogue::Draft;
use toolweir_openapi::Diagnostic;
use toolweir_settings::{self as settings, LOOPBACK_ORIGINS, Section, Settings};

use crate::Project;
use crate::config::{Checks, Config, Ledger, Name};
use crate::module::Kind;
use crate::topology::{Seconds, Topology, Tracing};

const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
const DEFAULT_PATH: &str = "/mcp";

/// A gateway that is ready to be baked and rendered.
#[derive(Debug, Clone)]
pub struct Gateway {
    pub settings: Settings,
    /// The OpenAPI backends' tools, as `toolweir_catalogue::Catalogue` reads them. Empty for the `router` module.
    pub catalogue: Vec<u8>,
    pub topology: Topology,
    /// The smallest module that covers the config.
    pub module: Kind,
}

impl Project {
    pub fn link(self, host: Host) -> Result<Gateway, Diagnostic> {
        let search = self.config.search.as_deref().map(|mode| self.search_settings(*mode));
        let (search_index, endpoints, disabled) = (self.search_index()?, self.link_endpoints(), self.link_disabled());
        self.check_ledger(host)?;
        let Self { file, config, services, tls, state, mut policy, key_sets, .. } = self;
        host.check(&config, &file)?;
        let state = Some(state).filter(|state| *state != Default::default());
        let module = if policy.is_some() || state.is_some() { Kind::Gateway } else { smallest_module(&config) };
        let name = config.name.as_deref().and_then(Name::from_words);
        let mut linker = Linker {
            // Only on a listener of its own is the route that a request came by sure to have passed the filter.
            keeps_route: module == Kind::Router && !host.is_shared(),
            namespace: name.as_deref().unwrap_or("toolweir"),
            network: Network::default(),
            draft: Draft { search_index, ..Draft::default() },
            variables: BTreeSet::new(),
        };
        let mut backends = Vec::new();
        for (index, (((name, backend), service), tls)) in (0..).zip(config.backends.iter().zip(services).zip(tls)) {
            let first_cluster = linker.network.clusters.len();
            let wrong = |cause: error::LinkError| name.error(&file, format!("backend `{}`: {cause}", &*name.value));
            let oauth = service.as_ref().and_then(|service| service.oauth.clone());
            let linked = linker.backend(index, name, backend, service).map_err(wrong)?;
            if let Some(policy) = policy.as_mut().filter(|_| backend.depends_on_caller()) {
                let own = linker.backend_policy(backend, &linked, oauth.as_ref(), policy.identity.as_ref());
                policy.backends.insert(linked.name.clone(), own.map_err(wrong)?);
            }
            if let Some(tls) = tls {
                linker.secure(first_cluster, tls, host).map_err(wrong)?;
            }
            for cluster in &mut linker.network.clusters[first_cluster..] {
                cluster.idle_timeout = backend.idle_timeout.map(Seconds);
            }
            backends.push(linked);
        }
        let first_backend = backends.first().map_or("", |backend| &backend.name);
        let topology_name = name.as_deref().map_or_else(|| format!("toolweir-{first_backend}"), String::from);
        let issuers = policy.as_mut().and_then(|policy| policy.identity.as_mut()).map(|identity| {
            identity.payload_key.clone_from(&topology_name);
            // The proxy takes a token for any endpoint, and the filter sees that it is for this one.
            let any = endpoints.iter().fold(identity.clone(), |any, own| any.for_endpoint(own.resource.as_ref(), None));
            linker.issuers(&any, key_sets)
        });
        let tracing = config.tracing.as_ref().map(|tracing| linker.tracing(tracing));
        let ledger = linker.ledger(config.ledger.as_ref(), host);
        let state = state.map(|state| linker.state(&state));

        let Linker { network, draft, variables, .. } = linker;
        let has_services = module != Kind::Router;
        let catalogue = if has_services { draft.encode() } else { Ok(Vec::new()) };
        let listen = config.listen.as_ref().map_or(DEFAULT_LISTEN, |address| address.0);
        let path = config.path.as_ref().or(config.endpoints.keys().next().map(|first| &first.value));
        let path = path.map_or(DEFAULT_PATH, |path| &path.0).to_owned();
        let on_loopback = !host.is_shared() && listen.ip().is_loopback();
        let settings = Settings {
            host: if host == Host::Higress { settings::Host::Higress } else { settings::Host::Envoy },
            path: Some(path.clone()),
            backends,
            search,
            access_log: config.access_log.unwrap_or(policy.is_some() || state.is_some() || tracing.is_some()),
            endpoints: (!endpoints.is_empty()).then(|| Section::of(&endpoints).expect("their keys are strings")),
            state,
            ledger,
            policy: policy.map(|policy| Section::of(&policy).expect("a policy's keys are strings")),
            ..endpoint_settings(&config, on_loopback)
        };
        let topology = Topology {
            name: topology_name,
            listen,
            admin: config.admin.map(|address| address.0),
            path,
            further_paths: endpoints.into_iter().skip(1).map(|endpoint| endpoint.path).collect(),
            disabled,
            buffer_bytes: settings.limits.buffer_bytes() as u64,
            routes: network.routes.into_values().collect(),
            default_route: network.default_route,
            clusters: network.clusters,
            existing_clusters: BTreeSet::from_iter(network.existing.into_values()).into_iter().collect(),
            internal_listeners: network.internal_listeners,
            issuers: issuers.unwrap_or_default(),
            access_log: settings.access_log,
            tracing,
            variables: variables.into_iter().collect(),
        };
        let catalogue = catalogue.map_err(|cause| Diagnostic::in_file(&file, cause))?;
        Ok(Gateway { settings, catalogue, topology, module })
    }
}

fn smallest_module(config: &Config) -> Kind {
    let mut backends = config.backends.values();
    match config.backends.first() {
        _ if !config.endpoints.is_empty() => Kind::Gateway,
        _ if config.search.is_some() || matches!(config.ledger, Some(Ledger::Etcd(_))) => Kind::Gateway,
        Some((_, only)) if backends.len() == 1 && only.mcp.is_some() && only.prefix.is_none() && !only.has_sse() => {
            Kind::Router
        }
        _ if backends.all(|backend| backend.mcp.is_none()) => Kind::OpenApi,
        _ => Kind::Gateway,
    }
}

fn endpoint_settings(config: &Config, on_loopback: bool) -> Settings {
    let Settings { limits, server, .. } = Settings::default();
    Settings {
        origins: match &config.origins {
            Some(origins) => origins.iter().map(|origin| origin.0.clone()).collect(),
            None if on_loopback => LOOPBACK_ORIGINS.map(String::from).into(),
            None => Vec::new(),
        },
        checks: match config.checks {
            Some(Checks::Report) => settings::Checks::Report,
            Some(Checks::Enforce) | None => settings::Checks::Enforce,
        },
        limits: settings::Limits {
            request: config.limits.request.map_or(limits.request, |size| size.0),
            reply: config.limits.reply.map_or(limits.reply, |size| size.0),
        },
        server: settings::Server {
            name: config.name.clone().unwrap_or(server.name),
            instructions: config.instructions.clone(),
            ttl_ms: config.list_ttl.map_or(server.ttl_ms, |ttl| ttl.as_millis().try_into().unwrap_or(u64::MAX)),
            page_size: config.page_size,
        },
        ..Settings::default()
    }
}

/// Gathers what the backends need.
struct Linker<'a> {
    /// Whether the main pool is reached by the endpoint's own route, which saves the proxy choosing again.
    keeps_route: bool,
    namespace: &'a str,
    network: Network,
    draft: Draft,
    variables: BTreeSet<String>,
}

impl Linker<'_> {
    fn tracing(&mut self, written: &crate::config::Tracing) -> Tracing {
        let path = if written.otlp.target == "/" { "/v1/traces" } else { "" };
        Tracing {
            url: format!("{}{path}", written.otlp),
            cluster: self.network.service_cluster(&format!("{}:otlp", self.namespace), &written.otlp),
            sample_percent: written.sample_percent.map_or(100, |percent| percent.min(100)),
        }
    }
}
