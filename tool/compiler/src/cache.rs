//! Keeps compiled documents, so that a project that is loaded again compiles only those that have changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;

use toolweir_openapi::{Diagnostic, Location, Options, Service, Sources};
use toolweir_seal::Digest;

#[derive(Default)]
pub struct Cache {
    /// By the backend's name.
    entries: HashMap<String, Entry>,
    compiled: Vec<String>,
}

struct Entry {
    document: Location,
    options: Options,
    /// Every file that the compiler asked for, with a digest if it could be read.
    inputs: Vec<(Location, Option<Digest>)>,
    service: Service,
}

impl Cache {
    /// The backends whose documents were compiled since this was last asked.
    pub fn take_compiled(&mut self) -> Vec<String> {
        std::mem::take(&mut self.compiled)
    }

    pub(crate) fn compile(
        &mut self,
        backend: &str,
        document: Location,
        options: Options,
        sources: &dyn Sources,
    ) -> Result<Service, Diagnostic> {
        let is_current = |entry: &&Entry| {
            (&entry.document, &entry.options) == (&document, &options)
                && entry.inputs.iter().all(|(location, then)| digest(&sources.read(location)) == *then)
        };
        if let Some(entry) = self.entries.get(backend).filter(is_current) {
            return Ok(entry.service.clone());
        }
        let noting = Noting { sources, inputs: RefCell::default() };
        let service = toolweir_openapi::compile(&document, &options, &noting)?;
        let entry = Entry { document, options, inputs: noting.inputs.into_inner(), service: service.clone() };
        self.entries.insert(backend.to_owned(), entry);
        self.compiled.push(backend.to_owned());
        Ok(service)
    }
}

fn digest(read: &io::Result<Vec<u8>>) -> Option<Digest> {
    read.as_ref().ok().map(|bytes| Digest::of(&[bytes]))
}

struct Noting<'a> {
    sources: &'a dyn Sources,
    inputs: RefCell<Vec<(Location, Option<Digest>)>>,
}

impl Sources for Noting<'_> {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let read = self.sources.read(location);
        self.inputs.borrow_mut().push((location.clone(), digest(&read)));
        read
    }
}
