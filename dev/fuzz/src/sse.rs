//! An event stream gives the same events wherever it is cut, and the data that a reading by whole lines gives.

use toolweir_mcp::sse::{Item, Parser, write_event};

pub fn check(input: &[u8]) {
    let whole = parse([input]);
    for size in [1, 2, 3, 7] {
        assert_eq!(parse(input.chunks(size)), whole);
    }
    assert_eq!(parse(input.split_inclusive(|&byte| byte == b'\r').flat_map(|chunk| [chunk, &[]])), whole);
    for size in [1, 5, input.len().max(1)] {
        assert_eq!(data(parse([&rewritten(input.chunks(size))[..]])), data(whole.clone()));
    }
    if let Ok(text) = str::from_utf8(input) {
        assert_eq!(data(whole), by_lines(text));
    }

    let mut stream = Vec::new();
    write_event(&mut stream, input);
    let unbroken: Vec<_> = input.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect();
    assert_eq!(data(parse([&stream[..]])), Vec::from_iter((!unbroken.is_empty()).then_some(unbroken)));
}

fn parse<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Item> {
    let (mut parser, mut items) = (Parser::default(), Vec::new());
    for chunk in chunks {
        parser.push(chunk.to_vec());
        items.extend(parser.by_ref());
    }
    items
}

fn rewritten<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let (mut parser, mut out) = (Parser::default(), Vec::new());
    for chunk in chunks {
        parser.push(chunk.to_vec());
        parser.rewrite(&mut out, &|data| data);
    }
    out
}

fn data(items: Vec<Item>) -> Vec<Vec<u8>> {
    items.into_iter().filter_map(|item| if let Item::Event(event) = item { Some(event.data) } else { None }).collect()
}

/// HTML, "Interpreting an event stream", less the events whose data is empty.
fn by_lines(text: &str) -> Vec<Vec<u8>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut lines) = (Vec::new(), Vec::new());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        match line.split_once(':').unwrap_or((line, "")) {
            _ if line.is_empty() => events.push(std::mem::take(&mut lines).join("\n").into_bytes()),
            ("data", value) => lines.push(value.strip_prefix(' ').unwrap_or(value)),
            _ => {}
        }
    }
    events.retain(|event| !event.is_empty());
    events
}
