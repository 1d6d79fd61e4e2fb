//! A `pattern`, `%%`, and a text: any pattern compiles and runs, and a plain one matches as in another engine.

use serde_json::json;
use toolweir_catalogue::Catalogue;
use toolweir_json::scan;

use crate::fixture::{World, link};
use crate::halves;

pub fn check(input: &[u8]) {
    let (pattern, text) = halves(input);
    let (Ok(pattern), Ok(text)) = (str::from_utf8(pattern), str::from_utf8(text)) else { return };
    let parameter = json!({ "name": "v", "in": "query", "type": "string", "pattern": pattern });
    let paths = json!({ "/": { "get": { "parameters": [parameter] } } });
    let document = json!({ "swagger": "2.0", "host": "a.test", "paths": paths }).to_string();
    let Ok(gateway) = link(br#"{"backends": {"a": {"openapi": "a"}}}"#, &[("a", document.as_bytes())]) else { return };
    let catalogue = Catalogue::open(&gateway.catalogue).unwrap();
    let arguments = json!({ "v": text }).to_string();
    let arguments = scan(arguments.as_bytes()).unwrap();
    let passes = toolweir_mapping::request(catalogue, &catalogue.tools()[0], Some(arguments.root()), &World).is_ok();

    // Dialects agree on these characters.
    let is_plain = pattern.chars().all(|one| one.is_alphanumeric() || "^$()|*+?.".contains(one))
        && pattern.len() < 40
        && !pattern.contains("(?")
        // ECMA-262 repeats neither an anchor nor a repetition.
        && !pattern.as_bytes().windows(2).any(|pair| b"^$*+?".contains(&pair[0]) && b"*+?".contains(&pair[1]))
        && !text.contains(['\r', '\u{2028}', '\u{2029}'])
        && text.len() < 1000;
    if let Some(oracle) = regex_lite::Regex::new(pattern).ok().filter(|_| is_plain) {
        assert_eq!(passes, oracle.is_match(text));
    }
}
