//! Server-sent events, reassembled from chunks that may end anywhere.

pub const MEDIA_TYPE: &str = "text/event-stream";
pub const KEEP_ALIVE: &str = ":\n\n";
const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Event {
    /// The event's own `id`, which a stream can be resumed from.
    pub id: Option<String>,
    /// The `event` field; empty for the default.
    pub kind: String,
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Item {
    Event(Event),
    Comment,
}

#[derive(Debug, Default)]
pub struct Parser {
    buffer: Vec<u8>,
    line_start: usize,
    /// How far the unfinished line has been searched, so that tiny chunks cost no more than large.
    searched: usize,
    after_cr: bool,
    started: bool,
    event: Event,
    last_id: Option<String>,
    retry_ms: Option<u64>,
}

impl Parser {
    pub fn push(&mut self, chunk: Vec<u8>) {
        self.buffer.drain(..self.line_start);
        self.searched -= std::mem::take(&mut self.line_start);
        if self.buffer.is_empty() { self.buffer = chunk } else { self.buffer.extend(chunk) }
    }

    /// The bytes held for an event that is not complete yet.
    pub fn pending(&self) -> usize {
        self.buffer.len() - self.line_start + self.event.data.len()
    }

    /// The id of the last complete event that had one, with data or not.
    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref()
    }

    /// How long the server asks a client to wait before it reconnects.
    pub fn retry_ms(&self) -> Option<u64> {
        self.retry_ms
    }

    /// Appends what is complete so far to `out`, with the data of each event as `change` gives it.
    ///
    /// Ids, types and `retry` stay, so a client can still resume the stream. Comments lose their text.
    pub fn rewrite(&mut self, out: &mut Vec<u8>, change: &dyn Fn(Vec<u8>) -> Vec<u8>) {
        while let Some(span) = self.next_line() {
            let line = self.buffer.get(span).unwrap_or_default();
            match field_of(line) {
                (b"", _) if !line.is_empty() => out.extend(b":\n"),
                (b"", _) => {
                    let mut data = std::mem::take(&mut self.event.data);
                    if data.pop().is_some() {
                        for line in change(data).split(|&byte| byte == b'\n') {
                            out.extend([b"data: ", line, b"\n"].concat());
                        }
                    }
                    out.push(b'\n');
                }
                (b"data", value) => self.event.add_data(value),
                (b"id" | b"event" | b"retry", _) => out.extend([line, b"\n"].concat()),
                _ => {}
            }
        }
    }

    fn next_line(&mut self) -> Option<std::ops::Range<usize>> {
        let first = *self.buffer.get(self.searched)?;
        if std::mem::take(&mut self.after_cr) && first == b'\n' {
            self.searched += 1;
            self.line_start += 1;
        }
        let Some(found) = memchr::memchr2(b'\r', b'\n', self.buffer.get(self.searched..)?) else {
            self.searched = self.buffer.len();
            return None;
        };
        let end = self.searched + found;
        self.after_cr = self.buffer.get(end) == Some(&b'\r');
        self.searched = end + 1;
        let mut start = std::mem::replace(&mut self.line_start, end + 1);
        if !std::mem::replace(&mut self.started, true) && self.buffer.get(start..end)?.starts_with(BOM) {
            start += BOM.len();
        }
        Some(start..end)
    }
}

impl Event {
    fn add_data(&mut self, line: &[u8]) {
        self.data.reserve(line.len() + 1);
        self.data.extend_from_slice(line);
        self.data.push(b'\n');
    }
}

/// A line's name and value.
fn field_of(line: &[u8]) -> (&[u8], &[u8]) {
    let (name, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
    (name, value.strip_prefix(b": ").or(value.get(1..)).unwrap_or_default())
}

/// Yields what is complete so far. Events with no data, which only prime a resumption, are skipped.
impl Iterator for Parser {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        loop {
            let span = self.next_line()?;
            let line = self.buffer.get(span)?;
            let (field, value) = field_of(line);
            match field {
                b"" if !line.is_empty() => return Some(Item::Comment),
                b"" => {
                    let mut event = std::mem::take(&mut self.event);
                    event.data.pop();
                    if event.id.is_some() {
                        self.last_id.clone_from(&event.id);
                    }
                    if !event.data.is_empty() {
                        return Some(Item::Event(event));
                    }
                }
                b"data" => self.event.add_data(value),
                b"id" => self.event.id = Some(String::from_utf8_lossy(value).into()).filter(|_| !value.is_empty()),
                b"event" => self.event.kind = String::from_utf8_lossy(value).into(),
                b"retry" => {
                    self.retry_ms = str::from_utf8(value).ok().and_then(|ms| ms.parse().ok()).or(self.retry_ms);
                }
                _ => {}
            }
        }
    }
}

/// Appends a JSON message as one event. A line break in JSON is only ever white space.
pub fn write_event(out: &mut Vec<u8>, json: &[u8]) {
    out.extend(b"event: message\ndata: ");
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\r', b'\n', json).chain([json.len()]) {
        out.extend(json.get(start..end).unwrap_or_default());
        start = end + 1;
    }
    out.extend(b"\n\n");
}
