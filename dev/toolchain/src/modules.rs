//! Builds the proxy-wasm modules.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::run_aside;
use crate::{Result, WasmRust, at, cache, workspace};

pub const NAMES: [&str; 4] = ["guard", "router", "openapi", "gateway"];

/// Names a folder of finished modules, to be used instead of building any.
pub const PREBUILT_VARIABLE: &str = "TOOLWEIR_MODULES";

/// What rustc emits for our target and flags. A stripped module no longer says so itself.
const WASM_FEATURES: [&str; 7] =
    ["simd", "bulk-memory", "sign-ext", "nontrapping-float-to-int", "mutable-globals", "multivalue", "reference-types"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// What ships: link-time optimisation, then `wasm-opt` if there is one.
    Release,
    /// Quick to rebuild.
    Dev,
}

/// A folder with one `NAME.wasm` for each of [`NAMES`].
pub struct Modules {
    folder: PathBuf,
    inputs: Vec<PathBuf>,
}

impl Modules {
    /// The modules that [`PREBUILT_VARIABLE`] names, or else freshly built ones.
    pub fn get(profile: Profile) -> Result<Self> {
        match std::env::var_os(PREBUILT_VARIABLE) {
            Some(folder) => Ok(Self::prebuilt(workspace().join(folder))),
            None => Self::build(profile),
        }
    }

    pub fn prebuilt(folder: PathBuf) -> Self {
        Self { inputs: NAMES.map(|name| module_in(&folder, name)).into(), folder }
    }

    /// Brings the modules up to date. Build scripts, tests and xtask share the output, so each profile is built once.
    pub fn build(profile: Profile) -> Result<Self> {
        let rust = WasmRust::find()?;
        let _lock = lock()?;
        let compiled = compile(&rust, profile, &NAMES)?;
        let inputs = sources_of(&compiled)?;
        let folder = match rust.wasm_opt() {
            Some(wasm_opt) if profile == Profile::Release => optimise(&wasm_opt, &compiled, &NAMES)?,
            _ => compiled,
        };
        Ok(Self { folder, inputs })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        module_in(&self.folder, name)
    }

    /// The files that the modules were made from, for `cargo::rerun-if-changed`.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }
}

/// Builds one of [`NAMES`] as quickly as can be, and returns its path.
pub fn build_one(name: &str) -> Result<PathBuf> {
    let rust = WasmRust::find()?;
    let _lock = lock()?;
    Ok(module_in(&compile(&rust, Profile::Dev, &[name])?, name))
}

fn lock() -> Result<File> {
    cache::lock(&WasmRust::target_dir().join("modules.lock"))
}

/// Returns the folder of cargo's output.
fn compile(rust: &WasmRust, profile: Profile, names: &[&str]) -> Result<PathBuf> {
    let profile = match profile {
        Profile::Release => "filter",
        Profile::Dev => "filter-dev",
    };
    run_aside(rust.cargo("build").args(["--profile", profile]).args(names.iter().copied().map(package_argument)))?;
    Ok(WasmRust::target_dir().join(WasmRust::TARGET).join(profile))
}

/// Builds the filter that benchmarks compare with, just as the modules that ship are built.
pub fn build_yardstick() -> Result<PathBuf> {
    const NAME: &str = "serde_baseline";
    let rust = WasmRust::find()?;
    run_aside(rust.cargo("build").args(["--profile=filter", "--package=toolweir-test-filters", "--example", NAME]))?;
    let compiled = WasmRust::target_dir().join(WasmRust::TARGET).join("filter/examples");
    let optimised = rust.wasm_opt().map(|wasm_opt| optimise(&wasm_opt, &compiled, &[NAME])).transpose()?;
    Ok(module_in(&optimised.unwrap_or(compiled), NAME))
}

/// Selects the modules' packages on a cargo command line.
pub fn package_arguments() -> impl Iterator<Item = String> {
    NAMES.into_iter().map(package_argument)
}

fn package_argument(name: &str) -> String {
    format!("--package=toolweir-filter-{name}")
}

fn module_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(name).with_extension("wasm")
}

/// Reads the Makefile rule that cargo leaves beside each module.
fn sources_of(compiled: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = vec![workspace().join("Cargo.toml"), workspace().join("Cargo.lock")];
    for name in NAMES {
        let path = compiled.join(name).with_extension("d");
        let rule = fs::read_to_string(&path).map_err(at(&path))?.replace("\\ ", "\0");
        sources.extend(rule.split_whitespace().skip(1).map(|source| PathBuf::from(source.replace('\0', " "))));
    }
    sources.sort();
    sources.dedup();
    Ok(sources)
}

fn optimise(wasm_opt: &Path, compiled: &Path, names: &[&str]) -> Result<PathBuf> {
    let folder = compiled.join("optimised");
    fs::create_dir_all(&folder).map_err(at(&folder))?;
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    for name in names {
        let (input, output) = (module_in(compiled, name), module_in(&folder, name));
        if modified(&output) > modified(&input) {
            continue;
        }
        eprintln!("  Optimising {name}.wasm");
        let partial = output.with_extension("partial");
        let features = WASM_FEATURES.map(|feature| format!("--enable-{feature}"));
        run_aside(Command::new(wasm_opt).arg("-O3").args(features).arg(input).arg("-o").arg(&partial))?;
        fs::rename(&partial, &output).map_err(at(&output))?;
    }
    Ok(folder)
}
