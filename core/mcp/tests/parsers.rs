//! Properties of the two small parsers: event streams and header values.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolweir_mcp::header_value::{decode, encode};
use toolweir_mcp::sse::{Event, Item, Parser, write_event};

fn parse<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Item> {
    let mut parser = Parser::default();
    chunks
        .flat_map(|chunk| {
            parser.push(chunk.to_vec());
            parser.by_ref().collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn a_stream_is_read_as_browsers_read_it() {
    let stream = "\u{feff}id: 1\r\ndata:\r\n\r\n: hi\nevent: x\rid:2\ndata: a\ndata:  b\nretry: 5\n\ndata: unfinished";
    let event = Event { id: Some("2".into()), kind: "x".into(), data: b"a\n b".into() };
    assert_eq!(parse([stream.as_bytes()].into_iter()), [Item::Comment, Item::Event(event)]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn chunking_never_changes_the_events(stream in "(data: ?|id:|event:|:|[a-cé]|\r|\n|\r\n|\n\n){0,60}", size in 1..9usize) {
        prop_assert_eq!(parse(stream.as_bytes().chunks(size)), parse([stream.as_bytes()].into_iter()));
    }

    #[test]
    fn a_written_message_is_one_event_whatever_its_line_breaks(json in "\\{[a-c \r\n]{0,20}\\}") {
        let mut stream = Vec::new();
        write_event(&mut stream, json.as_bytes());
        let event = Event { id: None, kind: "message".into(), data: json.replace(['\r', '\n'], "").into() };
        prop_assert_eq!(parse([&stream[..]].into_iter()), [Item::Event(event)]);
    }

    #[test]
    fn any_text_survives_a_header(text in "(=\\?base64\\?|\\?=|[ -~]|\t|\n|é|书){0,8}") {
        let header = encode(&text);
        prop_assert_eq!(decode(header.trim().as_bytes()).unwrap(), text.as_str());
    }
}
