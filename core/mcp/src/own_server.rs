//! The results of a server that the gateway plays itself, for a client of any version.

use toolweir_json::{Object, object, write_string};

use crate::{Caching, ListKind, Version, meta_key, rpc};

pub struct OwnServer {
    /// Name and version as JSON.
    info: String,
    /// The members that end every result which has details.
    completion: String,
}

impl OwnServer {
    pub fn new(name: &str, version: &str) -> Self {
        let info = object(|info| _ = info.string("name", name).string("version", version));
        let meta = object(|meta| _ = meta.raw(meta_key::SERVER_INFO, &info));
        Self { info, completion: format!(r#""resultType":"complete","_meta":{meta}"#) }
    }

    /// A complete result with the members that `fill` writes.
    #[inline]
    pub fn result(&self, id: &str, version: Version, fill: impl FnOnce(&mut Object<'_>)) -> String {
        rpc::result(id, |result| {
            fill(result);
            if version.has_result_details() {
                result.members().push_str(&self.completion);
            }
        })
    }

    /// The answer to `initialize`. `capabilities` is JSON.
    pub fn initialized(&self, id: &str, version: Version, capabilities: &str, instructions: Option<&str>) -> String {
        self.result(id, version, |result| {
            result.string("protocolVersion", version.as_str()).raw("serverInfo", &self.info);
            describe(result, capabilities, instructions);
        })
    }

    /// The answer to `server/discover`. `capabilities` is JSON.
    pub fn discovered(&self, id: &str, capabilities: &str, instructions: Option<&str>, caching: Caching) -> String {
        self.result(id, Version::MODERN, |result| {
            result.array("supportedVersions", [Version::MODERN.as_str()], write_string);
            describe(result, capabilities, instructions);
            caching.write(result, Version::MODERN);
        })
    }

    /// A page of a list. `write` appends its definitions, joined by commas.
    pub fn page(
        &self,
        id: &str,
        version: Version,
        kind: ListKind,
        next_cursor: Option<&str>,
        caching: Caching,
        write: impl FnOnce(&mut String),
    ) -> String {
        self.result(id, version, |result| {
            let items = result.key(kind.list_key());
            items.push('[');
            write(items);
            items.push(']');
            if let Some(cursor) = next_cursor {
                result.string("nextCursor", cursor);
            }
            caching.write(result, version);
        })
    }
}

fn describe(result: &mut Object<'_>, capabilities: &str, instructions: Option<&str>) {
    result.raw("capabilities", capabilities);
    if let Some(instructions) = instructions {
        result.string("instructions", instructions);
    }
}
