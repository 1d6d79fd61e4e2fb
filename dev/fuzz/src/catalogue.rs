//! Changes to the shop's catalogue, three bytes each: it is refused, or its plans run without a panic.

use toolweir_catalogue::Catalogue;
use toolweir_json::scan;
use toolweir_mapping::Reply;

use crate::fixture::{SHOP, World};

const ARGUMENTS: [&str; 4] = [
    "{}",
    r#"{"a": "x", "b": ["y"], "c": {"k": 1}, "d": "z", "e": "w"}"#,
    r#"{"list": [1, 2], "deep": {"k": [1]}, "free": {"k": "v"}}"#,
    r#"{"name": "Al", "node": {"next": {"next": 1}}, "meta": {"k": 1}, "file": "QQ=="}"#,
];

pub fn check(input: &[u8]) {
    let _ = Catalogue::open(input);
    let mut bytes = SHOP.clone();
    for &[high, low, byte] in input.as_chunks().0 {
        bytes[usize::from(u16::from_be_bytes([high, low])) % SHOP.len()] = byte;
    }
    let Ok(catalogue) = Catalogue::open(&bytes) else { return };
    let reply = Reply { status: 200, body: br#"{"next": {"next": 1}}"#, ..Reply::default() };
    for (position, tool) in catalogue.tools().iter().enumerate() {
        let _ = (catalogue.find(&tool.name), catalogue.definition(position, true));
        for arguments in ARGUMENTS.map(|text| scan(text.as_bytes()).unwrap()) {
            let _ = toolweir_mapping::request(catalogue, tool, Some(arguments.root()), &World);
        }
        crate::reply::result(catalogue, tool, &reply);
    }
}
