//! Real Envoy with the table's listeners, between a bare client and bare servers.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use toolweir_host_test::{Ending, Request, Response};
use toolweir_testkit::net::{Process, free_address};

use super::listeners::{CLUSTERS, LISTENERS, backend};
use super::{describe_request, wire};

/// Each whole request that a server has read, with its `x-case`.
type Received = Arc<Mutex<Vec<(String, String)>>>;

pub struct Envoy {
    listeners: BTreeMap<&'static str, SocketAddr>,
    received: Received,
    _process: Process,
}

impl Envoy {
    pub fn start(version: &str) -> Self {
        let received = Received::default();
        let servers = CLUSTERS.map(|name| (name, serve(name, received.clone())));
        let clusters: Vec<_> = servers.into_iter().chain([("down", free_address())]).map(cluster).collect();
        let listeners = BTreeMap::from(LISTENERS.map(|listener| (listener.name, free_address())));
        let rendered = LISTENERS.map(|listener| listener.envoy_config(socket(listeners[listener.name])));
        let config = json!({"static_resources": {"listeners": rendered, "clusters": clusters}}).to_string();

        let mut command =
            toolweir_system::envoy::command(&toolweir_toolchain::envoy::install(version).unwrap(), 1, "error");
        command.args(["--config-yaml", &config]);
        let mut process = Process::spawn(&mut command);
        listeners.values().for_each(|&address| process.wait_for_port(address));
        Self { listeners, received, _process: process }
    }

    pub fn send(&self, listener: &str, request: Request, patience: Duration) -> Response {
        let socket = TcpStream::connect(self.listeners[listener]).unwrap();
        socket.set_read_timeout(Some(patience)).unwrap();
        socket.set_write_timeout(Some(patience)).unwrap();
        // Envoy may answer, and stop reading, before the request is all written.
        let _ = wire::write_request(&mut &socket, &request);
        wire::read_response(&mut BufReader::new(&socket))
    }

    pub fn received(&self, case: &str) -> Vec<String> {
        let all = self.received.lock().unwrap();
        all.iter().filter(|(other, _)| other == case).map(|(_, request)| request.clone()).collect()
    }
}

fn socket(address: SocketAddr) -> Value {
    json!({"socket_address": {"address": address.ip(), "port_value": address.port()}})
}

fn cluster((name, address): (&str, SocketAddr)) -> Value {
    let options = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    json!({
        "name": name,
        "connect_timeout": "30s",
        "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": [{"endpoint": {"address": socket(address)}}]}]},
        "typed_extension_protocol_options": {options: {
            "@type": format!("type.googleapis.com/{options}"),
            "explicit_http_config": {"http_protocol_options": {"enable_trailers": true}},
        }},
    })
}

fn serve(cluster: &'static str, received: Received) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let received = received.clone();
            thread::spawn(move || answer(cluster, &socket, &received));
        }
    });
    address
}

fn answer(cluster: &str, mut socket: &TcpStream, received: &Received) -> io::Result<()> {
    let request = wire::read_request(&mut BufReader::new(socket))?;
    // The Rust SDK's filter has one scenario that calls out, and does not pass `x-case` on.
    let case = request.header("x-case").unwrap_or(super::scenarios::SDK_CALLOUT).to_owned();
    received.lock().unwrap().push((case, describe_request(cluster, &request)));

    let response = backend(&request);
    thread::sleep(response.delay());
    if !response.headers.is_empty() {
        wire::write_response(&mut socket, &response)?;
    }
    if response.ending == Ending::Open {
        io::copy(&mut socket, &mut io::sink())?;
    }
    Ok(())
}
