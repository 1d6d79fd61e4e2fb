//! A Rust toolchain that can build the filters.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{ask, path_starting_with, run_aside};
use crate::{Error, Result, conda, on_path, workspace};

const WHAT: &str = "Rust's wasm32-unknown-unknown target";
const CONDA_PACKAGES: [&str; 3] = ["rust=1.96", "rust-std-wasm32-unknown-unknown=1.96", "binaryen"];

/// What an outer cargo or the user's shell sets for the host's build, and which must not reach a wasm build.
const HOST_BUILD_VARIABLES: [&str; 5] =
    ["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_BUILD_TARGET", "CLIPPY_ARGS"];

pub struct WasmRust {
    sysroot: PathBuf,
    cargo: PathBuf,
}

impl WasmRust {
    pub const TARGET: &str = "wasm32-unknown-unknown";

    /// The user's toolchain if it has the wasm target; else conda-forge's; else the user's, with the target added.
    pub fn find() -> Result<Self> {
        let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
        let own = Self {
            sysroot: ask(Command::new(rustc).args(["--print", "sysroot"]))?.into(),
            cargo: env::var_os("CARGO").unwrap_or("cargo".into()).into(),
        };
        if own.sysroot.join("lib/rustlib").join(Self::TARGET).is_dir() {
            return Ok(own);
        }
        if on_path("micromamba").is_some() {
            let programs = conda::install("rust-wasm", WHAT, &CONDA_PACKAGES)?;
            return Ok(Self { cargo: programs.join("cargo"), sysroot: programs.with_file_name("") });
        }
        let rustup = on_path("rustup").ok_or(Error::Missing(WHAT))?;
        eprintln!("Installing {WHAT} with rustup");
        run_aside(Command::new(rustup).args(["target", "add", Self::TARGET]))?;
        Ok(own)
    }

    /// Where wasm builds go. It is apart from the host's folder, whose lock cargo holds while a build script runs.
    pub fn target_dir() -> PathBuf {
        crate::target_dir().join("wasm")
    }

    /// `cargo SUBCOMMAND` for wasm in the workspace, with SIMD on and with no path of this machine in the output.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let programs = self.sysroot.join("bin");
        let mut command = Command::new(&self.cargo);
        command
            .args([subcommand, "--target", Self::TARGET])
            .current_dir(workspace())
            .env("PATH", path_starting_with(&programs))
            .env("RUSTC", programs.join("rustc"))
            .env("CARGO_TARGET_DIR", Self::target_dir())
            .env("CARGO_BUILD_BUILD_DIR", Self::target_dir())
            .env("CARGO_ENCODED_RUSTFLAGS", self.flags().join("\x1f"));
        for name in HOST_BUILD_VARIABLES {
            command.env_remove(name);
        }
        command
    }

    pub(crate) fn wasm_opt(&self) -> Option<PathBuf> {
        Some(self.sysroot.join("bin/wasm-opt")).filter(|path| path.is_file()).or_else(|| on_path("wasm-opt"))
    }

    fn flags(&self) -> Vec<String> {
        let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        let mut flags = vec!["-Ctarget-feature=+simd128".into(), remap(workspace(), "toolweir")];
        flags.push(remap(&self.sysroot, "rust"));
        flags.extend(cargo_home.map(|home| remap(&home, "cargo")));
        flags
    }
}
