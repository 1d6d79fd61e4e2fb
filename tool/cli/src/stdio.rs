//! The servers that a config starts with `command`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use toolweir_compiler::Project;
use toolweir_compiler::config::{Command, DEFAULT_MCP_TIMEOUT, Mcp, Variable};
use toolweir_stdio::{Adapter, Launch};

use crate::{environment, output};

/// Envoy goes on sending calls to a replaced server until it has loaded the new module.
const RELOAD_GRACE: Duration = Duration::from_secs(15);

/// What a server gets of our environment, besides the locale's categories and its own `env`.
const INHERITED: &[&[&str]] = &[
    &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR"],
    &["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"],
    &["LANG", "LANGUAGE", "TZ"],
    &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"],
    &["http_proxy", "https_proxy", "all_proxy", "no_proxy"],
    &["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"],
    &["NODE_USE_SYSTEM_CA", "NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "UV_NATIVE_TLS"],
];
/// How the names of variables that hold no secret end.
const SETTINGS: &[&[&str]] = &[
    &["URL", "URI", "ENDPOINT", "HOST", "HOSTNAME", "DOMAIN", "PORT", "REGION", "ZONE", "LOCATION"],
    &["DIR", "DIRECTORY", "FOLDER", "FILE", "PATH", "HOME", "ROOT", "BUCKET", "DATABASE", "DB", "SCHEMA"],
    &["ID", "NAME", "USER", "USERNAME", "EMAIL", "OWNER", "ORG", "PROJECT", "REPO", "NAMESPACE", "WORKSPACE"],
    &["ENV", "ENVIRONMENT", "PROFILE", "LEVEL", "MODE", "MODEL", "VERSION", "TIMEOUT", "LOCALE", "TIMEZONE"],
];
/// These make a name a secret's, however it ends.
const SECRET_WORDS: [&str; 7] = ["SECRET", "TOKEN", "PASSW", "SESSION", "WEBHOOK", "CONNECTION", "KEY_ID"];
const LOCALE_CATEGORIES: [&str; 13] = [
    "ALL",
    "ADDRESS",
    "COLLATE",
    "CTYPE",
    "IDENTIFICATION",
    "MEASUREMENT",
    "MESSAGES",
    "MONETARY",
    "NAME",
    "NUMERIC",
    "PAPER",
    "TELEPHONE",
    "TIME",
];

/// A server stops when the last set that has it is dropped.
#[derive(Default, Clone)]
pub struct Servers(Vec<Server>);

#[derive(Clone)]
struct Server {
    backend: String,
    launch: Launch,
    adapter: Arc<Adapter>,
    /// When a reload left it without a backend.
    replaced: Option<Instant>,
}

impl Servers {
    /// Starts the project's servers, and puts their addresses in place of their commands. One of `self` whose
    /// backend has not changed goes on running.
    pub fn start_for(&self, project: &mut Project) -> Result<Self> {
        let started = self.start_each(project);
        // What a server printed in place of a handshake may be why it failed.
        output::STDERR.flush();
        started
    }

    fn start_each(&self, project: &mut Project) -> Result<Self> {
        let mut servers = Self::default();
        for (name, backend) in &mut project.config.backends {
            let Some(Mcp::Command(command)) = &backend.mcp else { continue };
            let timeout = backend.timeout.unwrap_or(DEFAULT_MCP_TIMEOUT);
            let server = launch(command, name.folder(&project.file), timeout)
                .and_then(|launch| self.find_or_start(&name.value, launch))
                .map_err(|cause| name.error(&project.file, format!("backend `{}`: {cause:#}", &*name.value)))?;
            backend.mcp = Some(Mcp::legacy_at(server.adapter.url().parse()?));
            servers.0.push(server);
        }
        Ok(servers)
    }

    fn find_or_start(&self, backend: &str, launch: Launch) -> Result<Server> {
        let adapter = match self.0.iter().find(|server| server.backend == backend && server.launch == launch) {
            Some(running) => Arc::clone(&running.adapter),
            None => {
                let secret = toolweir_seal::Digest::of(&[environment::new_key()?.as_bytes()]).hex();
                Arc::new(Adapter::start(launch.clone(), &secret, output::warn)?)
            }
        };
        Ok(Server { backend: backend.to_owned(), launch, adapter, replaced: None })
    }

    /// Takes up the servers of a new version. Those that it lacks stay until [`take_unused`](Self::take_unused).
    pub fn replace(&mut self, mut next: Self) {
        self.0.retain(|old| !next.0.iter().any(|new| Arc::ptr_eq(&old.adapter, &new.adapter)));
        for old in &mut self.0 {
            old.replaced.get_or_insert_with(Instant::now);
        }
        self.0.append(&mut next.0);
    }

    /// The replaced servers that have finished their calls.
    pub fn take_unused(&mut self) -> Self {
        let is_unused = |server: &mut Server| {
            server.replaced.is_some_and(|then| then.elapsed() > RELOAD_GRACE) && server.adapter.is_idle()
        };
        Self(self.0.extract_if(.., is_unused).collect())
    }

    pub fn stop_restarting(&self) {
        for server in &self.0 {
            server.adapter.stop_restarting();
        }
    }

    /// Stops the servers side by side, even those that another set has too.
    pub fn stop(&mut self) {
        for server in &self.0 {
            server.adapter.begin_to_stop();
        }
        for server in self.0.drain(..) {
            server.adapter.wait_until_stopped();
        }
    }
}

impl Drop for Servers {
    /// A command may exit next, and the warning that says why a server ended must not be lost.
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
            output::STDERR.flush();
        }
    }
}

