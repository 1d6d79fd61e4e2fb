//! The lists that a server gives, their pages, and how they may be kept.

use toolweir_json::{Object, Value};

use crate::Version;

pub(crate) const CACHE_SCOPE: &str = "cacheScope";
const TTL: &str = "ttlMs";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
    /// Not a list of the protocol's, but fetched and kept like one: the names of a server's capabilities.
    Capabilities,
}

impl ListKind {
    pub const COUNT: usize = 5;

    pub fn listed_by(method: &str) -> Option<Self> {
        [Self::Tools, Self::Prompts, Self::Resources, Self::Templates].into_iter().find(|kind| kind.method() == method)
    }

    pub fn method(self) -> &'static str {
        self.words().0
    }

    /// The member of the result that holds the items.
    pub fn list_key(self) -> &'static str {
        self.words().1
    }

    /// The member of an item that names it.
    pub fn name_key(self) -> &'static str {
        self.words().2
    }

    /// A URI takes none, because texts and other resources refer to it.
    pub fn takes_prefix(self) -> bool {
        matches!(self, Self::Tools | Self::Prompts)
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Tools => ("tools/list", "tools", "name"),
            Self::Prompts => ("prompts/list", "prompts", "name"),
            Self::Resources => ("resources/list", "resources", "uri"),
            Self::Templates => ("resources/templates/list", "resourceTemplates", "uriTemplate"),
            Self::Capabilities => ("server/discover", "capabilities", ""),
        }
    }
}

/// The cursor of the page after this one, as JSON.
pub fn next_cursor(page: Value<'_>) -> Option<String> {
    page.get("nextCursor").filter(|next| !next.is_null()).map(|next| next.raw().to_owned())
}

/// How an answer may be kept.
#[derive(Debug, Clone, Copy)]
pub struct Caching {
    pub ttl_ms: u64,
    pub public: bool,
}

impl Caching {
    /// What a result says. `default_ttl_ms` holds if it gives no time.
    pub fn of(result: Value<'_>, default_ttl_ms: u64) -> Self {
        let ttl_ms = result.get(TTL).and_then(Value::as_i64);
        Self {
            ttl_ms: ttl_ms.map_or(default_ttl_ms, |ttl_ms| ttl_ms.try_into().unwrap_or(0)),
            public: result.get(CACHE_SCOPE).is_some_and(|scope| scope.is_text("public")),
        }
    }

    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        Self { ttl_ms: self.ttl_ms.min(other.ttl_ms), public: self.public && other.public }
    }

    pub(crate) fn write(self, result: &mut Object<'_>, version: Version) {
        if version.has_result_details() {
            result.raw(TTL, &self.ttl_ms.to_string());
            result.string(CACHE_SCOPE, if self.public { "public" } else { "private" });
        }
    }
}
