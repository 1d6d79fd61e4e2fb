//! Reading a scanned text.

use std::borrow::Cow;
use std::ops::Range;

use crate::Decimal;
use crate::text::{replace_lone_surrogates, unescape};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// Nodes lie in the order of the text: a container, then its children; a key, then its value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Node {
    pub start: u32,
    pub end: u32,
    /// This node and all inside it.
    pub size: u32,
    pub kind: Kind,
    pub escaped: bool,
}

const NOTHING: Node = Node { start: 0, end: 0, size: 1, kind: Kind::Null, escaped: false };

/// A valid JSON text and the spans of its values.
#[derive(Debug)]
pub struct Document<'a> {
    pub(crate) text: &'a str,
    pub(crate) nodes: Vec<Node>,
    pub(crate) has_lone_surrogate: bool,
}

impl Document<'_> {
    #[inline]
    pub fn root(&self) -> Value<'_> {
        self.value(0)
    }

    /// The root's text, with `\ufffd` for each lone surrogate, which many parsers refuse.
    #[inline]
    pub fn well_formed(&self) -> Cow<'_, str> {
        let json = self.root().raw();
        if self.has_lone_surrogate { replace_lone_surrogates(json).into() } else { json.into() }
    }

    /// The bytes that the spans take.
    pub fn memory(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
    }

    #[inline]
    pub(crate) fn value(&self, index: usize) -> Value<'_> {
        Value { document: self, node: self.nodes.get(index).unwrap_or(&NOTHING) }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, kind: Kind, span: Range<usize>, escaped: bool) {
        self.nodes.push(Node { start: span.start as u32, end: span.end as u32, size: 1, kind, escaped });
    }

    /// Ends a container, which then holds every node after it.
    #[inline(always)]
    pub(crate) fn close(&mut self, index: usize, end: usize) {
        let size = self.nodes.len() - index;
        if let Some(node) = self.nodes.get_mut(index) {
            (node.end, node.size) = (end as u32, size as u32);
        }
    }
}

/// One value of a [`Document`].
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    node: &'a Node,
}

impl<'a> Value<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.node.kind
    }

    /// Where the value lies in [`Value::source`].
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.node.start as usize..self.node.end as usize
    }

    /// The whole text that the value is part of.
    #[inline]
    pub fn source(self) -> &'a str {
        self.document.text
    }

    /// The value as it was written, with the quotes of a string.
    #[inline]
    pub fn raw(self) -> &'a str {
        self.cut(self.span())
    }

    /// A string's content, if that needs no decoding.
    #[inline]
    pub fn as_plain_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String && !self.node.escaped).then(|| self.inside())
    }

    #[inline]
    pub fn as_plain_bytes(self) -> Option<&'a [u8]> {
        self.as_plain_str().map(str::as_bytes)
    }

    /// A string's decoded content.
    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        (self.kind() == Kind::String).then(|| self.text())
    }

    /// A string's decoded content, or any other value as it was written.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        match self.kind() {
            Kind::String if self.node.escaped => Cow::Owned(unescape(self.inside())),
            Kind::String => Cow::Borrowed(self.inside()),
            _ => Cow::Borrowed(self.raw()),
        }
    }

    /// Whether this is a string that decodes to `text`.
    #[inline]
    pub fn is_text(self, text: &str) -> bool {
        match self.as_plain_bytes() {
            Some(plain) => plain == text.as_bytes(),
            None => self.node.escaped && unescape(self.inside()) == text,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == Kind::Object
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.span().len() == "true".len())
    }

    pub fn as_decimal(self) -> Option<Decimal<'a>> {
        Decimal::parse(self.raw())
    }

    /// A number written without fraction or exponent, if it fits.
    pub fn as_i64(self) -> Option<i64> {
        self.raw().parse().ok()
    }

    /// An object's keys and values in the order of the text; nothing for any other value.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(self.children(Kind::Object))
    }

    /// An array's items; nothing for any other value.
    #[inline]
    pub fn items(self) -> Items<'a> {
        self.children(Kind::Array)
    }

    /// An object's member. This is a linear search.
    #[inline(never)]
    pub fn get(self, key: &str) -> Option<Self> {
        self.members().find_map(|(name, value)| name.is_text(key).then_some(value))
    }

    /// The value that a chain of [`Value::get`] leads to.
    pub fn path(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |value, key| value.get(key))
    }

    #[inline]
    #[allow(unsafe_code, reason = "every read of a key or value would repeat the checks")]
    fn cut(self, span: Range<usize>) -> &'a str {
        debug_assert!(self.source().get(span.clone()).is_some());
        // SAFETY: the scanner starts and ends each span at an ASCII byte of this text, and a string's has two quotes.
        unsafe { self.source().get_unchecked(span) }
    }

    /// Only for a string.
    #[inline]
    fn inside(self) -> &'a str {
        self.cut(self.node.start as usize + 1..self.node.end as usize - 1)
    }

    #[inline]
    fn children(self, kind: Kind) -> Items<'a> {
        let nodes = self.document.nodes.element_offset(self.node).filter(|_| self.kind() == kind);
        let nodes = nodes.and_then(|index| self.document.nodes.get(index + 1..index + self.node.size as usize));
        Items { document: self.document, nodes: nodes.unwrap_or_default() }
    }
}

impl std::fmt::Debug for Value<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.raw())
    }
}

#[derive(Debug, Clone)]
pub struct Items<'a> {
    document: &'a Document<'a>,
    nodes: &'a [Node],
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        let node = self.nodes.first()?;
        self.nodes = self.nodes.get(node.size as usize..)?;
        Some(Value { document: self.document, node })
    }
}

#[derive(Debug, Clone)]
pub struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Value<'a>, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let Items { document, nodes } = self.0;
        let [key, node] = nodes.first_chunk()?;
        self.0.nodes = nodes.get(1 + node.size as usize..)?;
        Some((Value { document, node: key }, Value { document, node }))
    }
}
