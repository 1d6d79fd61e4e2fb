//! `toolweir-tuner FROM TO` writes each module of one folder, with branch hints, to the other.

use std::path::PathBuf;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use toolweir_compiler::module::Kind;

fn main() -> Result<()> {
    let folders: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [from, to] = &folders[..] else { bail!("usage: toolweir-tuner FROM TO") };
    fs::create_dir_all(to)?;
    let tune = |kind: Kind| {
        let file = format!("{}.wasm", kind.name());
        let tuned = toolweir_tuner::tuned(&fs::read(from.join(&file))?, kind).with_context(|| file.clone())?;
        anyhow::Ok(fs::write(to.join(file), tuned)?)
    };
    thread::scope(|scope| {
        let threads = Kind::ALL.map(|kind| scope.spawn(move || tune(kind)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("tuning does not panic"))
    })
}
