//! Cuts a server's output into lines, in bounded memory.
//!
//! Rule: MCP, "Transports: stdio". Each message is one line of UTF-8.
//!
//! Our choice: a line that breaks the rule is still searched for the id that it answers, so that its request fails at
//! once and does not wait for a timeout.

/// Twice the largest reply that the gateway can be set to read whole.
pub const MAX_LINE: usize = 64 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    /// Without white space or a byte order mark around it, and with U+FFFD for bytes that are not UTF-8.
    Text(String),
    TooLong {
        answers: Option<u64>,
    },
}

pub struct Lines {
    limit: usize,
    partial: Vec<u8>,
    /// Takes the place of `partial` once the line is over the limit.
    overflow: Option<IdSearch>,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), overflow: None }
    }

    /// The lines that `chunk` completes, less the blank ones.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            self.append(content.unwrap_or(piece));
            if content.is_some() {
                lines.extend(self.finish());
            }
        }
        lines
    }

    /// Ends the current line, as the end of the output does.
    pub fn finish(&mut self) -> Option<Line> {
        if let Some(search) = self.overflow.take() {
            return Some(Line::TooLong { answers: search.found() });
        }
        let bytes = std::mem::take(&mut self.partial);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        (!text.is_empty()).then(|| Line::Text(text.to_owned()))
    }

    fn append(&mut self, bytes: &[u8]) {
        if self.overflow.is_none() && self.partial.len() + bytes.len() <= self.limit {
            return self.partial.extend_from_slice(bytes);
        }
        let search = self.overflow.get_or_insert_default();
        search.read(&std::mem::take(&mut self.partial));
        search.read(bytes);
    }
}

/// The id that a line answers, even if it is not quite JSON: it may hold `NaN`, say, or be cut short.
pub fn answered_id(line: &[u8]) -> Option<u64> {
    let mut search = IdSearch::default();
    search.read(line);
    search.found()
}

/// Follows only strings and brackets, and keeps the start of each member of the outermost object.
#[derive(Default)]
struct IdSearch {
    /// The line does not begin as an object, or the object has ended.
    is_over: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Without quotes and white space, and with a zero byte for the colon.
    member: Vec<u8>,
    id: Option<u64>,
    is_answer: bool,
}

impl IdSearch {
    /// Enough for the key `id`, and more digits than any of our ids has.
    const KEPT: usize = 32;

    fn read(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.is_over => return,
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' if self.depth > 0 => self.in_string = !self.in_string,
                _ if self.in_string => self.keep(byte),
                _ if byte.is_ascii_whitespace() => {}
                _ if self.depth == 0 && byte != b'{' => self.is_over = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                b'}' | b']' | b',' if self.depth == 1 => {
                    self.end_member();
                    self.is_over = byte != b',';
                }
                b':' if self.depth == 1 => {
                    self.is_answer |= matches!(&self.member[..], b"result" | b"error");
                    // No JSON string holds this byte, so no key can pass for a key and its value.
                    self.keep(0);
                }
                _ => self.keep(byte),
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.member.len() < Self::KEPT {
            self.member.push(byte);
        }
    }

    fn end_member(&mut self) {
        if let Some(digits) = self.member.strip_prefix(b"id\0") {
            self.id = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        }
        self.member.clear();
    }

    fn found(&self) -> Option<u64> {
        self.id.filter(|_| self.is_answer)
    }
}
