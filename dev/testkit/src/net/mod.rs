//! The mocks and clients on loopback sockets, and the processes between them. Every function blocks.

mod connection;
mod endpoint;
mod etcd;
mod gateway;
mod process;
mod served;
mod tls;
pub mod tokens;

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;

use hyper::HeaderMap;
use tokio::runtime::Runtime;

pub use connection::{Connection, Pending};
pub use endpoint::{Endpoint, Stream};
pub use etcd::Etcd;
pub use gateway::{Gateway, Setup, envoy_on, envoy_with_workers, toolweir};
pub use process::Process;
pub use served::Served;
pub use tls::Authority;

use crate::Headers;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a tokio runtime"));

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

/// An address that nothing listens on, for a program that cannot report the port it was given.
///
/// The port is left in TIME_WAIT. For a minute the kernel offers it to nobody else, yet a server may still bind it.
pub fn free_address() -> SocketAddr {
    let listener = TcpListener::bind(ANY_PORT).expect("a free port");
    let address = listener.local_addr().expect("its address");
    let _client = TcpStream::connect(address).expect("a connection to it");
    drop(listener.accept());
    address
}

fn from_wire(headers: &HeaderMap) -> Headers {
    headers.iter().map(|(name, value)| (name, String::from_utf8_lossy(value.as_bytes()))).collect()
}

fn to_wire(headers: &Headers) -> HeaderMap {
    headers
        .iter()
        .map(|(name, value)| (name.parse().expect("a header name"), value.parse().expect("a value")))
        .collect()
}
