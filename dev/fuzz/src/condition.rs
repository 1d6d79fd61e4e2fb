//! CEL, `%%`, and arguments: a condition that compiles reaches the filter whole, and gives the same verdict there.

use toolweir_compiler::policy::condition::compile;
use toolweir_json::{Document, scan};
use toolweir_policy::expr::Expr;

use crate::halves;

pub fn check(input: &[u8]) {
    let (source, arguments) = halves(input);
    let Ok(Ok(compiled)) = str::from_utf8(source).map(compile) else { return };
    let settings = serde_json::json!({ "policy": { "access": [{ "when": compiled }] } }).to_string();
    let settings: serde_json::Value = serde_json::from_str(&settings).unwrap();
    let loaded: Expr = serde_json::from_value(settings["policy"]["access"][0]["when"].clone()).unwrap();

    let claims = scan(br#"{"sub": "ann", "groups": ["a", "b"], "limit": 9007199254740993}"#).unwrap();
    let arguments = scan(arguments).ok();
    let verdict = |condition: &Expr| condition.holds(arguments.as_ref().map(Document::root), Some(claims.root()));
    assert_eq!(verdict(&loaded), verdict(&compiled));
}
