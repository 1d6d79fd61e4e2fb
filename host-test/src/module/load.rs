//! Loading a built module, with the checks that Envoy makes.

use std::fs;
use std::path::Path;

use super::code;
use super::image::Image;
use super::instance::Compiled;
use crate::{Abi, Error, Module, abi};

impl Module {
    /// Loads a module. Code is compiled once in a process, even for modules that differ in their data.
    pub fn new(wasm: &[u8]) -> Result<Self, Error> {
        Self::load(wasm, None)
    }

    /// Loads a `.wasm` file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::new(&fs::read(path).map_err(|error| Error::Unreadable(path.to_owned(), error))?)
    }

    /// Loads a module, keeping its machine code in `folder` for later processes.
    ///
    /// What is found there is run as it is, so only this user may be able to write to the folder.
    /// `env!("CARGO_TARGET_TMPDIR")` suits a test.
    pub fn cached(wasm: &[u8], folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load(wasm, Some(folder.as_ref()))
    }

    fn load(wasm: &[u8], folder: Option<&Path>) -> Result<Self, Error> {
        if !wasmparser::Parser::is_core_wasm(wasm) {
            return Err(Error::NotAModule("it does not start with the WebAssembly header".to_owned()));
        }
        let split = Image::split(wasm).map_err(|error| Error::NotAModule(error.to_string()))?;
        let compiled = code::compile(split.as_ref().map_or(wasm, |(code, _)| code), folder)?;
        let abi = abi_of(&compiled)?;
        let linked = abi::link(&compiled, abi)?;
        Ok(Self::of(abi, Compiled { linked, image: split.map(|(_, image)| image) }))
    }
}

/// As in Envoy, the first known marker counts.
fn abi_of(module: &wasmtime::Module) -> Result<Abi, Error> {
    let mut versions =
        module.exports().filter_map(|export| export.name().strip_prefix("proxy_abi_version_")).peekable();
    let first = versions.peek().ok_or(Error::NoAbi)?.replace('_', ".");
    let known = |version| match version {
        "0_2_0" => Some(Abi::V0_2_0),
        "0_2_1" => Some(Abi::V0_2_1),
        "0_2_100" => Some(Abi::Higress),
        _ => None,
    };
    versions.find_map(known).ok_or(Error::UnknownAbi(first))
}
