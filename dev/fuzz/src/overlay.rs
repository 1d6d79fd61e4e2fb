//! An overlay for the shop's document.

use crate::fixture::{DOCUMENT, link, try_tools};

pub fn check(input: &[u8]) {
    let config = br#"{"backends": {"a": {"openapi": "api.yaml", "overlays": ["overlay.yaml"]}}}"#;
    if let Ok(gateway) = link(config, &[("api.yaml", DOCUMENT), ("overlay.yaml", input)]) {
        try_tools(&gateway);
    }
}
