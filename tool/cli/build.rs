//! Embeds the wasm modules and the playground: those that a published package carries, or else ones built from this checkout.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toolweir_toolchain::modules::{Modules, NAMES, PREBUILT_VARIABLE, Profile};
use toolweir_toolchain::{WasmRust, playground, workspace};

fn main() {
    let packaged = Path::new(env!("CARGO_MANIFEST_DIR")).join("modules");
    let profile = if env::var("PROFILE").as_deref() == Ok("release") { Profile::Release } else { Profile::Dev };
    let modules = if packaged.is_dir() { Ok(Modules::prebuilt(packaged.clone())) } else { Modules::get(profile) };
    let modules = match modules {
        Ok(modules) => modules,
        Err(error) => {
            println!("cargo::error=cannot build the wasm modules: {error}");
            return println!("cargo::error=if Rust's wasm target is missing: rustup target add {}", WasmRust::TARGET);
        }
    };
    for name in NAMES {
        println!("cargo::rustc-env=TOOLWEIR_MODULE_{}={}", name.to_uppercase(), modules.path(name).display());
    }
    for input in modules.inputs() {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    println!("cargo::rerun-if-env-changed={PREBUILT_VARIABLE}");
    if let Err(error) = embed_playground(&packaged, profile) {
        println!("cargo::error=cannot build the playground: {error}");
    }
}

/// Writes the site's files as a Rust array. A debug build of a checkout takes none, and so need not wait for them.
fn embed_playground(packaged: &Path, profile: Profile) -> Result<(), Box<dyn Error>> {
    let files = match profile {
        _ if packaged.is_dir() => playground::files(&packaged.join("playground"))?,
        Profile::Release => {
            for sources in ["core", "filters", "tool", "playground/engine", "playground/page"] {
                println!("cargo::rerun-if-changed={}", workspace().join(sources).display());
            }
            playground::files(&playground::build(profile)?)?
        }
        Profile::Dev => Vec::new(),
    };
    let entries: Vec<_> = files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?}))")).collect();
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("playground.rs"), format!("[{}]", entries.join(",")))?)
}
