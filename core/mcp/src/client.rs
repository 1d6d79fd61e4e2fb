//! The requests that a client of either era sends.

use toolweir_json::{Value, quoted};

use crate::{Era, Version, header, header_value, meta_key, method, mirror, rpc};

/// The headers and body of a POST.
#[derive(Debug)]
pub struct Request {
    pub headers: Vec<(String, String)>,
    pub body: String,
}

/// A message with the headers that both eras ask for.
pub fn post(body: String) -> Request {
    let headers = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
    Request { headers: headers.map(|(name, value)| (name.into(), value.into())).into(), body }
}

/// `members` are those of `params`, as JSON text, less `_meta`.
pub fn request(version: Version, method: &str, members: &[(&str, &str)]) -> Request {
    let is_modern = version.era() == Era::Modern;
    let body = rpc::request(Some("1"), method, |params| {
        for (key, json) in members {
            params.raw(key, json);
        }
        if is_modern {
            params.object("_meta", |meta| {
                meta.string(meta_key::VERSION, version.as_str()).raw(meta_key::CAPABILITIES, "{}");
                meta.object(meta_key::CLIENT_INFO, |client| {
                    client.string("name", "toolweir").string("version", env!("CARGO_PKG_VERSION"));
                });
            });
        }
    });
    let mut request = post(body);
    request.headers.push((header::VERSION.into(), version.as_str().into()));
    request.headers.extend(is_modern.then(|| (header::METHOD.into(), method.into())));
    request
}

/// A call with the headers that the tool's definition asks for. The arguments go as they were written.
pub fn call(version: Version, name: &str, definition: Value<'_>, arguments: Value<'_>) -> Request {
    let mut call = request(version, method::TOOLS_CALL, &[("name", &quoted(name)), ("arguments", arguments.raw())]);
    if version.era() == Era::Modern {
        call.headers.push((header::NAME.into(), header_value::encode(name).into()));
        for mirror in definition.get("inputSchema").into_iter().flat_map(mirror::of_schema) {
            // Arguments that cannot be mirrored are for the gateway to refuse.
            call.headers.extend(mirror.header(Some(arguments)).ok().flatten());
        }
    }
    call
}
