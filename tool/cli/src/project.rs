//! The arguments that say what to compile, shared by the commands.

use std::path::Path;

use anyhow::{Context, Result};
use toolweir_compiler::config::HttpUrl;
use toolweir_compiler::topology::PrivateKey;
use toolweir_compiler::{Cache, Gateway, Host, Location, Project, Sources};

use crate::files::Files;

/// A large document can have thousands of flaws of one kind.
const WARNINGS_SHOWN: usize = 20;

#[derive(Debug, Clone, clap::Args)]
pub struct Source {
    /// A config or, for one service, the path or URL of its OpenAPI document
    pub file: String,
    /// The service's address, when FILE is an OpenAPI document
    #[arg(long)]
    pub url: Option<HttpUrl>,
    /// Show every warning, not only the first 20
    #[arg(long)]
    pub all_warnings: bool,
}

impl Source {
    pub fn new(file: impl Into<String>) -> Self {
        Self { file: file.into(), url: None, all_warnings: false }
    }

    fn location(&self) -> Location {
        Location::new(&self.file, Path::new(""))
    }

    pub fn read(&self, files: &Files) -> Result<Vec<u8>> {
        files.read(&self.location()).with_context(|| self.file.clone())
    }

    /// Reads the project, and prints its warnings.
    pub fn load(&self, files: &Files) -> Result<Project> {
        self.load_from(self.read(files)?, files, None)
    }

    /// As [`load`](Self::load), for a file that was already [`read`](Self::read).
    pub fn load_from(&self, bytes: Vec<u8>, files: &Files, cache: Option<&mut Cache>) -> Result<Project> {
        let project = Project::load_cached(self.location(), bytes, self.url.clone(), files, cache)?;
        let shown = if self.all_warnings { usize::MAX } else { WARNINGS_SHOWN };
        let mut warnings = project.warnings();
        for warning in warnings.by_ref().take(shown) {
            eprintln!("warning: {warning}");
        }
        if let more @ 1.. = warnings.count() {
            eprintln!("warning: and {more} more, which --all-warnings shows");
        }
        Ok(project)
    }

    /// The gateway for a proxy of its own.
    pub fn compile(&self) -> Result<Gateway> {
        link(self.load(&Files::default())?, Host::Envoy)
    }
}

/// Links a project, after running its search model if it has one.
pub fn link(mut project: Project, host: Host) -> Result<Gateway> {
    crate::search::embed(&mut project)?;
    let mut gateway = project.link(host)?;
    // Envoy starts in another folder.
    for tls in gateway.topology.clusters.iter_mut().filter_map(|cluster| cluster.tls.as_mut()) {
        if let Some(PrivateKey::File(path)) = tls.client.as_mut().map(|client| &mut client.key) {
            *path = std::path::absolute(&path)?;
        }
    }
    Ok(gateway)
}

/// For a command that runs the gateway inside itself. Nothing listens, so `admin` and `tracing` are no reason to refuse.
pub fn link_in_process(mut project: Project) -> Result<Gateway> {
    (project.config.admin, project.config.tracing) = (None, None);
    link(project, Host::Envoy)
}

/// For a command that knows only the tools of OpenAPI backends.
pub fn note_mcp_servers(project: &Project) {
    for (name, _) in project.config.backends.iter().filter(|(_, backend)| backend.mcp.is_some()) {
        eprintln!("note: the tools of the MCP server `{}` are left out: only a running gateway has them", &*name.value);
    }
}
