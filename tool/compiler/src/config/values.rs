//! Scalars that are checked as they are read, so that an error points at the value.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::str::FromStr;

use bytesize::{ByteSize, MIB};
use http::Uri;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::topology::Endpoint;

macro_rules! deserialize_from_text {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.trim().parse().map_err(de::Error::custom)
            }
        }
    )*};
}

deserialize_from_text!(Address, EndpointPath, HttpUrl, Name, Origin, Size);

/// What a scalar should have been, with its text.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("`{0}` is not an IP address and port, such as 127.0.0.1:8080")]
    Address(String),
    #[error("`{0}` is not a path such as /mcp: use `/`, letters, digits and `-._~`")]
    Path(String),
    #[error("`{0}` is not a name: use 1 to {most} letters, digits, `_` or `-`", most = Name::MAX_LENGTH)]
    Name(String),
    #[error("`{0}` is not a size such as 512KiB or 4MiB")]
    Size(String),
    #[error("`{0}` is not between 1 byte and {most}MiB", most = Size::MAX / MIB)]
    SizeOutOfRange(String),
    #[error("`{0}` is not a URL such as http://service:8080 or https://service.example.com")]
    Url(String),
    #[error("a URL may not hold a user name or password: use `credentials`")]
    UrlWithUser,
    #[error("`{0}` is not an origin such as https://agent.example.com or http://localhost:*")]
    Origin(String),
}

/// An IP address and port. A port alone, or one after `localhost:`, is on 127.0.0.1.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Address(#[schemars(with = "String")] pub SocketAddr);

impl FromStr for Address {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let on_loopback = |port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let port = text.strip_prefix("localhost:").unwrap_or(text);
        let address = port.parse().map(on_loopback).or_else(|_| text.parse());
        address.map(Self).map_err(|_| ValueError::Address(text.into()))
    }
}

/// A URL's path, such as /mcp.
#[derive(Debug, Clone, PartialEq, Eq, Hash, JsonSchema)]
pub struct EndpointPath(pub String);

impl fmt::Display for EndpointPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for EndpointPath {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
        let odd_segment = text.contains("//") || text.split('/').any(|segment| matches!(segment, "." | ".."));
        if !text.starts_with('/') || !text.chars().all(plain) || odd_segment {
            return Err(ValueError::Path(text.into()));
        }
        Ok(Self(text.to_owned()))
    }
}

/// Letters, digits, `_` and `-`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, JsonSchema)]
pub struct Name(String);

impl Name {
    const MAX_LENGTH: usize = 63;

    fn allows(c: char) -> bool {
        c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
    }

    /// The words of any text, joined by `-`.
    pub(crate) fn from_words(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split(|c| !Self::allows(c)).filter(|word| !word.is_empty()).collect();
        let mut name = words.join("-");
        name.truncate(Self::MAX_LENGTH);
        name.parse().ok()
    }
}

impl FromStr for Name {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        if !(1..=Self::MAX_LENGTH).contains(&text.len()) || !text.chars().all(Self::allows) {
            return Err(ValueError::Name(text.into()));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A number of bytes, such as 65536, 512KiB or 4MiB.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Size(#[schemars(with = "String")] pub usize);

impl Size {
    /// A module must hold a body several times over, and Envoy drops a callout's reply that is larger.
    const MAX: u64 = 32 * MIB;
}

impl FromStr for Size {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.parse() {
            Ok(ByteSize(bytes @ 1..=Self::MAX)) => Ok(Self(bytes as usize)),
            Ok(_) => Err(ValueError::SizeOutOfRange(text.into())),
            Err(_) => Err(ValueError::Size(text.into())),
        }
    }
}

/// An http or https URL.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct HttpUrl {
    pub tls: bool,
    pub endpoint: Endpoint,
    /// The host, and the port unless it is the scheme's default.
    pub authority: String,
    /// The path and query.
    pub target: String,
}

impl FromStr for HttpUrl {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        if text.split('/').take(3).any(|part| part.contains('@')) {
            return Err(ValueError::UrlWithUser);
        }
        let invalid = || ValueError::Url(text.into());
        let uri: Uri = text.parse().map_err(|_| invalid())?;
        let (tls, default_port) = match uri.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(invalid()),
        };
        let written = uri.authority().ok_or_else(invalid)?;
        let port = match &written.as_str()[written.host().len()..] {
            "" => default_port,
            _ => written.port_u16().filter(|port| *port != 0).ok_or_else(invalid)?,
        };
        let host = written.host().to_ascii_lowercase();
        let endpoint = Endpoint { host: host.trim_matches(['[', ']']).to_owned(), port };
        if !endpoint.is_ip() && (host.is_empty() || !host.chars().all(|c| Name::allows(c) || c == '.')) {
            return Err(invalid());
        }
        let authority = if port == default_port { host } else { format!("{host}:{port}") };
        let target = uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
        Ok(Self { tls, endpoint, authority, target })
    }
}

impl HttpUrl {
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.tls { "https" } else { "http" }, self.authority)
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), if self.target == "/" { "" } else { &self.target })
    }
}

/// `scheme://host[:port]`, where the port may be `*`; or `*` alone for any origin.
#[derive(Debug, Clone, JsonSchema)]
pub struct Origin(pub String);

impl FromStr for Origin {
    type Err = ValueError;

    /// Gives the spelling that browsers send: lower case, with no slash and no default port.
    fn from_str(text: &str) -> Result<Self, ValueError> {
        if text == "*" {
            return Ok(Self(text.to_owned()));
        }
        let lower = text.trim_end_matches('/').to_ascii_lowercase();
        let exact = lower.strip_suffix(":*").unwrap_or(&lower);
        match exact.parse::<Uri>() {
            Ok(uri)
                if uri.scheme().is_some()
                    && uri.path_and_query().is_none_or(|p| p == "/")
                    && !exact.contains(['*', '@']) =>
            {
                Ok(Self(lower.parse::<HttpUrl>().map_or(lower, |url| url.origin())))
            }
            _ => Err(ValueError::Origin(text.into())),
        }
    }
}
