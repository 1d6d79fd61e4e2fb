//! usage: toolweir-demo PATH_TO_TOOLWEIR [--once]

use std::io;
use std::net::TcpListener;
use std::process::Command;

use tokio::signal::unix::{SignalKind, signal};
use toolweir_demo::Demo;

const USUAL_ADDRESS: &str = "127.0.0.1:8080";

fn main() -> io::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let toolweir = Command::new(arguments.next().expect("the path of toolweir"));
    let once = arguments.any(|argument| argument == "--once");

    let listen = if TcpListener::bind(USUAL_ADDRESS).is_ok() { USUAL_ADDRESS } else { "127.0.0.1:0" };
    let demo = Demo::start(toolweir, listen);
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
