use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use toolweir_compiler::module::{self, Kind};
use toolweir_settings::{Host, Settings};

use crate::{files, modules};

/// Write the four modules with no config baked in, for Envoy and for Higress
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  toolweir modules --out dist")]
pub struct Args {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let on_higress = Settings { host: Host::Higress, ..Settings::default() };
    for kind in Kind::ALL {
        let (name, module) = (kind.name(), modules::unbaked(kind));
        files::write(&args.out.join(format!("{name}.wasm")), module)?;
        files::write(&args.out.join(format!("{name}-higress.wasm")), module::bake(module, &on_higress, &[])?)?;
    }
    Ok(ExitCode::SUCCESS)
}
