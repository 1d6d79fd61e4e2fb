//! usage: toolweir-demo PATH_TO_OPENAPI_MODULE [--once]

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::{fs, io};

use tokio::signal::unix::{SignalKind, signal};
use toolweir_demo::Demo;
use toolweir_testkit::net::free_address;

fn main() -> io::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let module = fs::read(arguments.next().expect("the path of openapi.wasm"))?;
    let once = arguments.any(|argument| argument == "--once");

    let usual = SocketAddr::from((Ipv4Addr::LOCALHOST, 8080));
    let listen = if TcpListener::bind(usual).is_ok() { usual } else { free_address() };
    let demo = Demo::start(&module, listen);
    println!("{}", demo.tour());
    if once { Ok(()) } else { wait_for_stop() }
}

#[tokio::main(flavor = "current_thread")]
async fn wait_for_stop() -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    println!("Serving until Ctrl-C.");
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
