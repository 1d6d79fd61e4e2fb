//! The files that were read, kept so that a [`Spot`] can become a line and a column.

use std::cell::RefCell;

use super::parse::parse_noting;
use super::{Budget, Flaw, Node, Spot};
use crate::{Diagnostic, Location, MAX_FILE_BYTES, Sources};

pub struct Files<'s> {
    sources: &'s dyn Sources,
    files: RefCell<Vec<File>>,
    pub warnings: RefCell<Vec<Flaw>>,
    pub budget: Budget,
}

struct File {
    location: Location,
    /// What references in the file are relative to. For an overlay, that is the document it changes.
    base: Location,
    text: String,
    mentions_ids: bool,
}

impl<'s> Files<'s> {
    pub fn new(sources: &'s dyn Sources) -> Self {
        Self { sources, files: RefCell::default(), warnings: RefCell::default(), budget: Budget::default() }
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
            parse_noting(&text, file, &mut self.warnings.borrow_mut())
        };
        self.budget.allow_for(&text);
        let mentions_ids = text.contains("$id") || text.contains("$self");
        self.files.borrow_mut().push(File { location: location.clone(), base: base.clone(), text, mentions_ids });
        root.map_err(|flaw| self.locate(flaw).noting_odd_space(&self.files.borrow()[file as usize].text))
    }

    pub fn base(&self, at: Spot) -> Location {
        self.files.borrow()[at.file as usize].base.clone()
    }

    /// Few files do, and the others need no index of them.
    pub fn mentions_ids(&self, at: Spot) -> bool {
        self.files.borrow()[at.file as usize].mentions_ids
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
                diagnostics.push(Diagnostic::at(location, line, column, &flaw.cause));
            }
        }
        diagnostics
    }
}
