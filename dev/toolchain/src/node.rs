//! Node.js, and packages from npm.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::{Entry, Install};
use crate::process::{ask, path_starting_with, run_aside};
use crate::{Result, at, conda, on_path};

/// The first release that both runs TypeScript unaided and satisfies the MCP tools.
const OLDEST: [u32; 2] = [22, 19];

pub struct Node {
    programs: PathBuf,
}

impl Node {
    /// The `node` on PATH if it is new enough, or else conda-forge's.
    pub fn find() -> Result<Self> {
        let programs = match on_path("node").filter(|node| is_new_enough(node)) {
            Some(node) => node.with_file_name(""),
            None => conda::install("node", "Node.js 22", &["nodejs=22"])?,
        };
        Ok(Self { programs })
    }

    /// Runs `node`, `npm`, or a script whose first line asks for `node`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env("PATH", path_starting_with(&self.programs));
        command
    }

    /// Installs what `project/package.json` lists into the cache entry `name`, and links `project/node_modules` to it.
    pub fn install_packages(&self, name: &str, project: &Path) -> Result<()> {
        let manifest_path = project.join("package.json");
        let manifest = fs::read_to_string(&manifest_path).map_err(at(&manifest_path))?;
        let what = format!("the npm packages of {}", project.display());
        let folder = Entry::new(&format!("npm-{name}"), &manifest)?.ensure(&what, |folder| {
            fs::create_dir(folder)
                .and_then(|()| fs::write(folder.join("package.json"), &manifest))
                .map_err(at(folder))?;
            let quiet = ["--no-audit", "--no-fund", "--loglevel=error"];
            run_aside(self.command("npm").args(["install", "--ignore-scripts"]).args(quiet).current_dir(folder))
        })?;

        let _lock = crate::cache::lock(&folder.join("link.lock"))?;
        let (link, packages) = (project.join("node_modules"), folder.join("node_modules"));
        if fs::read_link(&link).is_ok_and(|target| target == packages) {
            return Ok(());
        }
        if link.is_symlink() {
            fs::remove_file(&link).map_err(at(&link))?;
        }
        std::os::unix::fs::symlink(packages, &link).map_err(at(&link))
    }
}

fn is_new_enough(node: &Path) -> bool {
    ask(Command::new(node).arg("--version")).is_ok_and(|version| {
        version.trim_start_matches('v').split('.').map_while(|part| part.parse::<u32>().ok()).ge(OLDEST)
    })
}
