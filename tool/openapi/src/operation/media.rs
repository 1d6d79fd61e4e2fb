//! Media types, in the order in which they are preferred.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Media {
    Json,
    /// A `+json` type, or `text/json`.
    OtherJson,
    /// Its body is a list of edits, whatever schema it shares with the types beside it.
    JsonPatch,
    /// `*/*`, `application/*` or `application/*+json`.
    Any,
    Form,
    Multipart,
    JsonLines,
    Text,
    Binary,
}

impl Media {
    pub fn of(media_type: &str) -> Self {
        let essence = essence(media_type).to_ascii_lowercase();
        let (kind, subtype) = essence.split_once('/').unwrap_or(("*", "*"));
        match (kind, subtype) {
            ("application", "json") => Self::Json,
            ("*", _) | ("application", "*" | "*+json") => Self::Any,
            (_, "json-patch+json") => Self::JsonPatch,
            (_, "x-www-form-urlencoded") => Self::Form,
            (_, "jsonl" | "x-jsonl" | "ndjson" | "x-ndjson" | "jsonlines" | "x-jsonlines") => Self::JsonLines,
            _ if subtype == "json" || subtype.ends_with("+json") || subtype.starts_with("x-amz-json") => {
                Self::OtherJson
            }
            ("multipart", _) => Self::Multipart,
            ("text", _) | (_, "xml" | "yaml" | "x-yaml" | "graphql" | "sql" | "javascript" | "jwt") => Self::Text,
            _ if subtype.ends_with("+xml") || subtype.ends_with("+yaml") => Self::Text,
            _ => Self::Binary,
        }
    }

    pub fn is_json(self) -> bool {
        self <= Self::JsonPatch
    }
}

/// The type and subtype, without parameters.
pub fn essence(media_type: &str) -> &str {
    media_type.split([';', ',']).next().unwrap_or_default().trim()
}

/// Whether it is one type, and safe to send in a header.
pub fn is_concrete(media_type: &str) -> bool {
    media_type.contains('/') && media_type.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"*,".contains(&byte))
}
