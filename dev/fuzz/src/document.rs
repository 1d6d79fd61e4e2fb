//! An OpenAPI document, `%%`, and the file `other.yaml`, which it may refer to.

use toolweir_catalogue::Catalogue;

use crate::fixture::{link, try_tools};
use crate::halves;

pub fn check(input: &[u8]) {
    let (document, other) = halves(input);
    toolweir_openapi::is_document(document);
    let config = br#"{"backends": {"a": {"openapi": "api.yaml", "url": "http://a.test", "output_schema": true}}}"#;
    let Ok(gateway) = link(config, &[("api.yaml", document), ("other.yaml", other)]) else { return };
    try_tools(&gateway);

    let catalogue = Catalogue::open(&gateway.catalogue).unwrap();
    if let Ok(tools) = serde_json::from_str::<Vec<_>>(&format!("[{}]", catalogue.definitions(0..8, false))) {
        assert!(toolweir_openapi::diff(&tools, &tools).is_empty());
    }
}
