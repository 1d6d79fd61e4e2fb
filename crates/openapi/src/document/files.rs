//! The files that were read, kept so that a [`Spot`] can become a line and a column.

use std::cell::RefCell;

use super::{Flaw, Node, Spot, parse};
use crate::{Diagnostic, Location, MAX_FILE_BYTES, Sources};

pub struct Files<'s> {
    sources: &'s dyn Sources,
    files: RefCell<Vec<File>>,
}

struct File {
    location: Location,
    /// What references in the file are relative to. For an overlay, that is the document it changes.
    base: Location,
    text: String,
}

impl<'s> Files<'s> {
    pub fn new(sources: &'s dyn Sources) -> Self {
        Self { sources, files: RefCell::default() }
    }

    pub fn load(&self, location: &Location, base: &Location) -> Result<Node, Diagnostic> {
        let fail = |cause: String| Diagnostic::in_file(location, cause);
        let bytes = self.sources.read(location).map_err(|error| fail(format!("cannot be read: {error}")))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(fail(format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let file = self.files.borrow().len() as u32;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.into_owned();
        drop(bytes);
        let root = if malformed {
            let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0) as u32;
            Err(Flaw::new(Spot { file, offset }, "this is not UTF-8; save the file as UTF-8"))
        } else {
            parse(&text, file)
        };
        self.files.borrow_mut().push(File { location: location.clone(), base: base.clone(), text });
        root.map_err(|flaw| self.locate(flaw))
    }

    pub fn base(&self, at: Spot) -> Location {
        self.files.borrow()[at.file as usize].base.clone()
    }

    pub fn locate(&self, flaw: Flaw) -> Diagnostic {
        self.locate_all(vec![flaw]).remove(0)
    }

    /// In the order of the files and without repeats. Each file is walked once, however many flaws it has.
    pub fn locate_all(&self, mut flaws: Vec<Flaw>) -> Vec<Diagnostic> {
        flaws.sort();
        flaws.dedup();
        let files = self.files.borrow();
        let mut diagnostics = Vec::new();
        for flaws in flaws.chunk_by(|one, next| one.at.file == next.at.file) {
            let File { location, text, .. } = &files[flaws[0].at.file as usize];
            let (mut offset, mut line, mut column) = (0, 1, 1);
            for flaw in flaws {
                let next = text.floor_char_boundary(flaw.at.offset as usize);
                for character in text[offset..next].chars() {
                    (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
                }
                offset = next;
                // Causes quote the document, whose control characters must not reach a terminal.
                diagnostics.push(Diagnostic::at(location, line, column, flaw.cause.replace(char::is_control, " ")));
            }
        }
        diagnostics
    }
}
