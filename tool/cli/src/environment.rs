//! The secrets and the key that a gateway on this machine reads.

use std::io::Write;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;
use toolweir_compiler::topology::{PrivateKey, Topology};
use toolweir_seal::Keys;
use toolweir_settings::names::KEY_VARIABLE;

/// The value of each variable that the filter reads. Without a key in the environment, the kept one is used.
pub fn for_run(topology: &Topology) -> Result<Vec<(String, String)>> {
    check_infrastructure(topology)?;
    let value = |name: &String| match name.as_str() {
        KEY_VARIABLE => key(),
        _ => {
            variable(name).ok_or_else(|| anyhow!("the config reads the environment variable {name}, which is not set"))
        }
    };
    topology.variables.iter().map(|name| Ok((name.clone(), value(name)?))).collect()
}

/// What the config expects a proxy to have, and one that is started here may lack.
fn check_infrastructure(topology: &Topology) -> Result<()> {
    if let Some(name) = topology.existing_clusters.first() {
        bail!("`cluster: {name}` is for `build`: a proxy that is started here has no cluster of its own");
    }
    for cluster in &topology.clusters {
        if let Some(PrivateKey::File(path)) = cluster.tls.as_ref().and_then(|tls| Some(&tls.client.as_ref()?.key)) {
            fs::File::open(path).with_context(|| format!("{}: `tls.key`: {}", cluster.name, path.display()))?;
        }
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The key in the environment, or else one that is made once and kept, so that sessions outlive a restart.
pub fn key() -> Result<String> {
    if let Some(keys) = variable(KEY_VARIABLE) {
        Keys::parse(&keys).context(KEY_VARIABLE)?;
        return Ok(keys);
    }
    let folder = toolweir_system::cache::folder()?;
    let path = folder.join("key");
    let read_or_make = || -> Result<String> {
        if !path.exists() {
            fs::create_dir_all(&folder)?;
            // A temporary file is readable by its owner alone. If another run keeps its key first, that one stays.
            let mut file = NamedTempFile::new_in(&folder)?;
            file.write_all(new_key()?.as_bytes())?;
            file.persist_noclobber(&path).map(drop).or_else(|error| path.exists().then_some(()).ok_or(error))?;
        }
        let keys = fs::read_to_string(&path)?;
        Keys::parse(&keys)?;
        Ok(keys)
    };
    read_or_make().with_context(|| format!("{KEY_VARIABLE} is not set, and no key can be kept in {}", path.display()))
}

pub fn new_key() -> Result<String> {
    let mut key = [0; _];
    getrandom::fill(&mut key).map_err(|cause| anyhow!("the system has no randomness: {cause}"))?;
    Ok(toolweir_seal::encode_key(&key))
}
