//! Checks that a request's headers say what its body says.
//!
//! Rule: MCP 2026-07-28, Streamable HTTP, "Server Validation". Our choices: the era is decided by
//! header and body together, a repeated header is refused, and in legacy requests and notifications
//! no mirrored header is needed but any that is there must be true.

use std::borrow::Cow;

use toolweir_json::{Decimal, Kind, Value};

use crate::header_value::{self, Flaw};
use crate::{Era, Headers, Message, Mismatch, Problem, Refusal, Version, header, meta_key, method};

pub const NO_BATCHES: Refusal = Refusal::Invalid("only protocol version 2025-03-26 has batches");

/// A longer name is not worth the risk of passing a server's limit on headers.
const MAX_DERIVED: usize = 2048;

/// What is wrong with a request's headers, and how to put it right.
#[derive(Debug, Default)]
pub struct Findings {
    pub mismatches: Vec<Mismatch>,
    /// Headers in lower case, each with its true value, or with none if it must go.
    pub corrections: Vec<(String, Option<String>)>,
}

/// Refuses a POST whose body cannot be checked.
pub fn check_post(headers: &Headers, limit: usize) -> Result<(), Refusal> {
    if !headers.has_media_type("application/json") {
        return Err(Refusal::MediaType(
            String::from_utf8_lossy(headers.get("content-type").unwrap_or_default()).into(),
        ));
    }
    if headers.is_compressed() {
        return Err(Refusal::Compressed);
    }
    let add_digit = |length: u64, digit: &u8| length.saturating_mul(10).saturating_add(u64::from(digit & 15));
    match headers.get("content-length").map(|digits| digits.iter().fold(0, add_digit)) {
        Some(length) if length > limit as u64 => Err(Refusal::TooLarge(limit)),
        _ => Ok(()),
    }
}

/// The legacy version that the header names or, by its absence, implies.
pub fn legacy_version(headers: &Headers) -> Option<Version> {
    let version = headers.get(header::VERSION).map_or(Some(Version::V2025_03_26), Version::parse);
    version.filter(|version| version.era() == Era::Legacy)
}

/// The answer to a GET or DELETE that is not a legacy client's.
pub fn refusal_of_bodiless(headers: &Headers) -> Refusal {
    match headers.get(header::VERSION).filter(|version| Version::parse(version).is_none()) {
        Some(unknown) => Refusal::UnsupportedVersion(String::from_utf8_lossy(unknown).into()),
        None => Refusal::HttpMethod,
    }
}

/// Refuses a batch, unless the version has them. Each message must then be checked as well.
pub fn check_batch(headers: &Headers, messages: &[Message<'_>]) -> Result<(), Refusal> {
    if legacy_version(headers) != Some(Version::V2025_03_26) || messages.iter().any(|m| m.meta.version.is_some()) {
        return Err(NO_BATCHES);
    }
    if messages.iter().any(|message| message.method == method::INITIALIZE) {
        return Err(Refusal::Invalid("initialize cannot be part of a batch"));
    }
    Ok(())
}

impl Findings {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.mismatches.is_empty() && self.corrections.is_empty()
    }

    /// Compares version, method and name, and returns the version.
    ///
    /// A mismatch outranks an error: answer with the first mismatch, if those are enforced.
    pub fn check_message(&mut self, headers: &Headers, message: &Message<'_>) -> Result<Version, Refusal> {
        let legacy = message.meta.version.is_none().then(|| legacy_version(headers)).flatten();
        let required = legacy.is_none() && message.is_request();
        if legacy.is_none() {
            check_modern_shape(message)?;
        }
        let version = match message.meta.version {
            Some(stated) => stated.text(),
            None => String::from_utf8_lossy(headers.get(header::VERSION).unwrap_or_default()),
        };
        let stated = (message.meta.version.is_some() || !version.is_empty()).then_some(Body::Literal(&version));
        let needs_version = message.meta.version.is_some();
        self.compare(first_two(headers.all(header::VERSION)), ("MCP-Protocol-Version", ""), stated, needs_version);
        let called = (!message.is_response()).then_some(Body::Literal(&message.method));
        self.compare(first_two(headers.all(header::METHOD)), ("Mcp-Method", ""), called, required);
        let named_by = method::name_parameter(&message.method);
        if named_by.is_some() {
            let name = message.name.as_deref().map(Body::Text);
            self.compare(first_two(headers.all(header::NAME)), ("Mcp-Name", ""), name, required);
        } else {
            self.check_stray_name(headers, &message.method);
        }
        // With no name there is no header to compare, and a lax server might make one of whatever stands there.
        if let Some(key) = named_by.filter(|key| message.name.is_none() && (required || message.param(key).is_some())) {
            return Err(Refusal::NameNotText(key));
        }
        let modern = Version::parse(version.as_bytes()).filter(|version| version.era() == Era::Modern);
        legacy.or(modern).ok_or_else(|| Refusal::UnsupportedVersion(version.into_owned()))
    }

    /// Compares `Mcp-Param-NAME` with the argument that it mirrors.
    pub fn check_param(&mut self, headers: &Headers, name: &str, argument: Option<Value<'_>>, required: bool) {
        let text = argument.map(Value::text);
        let body = argument.zip(text.as_deref()).and_then(|(argument, text)| Body::of(argument.kind(), text));
        self.compare(first_two(headers.param(name)), ("Mcp-Param-", name), body, required);
    }

    /// Finds fault with a mirrored array or object that came with no header, since none could say it.
    pub fn require_scalar(&mut self, headers: &Headers, name: &str, argument: Value<'_>) {
        if matches!(argument.kind(), Kind::Array | Kind::Object) && headers.param(name).next().is_none() {
            let header = ["Mcp-Param-", name].concat();
            self.mismatches.push(Mismatch { header, problem: Problem::Missing, body: Some(argument.raw().to_owned()) });
        }
    }

    /// Nothing in the body vouches for this header, so nobody after us should see it. An
    /// extension's method may give it a meaning of its own.
    fn check_stray_name(&mut self, headers: &Headers, method: &str) {
        match headers.all(header::NAME).count() {
            0 => {}
            1 if method::known(method).is_none() => {}
            1 => self.corrections.push((header::NAME.into(), None)),
            _ => self.compare(first_two(headers.all(header::NAME)), ("Mcp-Name", ""), None, false),
        }
    }

    #[inline(always)]
    fn compare(&mut self, values: FirstTwo<'_>, name: (&str, &str), body: Option<Body<'_>>, required: bool) {
        match (values, body) {
            ((None, _), None) => {}
            ((Some(value), None), Some(body)) if header_value::is_verbatim(value, body.text()) => {}
            _ => self.compare_closely(values, name, body, required),
        }
    }

    #[inline(never)]
    fn compare_closely(
        &mut self,
        values: FirstTwo<'_>,
        (spelt, suffix): (&str, &str),
        body: Option<Body<'_>>,
        required: bool,
    ) {
        let problem = match values {
            (None, _) => required.then_some(Problem::Missing),
            (Some(_), Some(_)) => Some(Problem::Repeated),
            (Some(value), None) => match body.unwrap_or(Body::Text("")).agrees_with(value) {
                Ok((true, _)) if body.is_some() => return,
                Ok((_, decoded)) => Some(Problem::Differs(decoded.into_owned())),
                Err(flaw) => Some(Problem::Unreadable(String::from_utf8_lossy(value).into_owned(), flaw)),
            },
        };
        let header = [spelt, suffix].concat();
        let value = body.and_then(Body::as_header).filter(|value| problem.is_some() || value.len() <= MAX_DERIVED);
        self.corrections.push((header.to_ascii_lowercase(), value));
        if let Some(problem) = problem {
            let body = body.map(|body| body.text().to_owned());
            self.mismatches.push(Mismatch { header, problem, body });
        }
    }
}

