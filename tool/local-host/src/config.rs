//! Renders a topology for the harness's proxy, as the compiler's templates do for Envoy.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use toolweir_compiler::topology::{Action, Timeout, Topology};
use toolweir_host_test::proxy::{LocalReply, UpstreamFailure};
use toolweir_host_test::{Config, FailurePolicy, Filter, LogLevel, Module, Route};
use toolweir_settings::names::{ROUTE_HEADER, state};

/// The name of the route for a request that the filter left as it was. No named route has a space.
pub(crate) const DEFAULT_ROUTE: &str = "the endpoint";

/// The proxy's configuration for a gateway. A topology that only Envoy can serve is refused.
pub fn config(topology: &Topology, module: &Module, variables: &[(String, String)]) -> Result<Config> {
    // Every field is named, so that a new one has to be rendered or refused.
    let Topology {
        name,
        listen: _,
        admin,
        path,
        further_paths: _,
        disabled: _,
        buffer_bytes,
        routes,
        default_route,
        clusters,
        existing_clusters,
        internal_listeners,
        issuers,
        access_log: _,
        tracing,
        variables: _,
    } = topology;
    ensure!(issuers.is_empty(), "an `identity` with an `issuer` needs Envoy, which verifies the tokens");
    ensure!(tracing.is_none(), "`tracing` needs Envoy, which reports the spans");
    ensure!(admin.is_none(), "`admin` is Envoy's own interface, which the embedded host does not have");
    ensure!(
        internal_listeners.is_empty(),
        "an `sse` backend needs one of Envoy's internal listeners: use --host envoy"
    );

    let filter = Filter::new(module).name(name).vm_id(name).allow_on_headers_stop_iteration();
    let filter = topology.plugin_config().into_iter().fold(filter, Filter::configuration);
    let filter = variables.iter().fold(filter, |filter, (name, value)| filter.env(name, value));
    let mut config = Config::from(filter.failure_policy(FailurePolicy::Reload(Duration::from_millis(10))))
        .buffer_limit(usize::try_from(*buffer_bytes)?)
        .log_level(LogLevel::Warn)
        .map_local_replies(as_json_rpc);
    for name in clusters.iter().map(|cluster| &cluster.name).chain(existing_clusters) {
        config = config.cluster(name);
    }
    for named in routes {
        let route = route(&named.name, &named.action).when_header(ROUTE_HEADER, &named.name);
        config = config.route(route.remove_header(ROUTE_HEADER));
    }
    if let Some(default) = default_route {
        config = config.route(route(DEFAULT_ROUTE, &default.action).when_path(path).rewrite_path(&default.path));
    }
    Ok(config.route(Route::not_found("any other path")))
}

fn route(name: &str, action: &Action) -> Route {
    let timeout = match action.timeout {
        Timeout::Reply(limit) => Some(limit),
        Timeout::Headers(_) => None,
    };
    Route::new(name, &action.cluster).timeout(timeout).set_header(":authority", &action.authority)
}

/// The proxy's own failures, in the words of the `local_reply_config` that Envoy is given.
fn as_json_rpc(reply: &mut LocalReply, filter_state: &BTreeMap<String, Vec<u8>>) {
    const UNKNOWN: &str = "so the outcome is unknown: the call may have run. Read the current state to see whether \
        it did before you repeat it.";
    let broke_off = |flag| format!("The backend broke off or timed out ({flag}), {UNKNOWN}");
    let message = match reply.failure {
        Some(UpstreamFailure::Refused) => "The backend could not be reached (UF).".to_owned(),
        Some(UpstreamFailure::Timeout) => broke_off("UT"),
        Some(UpstreamFailure::Reset) => broke_off(if reply.status == 502 { "UPE" } else { "UC" }),
        None if reply.details == "wasm_fail_stream" => format!("The gateway failed, {UNKNOWN}"),
        None => return,
    };
    let id = filter_state.get(&format!("wasm.{}", state::ID)).map_or("null".into(), |id| String::from_utf8_lossy(id));
    reply.headers.set("content-type", "application/json");
    reply.body = format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32603,"message":"{message}"}}}}"#).into();
}
