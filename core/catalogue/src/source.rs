//! Where the values in a request come from.

use rkyv::{Archive, Serialize};

/// A position in [`Plan::arguments`](crate::Plan::arguments).
pub type ArgumentIndex = u32;

/// The origin of one JSON value.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// An argument. If the caller leaves it out and it has no default, what it would fill is left out too.
    Argument(ArgumentIndex),
    /// JSON text.
    Fixed(String),
    /// A string joined from pieces.
    Text(Vec<Piece>),
    /// JSON text with holes, such as a nested body that holds arguments.
    Json(Vec<JsonPiece>),
    /// Nothing is sent, and callers cannot use the name through an open body or an exploded object.
    Withheld,
    /// The caller's claim of this name. Without it, the call is not made.
    Claim(String),
}

/// A piece of a string.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Literal(String),
    /// A string argument as it is, any other as JSON, and an absent or null one as nothing.
    Argument(ArgumentIndex),
    /// The value of the environment variable of this name.
    Secret(String),
    /// The token that the backend's OAuth client credentials were exchanged for.
    OAuthToken,
    /// A new random UUID.
    Uuid,
}

/// A piece of JSON text. Holes stand for whole values, so no argument can change the structure.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum JsonPiece {
    Literal(String),
    /// The argument's value, or `null` if it is absent.
    Argument(ArgumentIndex),
    /// A string, with its quotes.
    Text(Vec<Piece>),
}

/// How a request proves itself to the service. Only the names of environment variables are stored.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// `Authorization: Bearer`, with a [`Piece::Secret`] or the [`Piece::OAuthToken`].
    Bearer(Piece),
    /// `Authorization: Basic`.
    Basic {
        username: Piece,
        password: Piece,
    },
    /// An API key in a header, whose name is in lower case.
    Header {
        name: String,
        value: Piece,
    },
    Query {
        name: String,
        value: Piece,
    },
    Cookie {
        name: String,
        value: Piece,
    },
}

impl Source {
    pub(crate) fn pieces(&self) -> Vec<&Piece> {
        match self {
            Self::Argument(_) | Self::Fixed(_) | Self::Withheld | Self::Claim(_) => Vec::new(),
            Self::Text(pieces) => pieces.iter().collect(),
            Self::Json(pieces) => pieces.iter().flat_map(JsonPiece::pieces).collect(),
        }
    }
}

impl JsonPiece {
    fn pieces(&self) -> &[Piece] {
        match self {
            Self::Text(pieces) => pieces,
            Self::Literal(_) | Self::Argument(_) => &[],
        }
    }
}

impl Credential {
    pub(crate) fn pieces(&self) -> Vec<&Piece> {
        match self {
            Self::Basic { username, password } => vec![username, password],
            Self::Bearer(value)
            | Self::Header { value, .. }
            | Self::Query { value, .. }
            | Self::Cookie { value, .. } => vec![value],
        }
    }
}
