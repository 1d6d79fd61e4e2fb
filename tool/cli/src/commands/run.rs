use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use toolweir_compiler::config::Address;
use toolweir_compiler::render::DEFAULT_CA_BUNDLE;
use toolweir_compiler::topology::Topology;
use toolweir_compiler::{Cache, Gateway, Host};
use toolweir_local_host::Embedded;
use toolweir_settings::names::KEY_VARIABLE;

use crate::files::Files;
use crate::project::Source;
use crate::running::{self, Running};
use crate::stdio::Servers;
use crate::{access_log, embedded, environment, envoy, output, recipes};

const START_TIMEOUT: Duration = Duration::from_secs(180);
/// How often to look for changed files, and whether Envoy still runs.
const POLL: Duration = Duration::from_millis(100);

const EXAMPLES: &str = "\
Examples:
  toolweir run openapi.yaml --url http://localhost:3000
  toolweir run toolweir.yaml --watch --admin 9901

The first line on standard output is `ready URL`, once requests succeed.
Ctrl-C, SIGTERM or SIGHUP stops it once the calls in flight are over. A second Ctrl-C stops it at once.
An https backend is verified against the system's authorities, or those in the file that SSL_CERT_FILE names.";

/// Build a gateway and serve it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Where to listen, in place of the config's `listen`; port 0 picks a free one
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,
    /// Serve Envoy's admin interface here, with metrics at /stats/prometheus
    #[arg(long, value_name = "ADDR")]
    admin: Option<Address>,
    /// Take up changes to the config and its documents while serving
    #[arg(long)]
    watch: bool,
    /// How to show the access log, which follows the first line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log: access_log::Format,
    /// The proxy to run the module in [default: envoy, or embedded if no Envoy is found]
    #[arg(long)]
    host: Option<Proxy>,
    /// The Envoy binary, in place of the one on PATH
    #[arg(long, value_name = "PATH")]
    envoy: Option<PathBuf>,
    /// Envoy's worker threads
    #[arg(long, value_name = "N", default_value = "2")]
    workers: NonZeroUsize,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Proxy {
    Envoy,
    /// A host inside this program, for development
    Embedded,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let running = Running::until_a_signal()?;
    let mut inputs = Inputs::default();
    let (gateway, servers) = args.compile(&mut inputs, &running)?;
    running.parts().servers = servers;
    inputs.documents.take_compiled();
    match args.host {
        Some(Proxy::Embedded) => {
            ensure!(args.envoy.is_none(), "--envoy and --host embedded exclude each other");
            serve_embedded(&args, gateway, inputs, &running)
        }
        None if args.envoy.is_none() && toolweir_system::envoy::find().is_none() => {
            output::warn("note: no Envoy was found, so this is the embedded host, which is for development");
            serve_embedded(&args, gateway, inputs, &running)
        }
        Some(Proxy::Envoy) | None => serve_with_envoy(&args, gateway, inputs, &running),
    }
}

/// What the gateway that is being served was made from.
#[derive(Default)]
struct Inputs {
    files: Files,
    documents: Cache,
}

impl Args {
    fn compile(&self, inputs: &mut Inputs, running: &Running) -> Result<(Gateway, Servers)> {
        let Inputs { files, documents } = inputs;
        let mut project = self.source.load_from(self.source.read(files)?, files, self.watch.then_some(documents))?;
        project.config.override_addresses(self.listen, self.admin);
        project.config.access_log.get_or_insert(true);
        let current = running.parts().servers.clone();
        let servers = current.start_for(&mut project)?;
        Ok((crate::project::link(project, Host::Envoy)?, servers))
    }

    /// Under `--watch`, hands a changed gateway to `install`. `asked` is the `listen` and `admin` that we started with.
    fn reload_if_changed(
        &self,
        inputs: &mut Inputs,
        running: &Running,
        asked: (SocketAddr, Option<SocketAddr>),
        install: impl FnOnce(Gateway) -> Result<()>,
    ) {
        let mut unused = running.parts().servers.take_unused();
        unused.stop();
        if !self.watch || !inputs.files.changed() {
            return;
        }
        inputs.files = Files::default();
        let reloaded = self.compile(inputs, running).and_then(|(gateway, servers)| {
            let topology = &gateway.topology;
            ensure!((topology.listen, topology.admin) == asked, "a new `listen` or `admin` takes a restart");
            install(gateway)?;
            running.parts().servers.replace(servers);
            Ok(())
        });
        let compiled = inputs.documents.take_compiled();
        output::warn(&match reloaded {
            Ok(()) if compiled.is_empty() => format!("reloading {}", self.source.file),
            Ok(()) => format!("reloading {}; compiled again: {}", self.source.file, compiled.join(", ")),
            Err(error) => format!("error: {error:#}\nstill serving the last version that compiled"),
        });
    }
}

