//! Compiling, which takes far longer than any test and so is done once.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use wasmtime::{Engine, Module};

use crate::Error;

/// How often running modules are checked against their time limit.
pub(crate) const EPOCH: Duration = Duration::from_millis(100);

pub(crate) fn engine() -> &'static Engine {
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
        let engine = Engine::new(wasmtime::Config::new().epoch_interruption(true).wasm_branch_hinting(true));
        let engine = engine.expect("the settings are valid");
        let ticking = engine.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(EPOCH);
                ticking.increment_epoch();
            }
        });
        engine
    });
    &ENGINE
}

pub(super) fn compile(wasm: &[u8], folder: Option<&Path>) -> Result<Module, Error> {
    type Slot = Arc<OnceLock<Result<Module, String>>>;
    static COMPILED: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());

    let mut settings = DefaultHasher::new();
    engine().precompile_compatibility_hash().hash(&mut settings);
    let key = format!("{}-{:x}.cwasm", blake3::hash(wasm), settings.finish());
    let file = folder.map(|folder| folder.join(&key));
    let slot = COMPILED.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
    let compiled = slot.get_or_init(|| {
        if let Some(module) = file.as_deref().and_then(restore) {
            return Ok(module);
        }
        let module = Module::from_binary(engine(), wasm).map_err(|error| format!("{error:#}"))?;
        // A cache that cannot be written costs only time.
        let _ = file.map(|file| keep(&module, &file));
        Ok(module)
    });
    compiled.clone().map_err(Error::NotAModule)
}

#[expect(unsafe_code)]
fn restore(file: &Path) -> Option<Module> {
    // SAFETY: `keep` wrote the file whole, in a folder that the caller of `Module::cached` vouches for.
    unsafe { Module::deserialize(engine(), fs::read(file).ok()?) }.ok()
}

fn keep(module: &Module, file: &Path) -> wasmtime::Result<()> {
    let folder = file.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&module.serialize()?)?;
    draft.persist(file)?;
    Ok(())
}
