//! Writing JSON from text and from spans of other JSON.

use crate::Value;
use crate::escape::write_escaped;

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    write_string(&mut out, text);
    out
}

/// Appends `text` as a JSON string.
pub fn write_string(out: &mut String, text: &str) {
    out.push('"');
    write_escaped(out, text);
    out.push('"');
}

/// The JSON object that `fill` describes.
///
/// ```
/// let text = toolweir_json::object(|reply| {
///     reply.raw("id", "7").object("result", |result| {
///         result.string("say", "\"hi\"");
///     });
/// });
/// assert_eq!(text, r#"{"id":7,"result":{"say":"\"hi\""}}"#);
/// ```
pub fn object(fill: impl FnOnce(&mut Object<'_>)) -> String {
    let mut out = String::with_capacity(256);
    Object::write(&mut out, fill);
    out
}

/// Adds members to an object that is being written.
pub struct Object<'a> {
    out: &'a mut String,
}

impl Object<'_> {
    /// Appends the object that `fill` describes.
    pub fn write(out: &mut String, fill: impl FnOnce(&mut Object<'_>)) {
        out.push('{');
        fill(&mut Object { out });
        out.push('}');
    }

    /// Starts a member, whose value the caller must append.
    #[inline(never)]
    pub fn key(&mut self, key: &str) -> &mut String {
        write_string(self.members(), key);
        self.out.push(':');
        self.out
    }

    /// The place to append one or more ready members.
    pub fn members(&mut self) -> &mut String {
        // No value ends in an opening brace.
        if !self.out.ends_with('{') {
            self.out.push(',');
        }
        self.out
    }

    /// A member whose value is JSON already.
    pub fn raw(&mut self, key: &str, json: &str) -> &mut Self {
        self.key(key).push_str(json);
        self
    }

    pub fn string(&mut self, key: &str, text: &str) -> &mut Self {
        write_string(self.key(key), text);
        self
    }

    pub fn object(&mut self, key: &str, fill: impl FnOnce(&mut Object<'_>)) -> &mut Self {
        Object::write(self.key(key), fill);
        self
    }

    /// An array with whatever `write` appends for each item.
    pub fn array<T>(
        &mut self,
        key: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut String, T),
    ) -> &mut Self {
        let out = self.key(key);
        out.push('[');
        for (index, item) in items.into_iter().enumerate() {
            out.extend((index > 0).then_some(','));
            write(out, item);
        }
        out.push(']');
        self
    }

    /// A member with a scanned value, if there is one.
    pub fn value(&mut self, key: &str, value: Option<Value<'_>>) -> &mut Self {
        match value {
            Some(value) => self.raw(key, value.raw()),
            None => self,
        }
    }

    /// The members of `source` whose keys `keep` accepts, as they were written.
    pub fn copy_if(&mut self, source: Option<Value<'_>>, keep: &dyn Fn(&str) -> bool) -> &mut Self {
        for (key, value) in source.into_iter().flat_map(Value::members) {
            if keep(&key.text()) {
                let member = key.source().get(key.span().start..value.span().end).unwrap_or_default();
                self.out.reserve(member.len() + 256);
                self.members().push_str(member);
            }
        }
        self
    }

    /// The members of `source` but for those named.
    pub fn copy_except(&mut self, source: Option<Value<'_>>, keys: &[&str]) -> &mut Self {
        self.copy_if(source, &|key| !keys.contains(&key))
    }
}
