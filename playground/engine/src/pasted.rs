//! Reads a request that was pasted as raw HTTP or as a curl command.

use lexopt::Arg::{Long, Short, Value};
use lexopt::{Parser, ValueExt};
use toolweir_sample::written;

use crate::http::Http;

pub fn request(text: &str) -> Result<Http, String> {
    let text = text.trim_start_matches('\u{feff}').trim().trim_start_matches("$ ").replace("\r\n", "\n");
    match text.split_whitespace().next() {
        Some("curl" | "curl.exe") => curl(&text).map_err(|error| format!("This curl command cannot be read: {error}.")),
        _ => raw(&text).map_err(|error| format!("This is neither raw HTTP nor a curl command: {error}.")),
    }
}

fn raw(text: &str) -> Result<Http, String> {
    let written::Message { start, headers, body } = written::request(text.as_bytes())?;
    let request = Http { body: body.into(), ..Http::request(start.method, start.path) };
    Ok(headers.into_iter().fold(request, |request, (name, value)| request.with(name, value)))
}

fn curl(text: &str) -> Result<Http, lexopt::Error> {
    let mut words = Parser::from_iter(shlex::split(text).ok_or("a quote is not closed")?);
    let (mut method, mut url, mut headers, mut data) = (None, None, Vec::new(), Vec::new());
    let mut media_type = "application/x-www-form-urlencoded";
    while let Some(word) = words.next()? {
        match word {
            Short('X') | Long("request") => method = Some(words.value()?.string()?),
            Short('H') | Long("header") => headers.push(words.value()?.string()?),
            Short('d') | Long("data" | "data-ascii" | "data-binary" | "data-raw") => data.push(body(&mut words)?),
            Long("json") => {
                media_type = "application/json";
                data.push(body(&mut words)?);
            }
            Long("url") => url = Some(words.value()?.string()?),
            Short('A' | 'b' | 'c' | 'D' | 'e' | 'm' | 'o' | 'u' | 'w' | 'x') => _ = words.value()?,
            // A word with no slash may as well be the value of an option that is not listed here.
            Value(word) if url.is_none() => url = Some(word.string()?).filter(|word| word.contains('/')),
            Long(_) => _ = words.optional_value(),
            Short(_) | Value(_) => {}
        }
    }
    let method = method.as_deref().unwrap_or(if data.is_empty() { "GET" } else { "POST" });
    let (_, path) = written::split_target(url.as_deref().unwrap_or_default());
    let mut request = Http { body: data.join("&").into(), ..Http::request(method, path) };
    request.headers.extend(
        headers.iter().filter_map(|line| written::header(line)).map(|(name, value)| (name.into(), value.into())),
    );
    request.remove(b"content-length");
    if !data.is_empty() && request.header("content-type").is_none() {
        request = request.with("Content-Type", media_type);
    }
    // To curl, a header with no value means that none is sent.
    request.headers.retain(|(_, value)| !value.is_empty());
    Ok(request)
}

fn body(words: &mut Parser) -> Result<String, lexopt::Error> {
    let body = words.value()?.string()?;
    match body.starts_with(['@', '$']) {
        true => Err("its body is in a file, a variable or $'...'; put the JSON itself in single quotes".into()),
        false => Ok(body),
    }
}
