//! A service's headers, `%%`, and its body: the result is JSON that any client reads, and holds no secret.
//!
//! The fields `status` and `select` give the reply's status and the tool's `select`.

use toolweir_catalogue::{ArchivedTool, Catalogue};
use toolweir_json::{quoted, scan_reply};
use toolweir_mapping::{Reply, ResultOptions};
use toolweir_mcp::Headers;

use crate::fixture::{SECRET, World, link, shop};
use crate::{fields, halves};

pub fn check(input: &[u8]) {
    let (head, body) = halves(input);
    let headers: Headers = fields(head).collect();
    let reply = Reply {
        status: headers.text("status").and_then(|status| status.parse().ok()).unwrap_or(200),
        content_type: headers.text("content-type"),
        content_encoding: headers.text("content-encoding"),
        headers: Some(&headers),
        body,
        ..Reply::default()
    };
    for (_, tool) in ["query", "json"].into_iter().filter_map(|name| shop().find(name)) {
        // No service would spell it with escapes, or put it in these headers.
        let result = result(shop(), tool, &reply);
        let is_odd = input.contains(&b'\\')
            || !body.is_ascii()
            || [reply.content_type, reply.content_encoding]
                .iter()
                .flatten()
                .any(|text| text.to_lowercase().contains(SECRET));
        assert!(!result.contains(SECRET) || is_odd, "{result}");
    }

    let Some(select) = headers.text("select") else { return };
    let config = r#"{"backends": {"a": {"openapi": "a"}}, "tools": {"t": {"select": SELECT}}}"#;
    let document = br#"{"swagger": "2.0", "host": "a.test", "paths": {"/": {"get": {"operationId": "t"}}}}"#;
    if let Ok(gateway) = link(config.replace("SELECT", &quoted(select)).as_bytes(), &[("a", document)]) {
        let catalogue = Catalogue::open(&gateway.catalogue).unwrap();
        result(catalogue, &catalogue.tools()[0], &reply);
    }
}

pub(crate) fn result(catalogue: Catalogue<'_>, tool: &ArchivedTool, reply: &Reply<'_>) -> String {
    let mut out = String::from("{");
    let options = ResultOptions { legacy: false, limit: 1 << 16, inputs: &World };
    toolweir_mapping::result(catalogue, tool, reply, &options, &mut out);
    out.push('}');
    crate::assert_json(&out);
    if let Ok(document) = scan_reply(out.as_bytes(), 0) {
        assert_eq!(document.well_formed(), out);
    }
    out
}
