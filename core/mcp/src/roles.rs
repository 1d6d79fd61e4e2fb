//! What each header is for. A name is classed once, so that later questions about it compare no text.

use crate::{header, transit};

bitflags::bitflags! {
    /// A header has one role. A set of them says which headers go along with a message.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Roles: u32 {
        const PSEUDO = 1;
        /// `x-forwarded-proto`, without which no route matches.
        const SCHEME = 1 << 1;
        const LENGTH = 1 << 2;
        /// About the one connection that a message came by.
        const HOP = 1 << 3;
        /// About the body, or about the reply that is wanted.
        const CONTENT = 1 << 4;
        const MCP = 1 << 5;
        const MCP_PARAM = 1 << 6;
        const ORIGIN = 1 << 7;
        const CREDENTIAL = 1 << 8;
        const TRACING = 1 << 9;
        const IDEMPOTENCY = 1 << 10;
        const STEERS_GATEWAY = 1 << 11;
        const STEERS_ENVOY = 1 << 12;
        /// Who wrote a message, and when.
        const STAMP = 1 << 13;
        /// How long Envoy waited for a reply.
        const TIMING = 1 << 14;
        /// Where a request says that it comes from. Servers believe a proxy about that, and a client can write it.
        const ADDRESS = 1 << 15;
        /// Added on the way by a balancer or a tracer, and often new with each request.
        const TRANSIT = 1 << 16;
        /// How to treat a reply, or when and how to ask again.
        const ADVICE = 1 << 17;
        /// A header that the gateway checks or drops, with `_` for `-`. CGI and WSGI servers read the two as one.
        const TWIN = 1 << 18;
        const OTHER = 1 << 19;
    }
}

impl Roles {
    /// What whoever sends a message on writes anew.
    pub const FRAMING: Self = Self::PSEUDO.union(Self::LENGTH).union(Self::HOP);
    /// What the gateway gives no meaning to, and a backend may.
    pub const UNREAD: Self = Self::SCHEME.union(Self::OTHER);
    /// What belongs to one MCP message.
    pub const MESSAGE: Self = Self::CONTENT.union(Self::MCP).union(Self::MCP_PARAM);

    /// The role of a name in lower case.
    pub fn of(name: &[u8]) -> Self {
        Slot::of(name).role(name)
    }
}

/// The first entry stands for every name that is not listed.
const KNOWN: &[(&str, Roles)] = &[
    ("", Roles::OTHER),
    (":authority", Roles::PSEUDO),
    (":method", Roles::PSEUDO),
    (":path", Roles::PSEUDO),
    (":scheme", Roles::PSEUDO),
    (":status", Roles::PSEUDO),
    ("x-forwarded-proto", Roles::SCHEME),
    ("content-length", Roles::LENGTH),
    ("connection", Roles::HOP),
    ("expect", Roles::HOP),
    ("keep-alive", Roles::HOP),
    ("transfer-encoding", Roles::HOP),
    ("accept", Roles::CONTENT),
    ("accept-encoding", Roles::CONTENT),
    ("content-encoding", Roles::CONTENT),
    ("content-type", Roles::CONTENT),
    (header::LAST_EVENT_ID, Roles::MCP),
    (header::METHOD, Roles::MCP),
    (header::NAME, Roles::MCP),
    (header::SESSION, Roles::MCP),
    (header::VERSION, Roles::MCP),
    ("origin", Roles::ORIGIN),
    ("authorization", Roles::CREDENTIAL),
    ("cookie", Roles::CREDENTIAL),
    ("b3", Roles::TRACING),
    ("baggage", Roles::TRACING),
    ("traceparent", Roles::TRACING),
    ("tracestate", Roles::TRACING),
    ("x-request-id", Roles::TRACING),
    (header::IDEMPOTENCY_KEY, Roles::IDEMPOTENCY),
    ("date", Roles::STAMP),
    ("server", Roles::STAMP),
    ("x-envoy-upstream-service-time", Roles::TIMING),
    ("location", Roles::OTHER),
];

/// A name's position in the table of known names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot(pub u8);

impl Slot {
    pub const COUNT: usize = KNOWN.len();
    pub const UNKNOWN: Self = Self(0);

    /// For a literal name, the compiler works this out.
    #[inline(always)]
    pub fn of(name: &[u8]) -> Self {
        let slot = BY_HASH.get(hash(name)).copied().unwrap_or_default();
        let is_known = KNOWN.get(usize::from(slot)).is_some_and(|known| known.0.as_bytes() == name);
        if is_known { Self(slot) } else { Self::UNKNOWN }
    }

    #[inline(always)]
    pub fn role(self, name: &[u8]) -> Roles {
        match KNOWN.get(usize::from(self.0)) {
            Some(&(_, role)) if self != Self::UNKNOWN => role,
            _ if name.starts_with(header::PARAM_PREFIX.as_bytes()) => Roles::MCP_PARAM,
            _ => role_by_prefix(name),
        }
    }
}

fn role_by_prefix(name: &[u8]) -> Roles {
    match name {
        [b':', ..] => Roles::PSEUDO,
        b"user-agent" => Roles::OTHER,
        b"proxy-authorization" => Roles::HOP,
        b"allow" | b"cache-control" | b"retry-after" | b"x-accel-buffering" => Roles::ADVICE,
        b"cf-connecting-ip" | b"forwarded" | b"true-client-ip" | b"x-client-ip" | b"x-forwarded-for" | b"x-real-ip" => {
            Roles::ADDRESS
        }
        _ if name.contains(&b'_') && is_twin(name) => Roles::TWIN,
        _ if name.starts_with(b"mcp-") => Roles::MCP,
        _ if name.starts_with(b"content-") => Roles::CONTENT,
        _ if name.starts_with(b"x-b3-") => Roles::TRACING,
        _ if name.starts_with(b"x-envoy-") => Roles::STEERS_ENVOY,
        _ if name.starts_with(b"x-toolweir-") => Roles::STEERS_GATEWAY,
        _ if transit::is_header(name) => Roles::TRANSIT,
        _ => Roles::OTHER,
    }
}

#[cold]
fn is_twin(name: &[u8]) -> bool {
    let dashed: Vec<u8> = name.iter().map(|&byte| if byte == b'_' { b'-' } else { byte }).collect();
    let guarded = Roles::MCP_PARAM | Roles::HOP | Roles::ADDRESS | Roles::STEERS_GATEWAY | Roles::STEERS_ENVOY;
    Slot::of(&dashed) != Slot::UNKNOWN || Roles::of(&dashed).intersects(guarded)
}

#[inline(always)]
const fn hash(name: &[u8]) -> usize {
    let [first, .., last] = *name else { return 0 };
    (name.len() + 17 * first as usize + last as usize) % 256
}

#[allow(clippy::indexing_slicing, reason = "a constant is checked when it is compiled")]
const BY_HASH: &[u8; 256] = &{
    let (mut table, mut slot) = ([0; 256], 1);
    while slot < KNOWN.len() {
        let at = hash(KNOWN[slot].0.as_bytes());
        assert!(table[at] == 0, "two known names have one hash: choose another factor");
        table[at] = slot as u8;
        slot += 1;
    }
    table
};
