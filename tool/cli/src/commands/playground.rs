use std::collections::HashMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::{env, fs, future};

use anyhow::{Context, Result, ensure};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

/// Empty in a debug build of a checkout, which builds the site only when it is asked for.
const EMBEDDED: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/playground.rs"));

const EXAMPLES: &str = "\
Examples:
  toolweir playground
  toolweir playground --port 0";

/// Serve a page that shows an OpenAPI document as tools, and why the guard refuses a request
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8090)]
    port: u16,
}

type Site = HashMap<String, Bytes>;

pub fn run(args: Args) -> Result<ExitCode> {
    let site = Arc::new(site()?);
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(serve(site, args.port))
}

fn site() -> Result<Site> {
    match EMBEDDED {
        [] => build_in_checkout(),
        files => Ok(files.iter().map(|&(name, content)| (name.into(), content.into())).collect()),
    }
}

fn build_in_checkout() -> Result<Site> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["xtask", "playground"]).current_dir(env!("CARGO_MANIFEST_DIR")).stderr(Stdio::inherit());
    let output = cargo.output().context("a debug build needs cargo and its checkout to make the playground")?;
    ensure!(output.status.success(), "`cargo xtask playground` failed ({})", output.status);
    let read = |path: &Path| {
        let content = fs::read(path).with_context(|| path.display().to_string())?;
        Ok((path.file_name().unwrap_or_default().display().to_string(), content.into()))
    };
    String::from_utf8(output.stdout)?.lines().map(Path::new).map(read).collect()
}

async fn serve(site: Arc<Site>, port: u16) -> Result<ExitCode> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    println!("ready http://{}/", listener.local_addr()?);
    loop {
        let ((socket, _), site) = (listener.accept().await?, Arc::clone(&site));
        let service = service_fn(move |request: Request<_>| {
            future::ready(Ok::<_, Infallible>(file(&site, request.uri().path())))
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

fn file(site: &Site, path: &str) -> Response<Full<Bytes>> {
    let name = path.strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let Some(content) = site.get(name) else {
        let mut response = Response::new("Not found\n".into());
        *response.status_mut() = StatusCode::NOT_FOUND;
        return response;
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css",
        Some("html") => "text/html",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/plain; charset=utf-8",
    };
    let mut response = Response::new(content.clone().into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}
