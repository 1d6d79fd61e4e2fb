//! Sample messages that people write themselves: a first line, headers, an empty line and the body.
//!
//! Line ends may be LF or CRLF, and the HTTP version may be left out.

/// Less `content-length` and `transfer-encoding`: whoever edits a body does not count its bytes again.
pub struct Message<'a, Start> {
    pub start: Start,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

pub struct RequestLine<'a> {
    pub method: &'a str,
    /// Empty unless the target is a URL.
    pub authority: &'a str,
    pub path: &'a str,
}

pub fn request(text: &[u8]) -> Result<Message<'_, RequestLine<'_>>, String> {
    read(text, "a request line, such as `POST /mcp HTTP/1.1`", |line| {
        let mut words = line.split_whitespace();
        let method = words.next().filter(|method| method.bytes().all(|byte| byte.is_ascii_alphabetic()))?;
        let (authority, path) = split_target(words.next().filter(|target| target.contains('/'))?);
        Some(RequestLine { method, authority, path })
    })
}

/// Its start is its status.
pub fn response(text: &[u8]) -> Result<Message<'_, u16>, String> {
    read(text, "a status line, such as `HTTP/1.1 200 OK`", |line| {
        let status = line.split_whitespace().find(|word| !word.starts_with("HTTP/"))?.parse().ok();
        status.filter(|status| (200..600).contains(status))
    })
}

/// The authority and the path of a URL, which may lack its scheme, or both that and its authority.
pub fn split_target(target: &str) -> (&str, &str) {
    let rest = target.split_once("://").filter(|_| !target.starts_with('/')).map_or(target, |(_, rest)| rest);
    rest.find('/').map_or((rest, "/"), |start| rest.split_at(start))
}

pub fn header(line: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && !"\"{".contains(c));
    line.split_once(':').filter(|(name, _)| is_name(name)).map(|(name, value)| (name, value.trim()))
}

fn read<'a, Start>(
    text: &'a [u8],
    expected: &str,
    start: impl FnOnce(&'a str) -> Option<Start>,
) -> Result<Message<'a, Start>, String> {
    let mut body = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let mut head = Vec::new();
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        body = &body[line.len()..];
        match str::from_utf8(line).map_err(|_| "the first line and the headers must be UTF-8")?.trim() {
            "" => break,
            line => head.push(line),
        }
    }
    let start = head.first().copied().and_then(start).ok_or_else(|| format!("the first line must be {expected}"))?;
    let mut headers = Vec::new();
    for line in &head[1..] {
        headers.push(
            header(line).ok_or_else(|| format!("`{line:.60}` is no header; an empty line comes before the body"))?,
        );
    }
    headers
        .retain(|(name, _)| !["content-length", "transfer-encoding"].iter().any(|own| name.eq_ignore_ascii_case(own)));
    Ok(Message { start, headers, body })
}
