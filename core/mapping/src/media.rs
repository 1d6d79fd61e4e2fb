//! Reading a `content-type` (RFC 9110, section 8.3.1).

/// A `content-type` header's value. Every comparison ignores case.
#[derive(Clone, Copy)]
pub(crate) struct MediaType<'a> {
    /// `type/subtype`, or nothing if there was no header.
    pub essence: &'a str,
    parameters: &'a str,
}

impl<'a> MediaType<'a> {
    pub fn parse(header: &'a str) -> Self {
        let end = header.bytes().position(|byte| byte == b';');
        let (essence, parameters) = end.and_then(|end| header.split_at_checked(end)).unwrap_or((header, ""));
        Self { essence: essence.trim_ascii(), parameters }
    }

    pub fn starts_with(self, prefix: &str) -> bool {
        self.essence.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    }

    /// Whether `syntax` is the subtype or its suffix, as `json` is in `application/problem+json`.
    pub fn has_syntax(self, syntax: &str) -> bool {
        let split = self.essence.as_bytes().split_at_checked(self.essence.len().wrapping_sub(syntax.len()));
        matches!(split, Some(([.., b'/' | b'+'], end)) if end.eq_ignore_ascii_case(syntax.as_bytes()))
    }

    pub fn is_json(self) -> bool {
        self.has_syntax("json")
    }

    pub fn charset(self) -> Option<&'a str> {
        let mut parameters =
            self.parameters.strip_prefix(';')?.split(';').filter_map(|parameter| parameter.split_once('='));
        let (_, value) = parameters.find(|(name, _)| name.trim_ascii().eq_ignore_ascii_case("charset"))?;
        Some(value.trim_ascii().trim_matches('"'))
    }
}
