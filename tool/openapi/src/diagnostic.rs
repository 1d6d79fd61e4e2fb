//! Errors and warnings that point into a file.

use std::fmt;

/// What is wrong, and where. Shown as `file:line:column: cause`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Diagnostic {
    pub file: String,
    /// Absent when the cause is the file as a whole.
    pub position: Option<Position>,
    pub cause: String,
    /// If [`Options`](crate::Options) are at fault and not the file: the keys that lead to the setting in a config,
    /// from `tools` or else from the backend.
    pub setting: Vec<String>,
}

/// Both count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Diagnostic {
    pub fn in_file(file: impl ToString, cause: impl ToString) -> Self {
        // Causes quote the file, whose control characters must not reach a terminal.
        let cause = cause.to_string().replace(char::is_control, " ");
        Self { file: file.to_string(), position: None, cause, setting: Vec::new() }
    }

    pub fn at(file: impl ToString, line: usize, column: usize, cause: impl ToString) -> Self {
        Self { position: Some(Position { line, column }), ..Self::in_file(file, cause) }
    }

    /// For a syntax error in `text`: names a no-break space before it, which YAML takes for a letter and no editor shows.
    pub fn noting_odd_space(self, text: &str) -> Self {
        let lines = text.lines().zip(1..=self.position.map_or(0, |position| position.line));
        let is_odd = |(line, _): &(&str, _)| {
            line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
        };
        match lines.into_iter().find(is_odd) {
            Some((_, line)) => Self { cause: format!("{}; line {line} has a no-break space", self.cause), ..self },
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position { line, column }) => write!(f, "{}:{line}:{column}: {}", self.file, self.cause),
            None => write!(f, "{}: {}", self.file, self.cause),
        }
    }
}