/// A header's value, and a second if it is repeated.
type FirstTwo<'a> = (Option<&'a [u8]>, Option<&'a [u8]>);

#[inline(always)]
fn first_two<'a>(mut values: impl Iterator<Item = &'a [u8]>) -> FirstTwo<'a> {
    (values.next(), values.next())
}

fn check_modern_shape(message: &Message<'_>) -> Result<(), Refusal> {
    if message.is_response() {
        return Err(Refusal::Invalid("a POST must hold a request or a notification"));
    }
    if !message.is_request() {
        return Ok(());
    }
    if message.meta.version.is_none_or(|version| version.kind() != Kind::String) {
        return Err(Refusal::MissingMeta(meta_key::VERSION));
    }
    if !message.meta.capabilities.is_some_and(Value::is_object) {
        return Err(Refusal::MissingMeta(meta_key::CAPABILITIES));
    }
    Ok(())
}

/// A value in the body, by how its header is written.
#[derive(Clone, Copy)]
pub(crate) enum Body<'a> {
    /// Never base64.
    Literal(&'a str),
    Text(&'a str),
    /// Compared by exact value, so `42.0` is `42`.
    Number(&'a str),
}

impl<'a> Body<'a> {
    pub(crate) fn of(kind: Kind, text: &'a str) -> Option<Self> {
        match kind {
            Kind::String | Kind::Bool => Some(Self::Text(text)),
            Kind::Number => Some(Self::Number(text)),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }

    fn text(self) -> &'a str {
        let (Self::Literal(text) | Self::Text(text) | Self::Number(text)) = self;
        text
    }

    /// Whether the header agrees, and what it decodes to.
    fn agrees_with(self, header: &[u8]) -> Result<(bool, Cow<'_, str>), Flaw> {
        let decoded = match self {
            Self::Literal(_) => header_value::literal(header)?.into(),
            Self::Text(_) | Self::Number(_) => header_value::decode(header)?,
        };
        let same_number = || matches!(self, Self::Number(text) if Decimal::parse(text) == Decimal::parse(&decoded));
        Ok((decoded == self.text() || same_number(), decoded))
    }

    pub(crate) fn as_header(self) -> Option<String> {
        match self {
            Self::Literal(text) => header_value::is_plain(text).then(|| text.to_owned()),
            Self::Text(text) => Some(header_value::encode(text).into_owned()),
            Self::Number(text) => {
                let mut plain = String::new();
                Some(if Decimal::parse(text)?.write_plain(&mut plain, 20) { plain } else { text.to_owned() })
            }
        }
    }
}