/// Returns only an error: a signal ends the process from another thread.
fn serve_with_envoy(args: &Args, mut gateway: Gateway, mut inputs: Inputs, running: &Running) -> Result<ExitCode> {
    let binary = envoy::locate(args.envoy.as_deref())?;
    let mut variables = environment::for_run(&gateway.topology)?;
    if args.watch {
        // A later version of the config may need it.
        variables.push((KEY_VARIABLE.to_owned(), environment::key()?));
    }
    let asked = (gateway.topology.listen, gateway.topology.admin);
    let (listen, admin) = (free(asked.0)?, asked.1.map(free).transpose()?);
    (gateway.topology.listen, gateway.topology.admin) = (listen, admin);

    let write = |gateway: &Gateway, folder: &Path| envoy::write(gateway, folder, &ca_bundle()?, args.watch);
    let drain = gateway.topology.longest_call();
    let options = envoy::Options { binary, workers: args.workers, drain, admin: admin.map(reachable), variables };
    {
        let mut parts = running.parts();
        let folder = envoy::private_folder()?;
        running.remove_on_abort(folder.path().to_owned());
        write(&gateway, folder.path())?;
        parts.host = Some(running::Host::Envoy(envoy::Process::start(folder, options)?));
    }

    // An Envoy that rejects a reloadable listener does not exit; it waits for a better one.
    let deadline = Instant::now() + START_TIMEOUT;
    while !envoy::is_serving(reachable(listen)) {
        ensure!(Instant::now() < deadline, "Envoy did not begin to serve within {START_TIMEOUT:?}");
        sleep(Duration::from_millis(10));
        running.parts().envoy().ensure_running()?;
    }
    running.parts().envoy().note_serving();
    announce(&gateway.topology, listen)?;
    running.parts().envoy().show_access_log(args.log);
    if let Some(admin) = admin {
        output::warn(&format!("metrics http://{}/stats/prometheus", reachable(admin)));
    }
    drop(gateway);

    loop {
        sleep(POLL);
        running.parts().envoy().ensure_running()?;
        args.reload_if_changed(&mut inputs, running, asked, |mut gateway| {
            (gateway.topology.listen, gateway.topology.admin) = (listen, admin);
            environment::for_run(&gateway.topology)?;
            write(&gateway, running.parts().envoy().folder())
        });
    }
}

/// Returns only an error, as [`serve_with_envoy`] does.
fn serve_embedded(args: &Args, gateway: Gateway, mut inputs: Inputs, running: &Running) -> Result<ExitCode> {
    let asked = (gateway.topology.listen, gateway.topology.admin);
    let listener = TcpListener::bind(asked.0).with_context(|| format!("cannot listen on {}", asked.0))?;
    let listen = listener.local_addr()?;
    let host = Embedded::start(embedded::live(&gateway)?, &gateway.topology)?;
    let format = args.log;
    host.log_to(move |line| format.show(line), output::warn);
    running.parts().host = Some(running::Host::Embedded(host));
    // The port is open already. A request waits there, so that its line in the log cannot come first.
    announce(&gateway.topology, listen)?;
    running.parts().embedded().serve(listener)?;
    drop(gateway);

    loop {
        sleep(POLL);
        args.reload_if_changed(&mut inputs, running, asked, |gateway| {
            let config = embedded::live(&gateway)?;
            running.parts().embedded().replace(config, &gateway.topology)
        });
    }
}

/// Standard output is for programs, so the recipes go elsewhere.
fn announce(topology: &Topology, listen: SocketAddr) -> io::Result<()> {
    writeln!(io::stdout(), "ready http://{}{}", reachable(listen), topology.path)?;
    output::warn(&recipes::for_editors(topology, reachable(listen)));
    Ok(())
}

/// The address, with port 0 replaced by a free one. Envoy cannot be left to find out: it shares a port with any other
/// Envoy.
fn free(address: SocketAddr) -> Result<SocketAddr> {
    let bound = TcpListener::bind(address).and_then(|listener| listener.local_addr());
    bound.with_context(|| format!("cannot listen on {address}"))
}

/// Where this machine reaches a listener.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (std::net::Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}

fn ca_bundle() -> Result<String> {
    let found = openssl_probe::probe().cert_file;
    Ok(std::path::absolute(found.as_deref().unwrap_or(Path::new(DEFAULT_CA_BUNDLE)))?.display().to_string())
}
