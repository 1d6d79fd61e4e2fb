//! Requests to backends, responses to clients, and the ways in which sending fails.

use std::borrow::Cow;

use toolweir_mcp::{Field, Headers, Roles};

use crate::edit::Edit;

pub fn field<'a>(name: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Field<'a> {
    (name.as_bytes(), value.as_ref())
}

const NEVER_SENT: Roles = Roles::STEERS_GATEWAY.union(Roles::STEERS_ENVOY).union(Roles::TIMING).union(Roles::TWIN);

/// What every backend gets in place of one of the client's headers.
pub(crate) type Amendment = (Cow<'static, str>, Option<String>);

/// A backend, as the client's own request reaches it (by route) and as a callout does (by cluster).
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    /// `None` keeps the route that the request came by, which then sets the path itself.
    pub route: Option<&'a str>,
    pub cluster: &'a str,
    pub authority: &'a str,
    /// For a callout. A route has its own.
    pub timeout_ms: u32,
}

/// A request to a backend, described as a change to the client's.
#[derive(Clone)]
pub struct Outgoing<'a> {
    pub target: Target<'a>,
    pub method: &'a str,
    pub path: &'a str,
    /// Which of the client's headers go along. Those that would steer the proxy never do.
    pub keep: Roles,
    pub remove: Vec<&'a str>,
    /// Headers in lower case that replace any of the client's.
    pub set: Vec<Field<'a>>,
    pub body: &'a [u8],
    /// Whether `body` is the client's own, which the proxy holds already.
    pub body_is_original: bool,
}

impl Outgoing<'_> {
    /// The roles of the client's headers that go along, but for those that are [`Outgoing::removed`].
    pub(crate) fn kept(&self) -> Roles {
        self.keep - NEVER_SENT
    }

    pub(crate) fn removed<'a>(&'a self, amendments: &'a [Amendment]) -> Cow<'a, [&'a str]> {
        let amended = amendments.iter().map(|amendment| &*amendment.0);
        if amendments.is_empty() { Cow::Borrowed(&self.remove) } else { amended.chain(self.remove.clone()).collect() }
    }

    pub(crate) fn added<'a>(&'a self, amendments: &'a [Amendment]) -> impl Iterator<Item = Field<'a>> {
        let amended = amendments.iter().filter_map(|(name, value)| Some(field(name, value.as_ref()?)));
        self.set.iter().copied().chain(amended.filter(|amended| self.set.iter().all(|set| set.0 != amended.0)))
    }

    pub(crate) fn callout_headers<'a>(&'a self, client: &'a Headers, amendments: &'a [Amendment]) -> Vec<Field<'a>> {
        let mut fields =
            vec![field(":method", self.method), field(":path", self.path), field(":authority", self.target.authority)];
        let remove = self.removed(amendments);
        fields.extend(Edit { keep: self.kept() - Roles::FRAMING, remove: &remove, set: &self.set }.untouched(client));
        fields.extend(self.added(amendments));
        fields
    }
}

/// A whole response for the client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// Without `content-type`, a body is JSON.
    pub headers: Vec<(Cow<'static, str>, Vec<u8>)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn json(status: u16, message: String) -> Self {
        Self { status, headers: Vec::new(), body: message.into_bytes() }
    }

    pub fn ok(message: String) -> Self {
        Self::json(200, message)
    }

    /// The answer to a notification or a response.
    pub fn accepted() -> Self {
        Self::empty(202)
    }

    pub fn empty(status: u16) -> Self {
        Self::json(status, String::new())
    }

    /// A backend's response, with what `edit` makes of the headers that are not about its framing.
    pub fn relayed(status: u16, headers: &Headers, edit: Edit<'_>, body: Vec<u8>) -> Self {
        let kept = Edit { keep: edit.keep - Roles::FRAMING, ..edit }.untouched(headers);
        let owned = |(name, value): Field<'_>| (String::from_utf8_lossy(name).into_owned().into(), value.into());
        Self { status, headers: kept.map(owned).chain(edit.set.iter().copied().map(owned)).collect(), body }
    }

    pub fn with(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    #[error("could not be reached")]
    Unreachable,
    #[error("did not answer in time")]
    TimedOut,
    #[error("broke off before its answer was complete")]
    BrokeOff,
    #[error("sent a reply over the limit of {0} bytes")]
    TooLarge(usize),
    #[error("answered, so the request did run, but the gateway is short of memory and dropped the large reply")]
    NoRoom,
    #[error("was not waited for, because the client left")]
    ClientGone,
}

impl SendError {
    /// Reads the cause of an error that the proxy made up itself, from its details or its text.
    pub(crate) fn from_proxy(status: u16, cause: &[u8]) -> Self {
        const SIGNS_OF_NO_CONNECTION: [&str; 8] = [
            "connection failure",
            "connection timeout",
            "no healthy upstream",
            "overflow",
            "not found",
            "direct response",
            "dns resolution",
            "maintenance mode",
        ];
        let cause = String::from_utf8_lossy(cause).replace('_', " ");
        match status {
            _ if SIGNS_OF_NO_CONNECTION.iter().any(|sign| cause.contains(sign)) => Self::Unreachable,
            408 | 504 => Self::TimedOut,
            _ => Self::BrokeOff,
        }
    }
}

pub(crate) fn status_of(headers: &Headers) -> Option<u16> {
    let [hundreds @ b'1'..=b'9', tens @ b'0'..=b'9', ones @ b'0'..=b'9'] = *headers.get(":status")? else {
        return None;
    };
    Some([hundreds, tens, ones].iter().fold(0, |status, digit| status * 10 + u16::from(digit - b'0')))
}
