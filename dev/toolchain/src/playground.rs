//! Builds the playground, and finds what its tests run on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::modules::Profile;
use crate::node::Node;
use crate::process::run_aside;
use crate::{Error, Result, WasmRust, at, cache, on_path, target_dir, workspace};

pub fn folder() -> PathBuf {
    workspace().join("playground")
}

/// Brings the site up to date, and returns its folder, which any static host can serve.
pub fn build(profile: Profile) -> Result<PathBuf> {
    let (profile, profile_folder) = match profile {
        Profile::Release => ("filter", "filter"),
        Profile::Dev => ("dev", "debug"),
    };
    let rust = WasmRust::find()?;
    let _lock = cache::lock(&WasmRust::target_dir().join("playground.lock"))?;
    run_aside(rust.cargo("build").args(["--profile", profile, "--package=toolweir-playground"]))?;

    let compiled = WasmRust::target_dir().join(WasmRust::TARGET).join(profile_folder);
    let (module, site) = (compiled.join("toolweir_playground.wasm"), compiled.join("playground"));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    // The script is written last.
    if modified(&site.join("engine.js")) <= modified(&module) {
        run_aside(bindgen().arg(&module).arg(&site))?;
    }
    copy(&folder().join("page"), &site)?;
    Ok(site)
}

/// The files of a site. Type declarations are for the linter alone.
pub fn files(site: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries: Vec<_> = fs::read_dir(site).and_then(Iterator::collect).map_err(at(site))?;
    let named =
        entries.iter().map(|entry: &fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut files: Vec<_> = named.filter(|(name, _)| !name.ends_with(".d.ts")).collect();
    files.sort();
    Ok(files)
}

pub fn copy(site: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).map_err(at(to))?;
    files(site)?.iter().try_for_each(|(name, path)| fs::copy(path, to.join(name)).map(drop).map_err(at(path)))
}

fn bindgen() -> Command {
    let built = target_dir().join("bindgen");
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(["run", "--quiet", "--locked", "--"]).current_dir(folder().join("bindgen"));
    command.env("CARGO_TARGET_DIR", &built).env("CARGO_BUILD_BUILD_DIR", built);
    command
}

/// Node.js, with the packages that the page's tests import.
pub fn node() -> Result<Node> {
    let node = Node::find()?;
    node.install_packages("playground", &folder())?;
    Ok(node)
}

/// The Chromium or Chrome on PATH, or else Debian's, which only root can install.
pub fn chromium() -> Result<PathBuf> {
    let find = || ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(on_path);
    if find().is_none() {
        eprintln!("Installing Chromium with apt-get");
        let apt = |arguments: &[&str]| {
            run_aside(Command::new("apt-get").arg("-qq").args(arguments).env("DEBIAN_FRONTEND", "noninteractive"))
        };
        let installed = apt(&["update"]).and_then(|()| apt(&["install", "--no-install-recommends", "chromium"]));
        installed.map_err(|_| Error::NoBrowser)?;
    }
    find().ok_or(Error::NoBrowser)
}