/// For a command that reaches no backend: each server gets an address that leads nowhere.
pub fn leave_unstarted(project: &mut Project) {
    for backend in project.config.backends.values_mut().filter(|backend| matches!(backend.mcp, Some(Mcp::Command(_)))) {
        backend.mcp = Some(Mcp::legacy_at("http://stdio.invalid".parse().expect("it is a URL")));
    }
}

fn launch(command: &Command, folder: &Path, timeout: Duration) -> Result<Launch> {
    let folder = path::absolute(folder.join("."))?;
    let (program, arguments) = command.line.split_first().context("`command` is empty")?;
    let mut variables: BTreeMap<_, _> = env::vars_os().filter(|(name, _)| is_inherited(name)).collect();
    let mut secrets = Vec::new();
    for (name, variable) in &command.env {
        let value = match variable {
            Variable::Text(text) => text.clone(),
            Variable::Secret { env } => {
                let value = env::var(env).with_context(|| format!("cannot read {env}"))?;
                secrets.extend(secrets_in([name, env], &value).into_iter().map(str::to_owned));
                value
            }
        };
        variables.insert(OsString::from(name), value.into());
    }
    Ok(Launch {
        // A bare name is looked up on PATH.
        program: if program.contains(path::is_separator) { folder.join(program) } else { program.into() },
        arguments: arguments.to_vec(),
        variables,
        secrets,
        folder,
        timeout,
    })
}

/// What to hide of a variable's value. A region or a folder is passed in the same way, and hiding it would garble data.
fn secrets_in<'a>(names: [&str; 2], value: &'a str) -> Vec<&'a str> {
    let value = value.trim();
    if Path::new(value).exists() {
        return Vec::new();
    }
    let mut secrets = Vec::new();
    if let Some((_, rest)) = value.split_once("://") {
        let authority = rest.split('/').next().unwrap_or_default();
        let login = authority.rsplit_once('@').map(|(login, _)| login);
        secrets.extend(login.map(|login| login.split_once(':').map_or(login, |(_user, password)| password)));
    }
    // The parts of a query or of a connection string.
    let pairs = value.split(['?', '&', ';']).filter_map(|pair| pair.split_once('='));
    secrets.extend(pairs.filter(|(name, _)| is_secret_part(name)).map(|(_, part)| part));
    if !names.into_iter().all(is_setting) {
        secrets.push(value);
    }
    secrets
}

fn is_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let last_word = name.rsplit('_').next().unwrap_or_default();
    SETTINGS.iter().any(|words| words.contains(&last_word)) && !SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn is_secret_part(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["PASS", "PWD", "KEY", "TOKEN", "SECRET", "SIG"].iter().any(|word| name.contains(word))
}

/// Not every `LC_*` is the locale's: people pass secrets through SSH under such names.
fn is_inherited(name: &OsStr) -> bool {
    let name = name.to_str().unwrap_or_default();
    INHERITED.iter().any(|names| names.contains(&name))
        || name.strip_prefix("LC_").is_some_and(|category| LOCALE_CATEGORIES.contains(&category))
}
