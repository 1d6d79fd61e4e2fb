//! The way to the backends: choosing a server, TLS, retries and the wait for a reply's headers.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};
use toolweir_compiler::topology::{Action, Cluster, Endpoint, Timeout, Tls};
use toolweir_host_test::Request;
use toolweir_host_test::proxy::UpstreamFailure;
use toolweir_settings::names::AFFINITY_HEADER;

use crate::shared::Shared;
use crate::wire;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than any common server keeps a connection, so that no write is sent just as its server closes one.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(1);

type Outcome = Result<hyper::Response<Incoming>, UpstreamFailure>;

type Pool = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

pub struct Clusters {
    by_name: BTreeMap<String, (Cluster, Pool)>,
    turn: AtomicUsize,
    last_warning: Mutex<Option<(String, Instant)>>,
    shared: Arc<Shared>,
}

impl Clusters {
    pub fn new(clusters: &[Cluster], shared: Arc<Shared>) -> Result<Self> {
        let mut tls = clusters.iter().filter_map(|cluster| cluster.tls.as_ref());
        ensure!(tls.all(|tls| *tls == Tls::default()), "a backend with `tls` needs Envoy: use `run --host envoy`");
        let mut roots = RootCertStore::empty();
        if clusters.iter().any(|cluster| cluster.tls.is_some()) {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        #[expect(deprecated, reason = "the alternative, AWS-LC, takes minutes to compile")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = HttpsConnector::from((tcp, tls));
        let with_pool = |cluster: &Cluster| {
            let pool = Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(cluster.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, |seconds| seconds.0))
                .build(connector.clone());
            (cluster.name.clone(), (cluster.clone(), pool))
        };
        Ok(Self {
            by_name: clusters.iter().map(with_pool).collect(),
            turn: AtomicUsize::new(0),
            last_warning: Mutex::default(),
            shared,
        })
    }

    /// Sends a request by a route's `action`, or a callout if there is none.
    pub async fn send(&self, cluster: &str, request: &Request, action: Option<&Action>) -> Outcome {
        let (cluster, pool) = self.by_name.get(cluster).ok_or(UpstreamFailure::Refused)?;
        let time_limit = action.and_then(|action| match action.timeout {
            Timeout::Headers(limit) => Some(limit),
            Timeout::Reply(_) => None,
        });
        let mut may_repeat = action.is_some_and(|action| action.retry);
        let mut servers = self.ranked(cluster, request).into_iter().peekable();
        loop {
            let server = servers.peek().ok_or(UpstreamFailure::Refused)?;
            let attempt = self.attempt(cluster, pool, server, request);
            let outcome = tokio::time::timeout(time_limit.unwrap_or(Duration::MAX), attempt).await;
            let outcome = outcome.unwrap_or(Err(UpstreamFailure::Timeout));
            let served = outcome.as_ref().is_ok_and(|reply| !matches!(reply.status().as_u16(), 502..=504));
            match outcome {
                // Nothing was sent, so any request may go elsewhere. Envoy gets there by ejecting the server.
                Err(UpstreamFailure::Refused) if servers.len() > 1 => drop(servers.next()),
                _ if may_repeat && !served => may_repeat = false,
                outcome => return outcome,
            }
        }
    }

    /// The servers in the order to try them: by rendezvous hashing for a session, and otherwise in turn.
    fn ranked<'a>(&self, cluster: &'a Cluster, request: &Request) -> Vec<&'a Endpoint> {
        let mut servers: Vec<_> = cluster.endpoints.iter().collect();
        match request.headers.get_bytes(AFFINITY_HEADER).filter(|_| cluster.sticky) {
            Some(key) => {
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                servers.sort_by_key(|server| hasher.hash_one((key, &server.host, server.port)));
            }
            None => servers.rotate_left(self.turn.fetch_add(1, Ordering::Relaxed) % cluster.endpoints.len()),
        }
        servers
    }

    /// One call may try a dead server many times, which is worth one line.
    fn warn(&self, warning: String) {
        let mut last = self.last_warning.lock().expect("no holder panics");
        if last.as_ref().is_none_or(|(text, time)| *text != warning || time.elapsed() > QUIET_AFTER_WARNING) {
            self.shared.warn(&format!("warning: {warning}"));
            *last = Some((warning, Instant::now()));
        }
    }

    async fn attempt(&self, cluster: &Cluster, pool: &Pool, server: &Endpoint, request: &Request) -> Outcome {
        let Endpoint { host, port } = server;
        let scheme = if cluster.tls.is_some() { "https" } else { "http" };
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let report = |error: anyhow::Error, failure| {
            self.warn(format!("{scheme}://{host}:{port}: {error:#}"));
            failure
        };
        let uri = format!("{scheme}://{host}:{port}{}", request.path());
        let encode = || {
            let mut outgoing =
                hyper::Request::builder().method(request.method()).uri(uri).body(request.body().into())?;
            *outgoing.headers_mut() = wire::to_map(&request.headers)?;
            // As the clusters that `build` writes do for callouts.
            outgoing.headers_mut().remove("x-envoy-internal");
            Ok(outgoing)
        };
        let outgoing = encode().map_err(|error| report(error, UpstreamFailure::Refused))?;
        pool.request(outgoing).await.map_err(|error| {
            let failure = if error.is_connect() { UpstreamFailure::Refused } else { UpstreamFailure::Reset };
            report(error.into(), failure)
        })
    }
}
