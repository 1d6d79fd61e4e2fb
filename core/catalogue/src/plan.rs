//! A flat recipe for turning a tool's arguments into an HTTP request, and the reply into a result.

use rkyv::{Archive, Serialize};

use crate::named::has_name;
use crate::{CheckId, Credential, Named, Piece, Source};

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In upper case.
    pub method: String,
    pub arguments: Named<Argument>,
    /// With a check, arguments that are not declared become members of the body. Without, they are refused.
    pub undeclared: Option<CheckId>,
    /// The whole path, base path included.
    pub path: Vec<PathPiece>,
    pub query: Vec<Parameter>,
    /// Names are in lower case. `accept` is one of these, with a fixed value; `content-type` is the body's.
    pub headers: Vec<Parameter>,
    pub cookies: Vec<Parameter>,
    pub body: Option<Body>,
    pub credentials: Vec<Credential>,
    /// The call goes to a third party, such as a bucket for uploads, which must learn nothing of the caller.
    pub is_for_stranger: bool,
    pub reply: ReplyPlan,
}

/// A top-level property of the tool's input schema.
#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub check: CheckId,
    pub required: bool,
    pub place: Place,
    /// JSON text that is sent when the caller leaves the argument out. A schema's `default` is the service's to apply.
    pub default: Option<String>,
}

has_name!(Argument, ArchivedArgument; expected if |argument| argument.required || argument.default.is_some());

#[derive(Archive, Serialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// It goes wherever a [`Source`] or [`Piece`] refers to it.
    #[default]
    Referenced,
    /// It is a member of a [`Content::Members`] body under its own name, and is copied there as written.
    Member,
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum PathPiece {
    /// Sent as it is, so already percent-encoded. The last one may end in a query such as `?action=list`.
    Literal(String),
    Parameter(Parameter),
}

/// A value in the path, the query, a header or a cookie.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The name that the service knows, not percent-encoded. Empty for a value that is the whole query.
    pub name: String,
    pub source: Source,
    pub encoding: Encoding,
}

/// OpenAPI's `style`, `explode` and `allowReserved`.
#[derive(Archive, Serialize, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub style: Style,
    pub explode: bool,
    /// Leaves reserved characters alone in a query or form, except those that would end the value. In a path, leaves
    /// only `/` alone.
    pub allow_reserved: bool,
}

impl Encoding {
    /// The default in paths and headers.
    pub const SIMPLE: Self = Self { style: Style::Simple, explode: false, allow_reserved: false };
    /// The default in queries, cookies and forms.
    pub const FORM: Self = Self { style: Style::Form, explode: true, allow_reserved: false };
}

#[derive(Archive, Serialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Simple,
    Label,
    Matrix,
    /// Also OpenAPI 3.2's `cookie`, and Swagger 2's `csv` and `multi`.
    Form,
    SpaceDelimited,
    PipeDelimited,
    /// Swagger 2's `tsv`.
    TabDelimited,
    DeepObject,
    /// The value's JSON text: a parameter with `content: application/json`.
    Json,
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Body {
    /// The `content-type` header, less a multipart boundary.
    pub content_type: String,
    /// A required body with no members is sent empty (`{}`); an optional one is not sent.
    pub required: bool,
    pub content: Content,
    /// What the assembled value must pass beyond its arguments' own checks, such as a `oneOf` at its root.
    pub check: Option<CheckId>,
    pub format: Format,
}

/// The JSON value that a body is made from.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// An object of the [`Place::Member`] and undeclared arguments, and of these renamed, fixed or templated members.
    Members(Vec<Member>),
    Whole(Source),
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub source: Source,
}

/// How that value is written.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    /// `application/x-www-form-urlencoded`. A member that is not listed has [`Encoding::FORM`] or, if an object, is JSON.
    Form(Vec<Field>),
    /// A member that is not listed is text or, if an object, JSON; an array is one part for each item.
    Multipart(Vec<Field>),
    /// A string as it is; any other value as JSON.
    Text,
    /// The bytes that a base64 string stands for.
    Binary,
    /// JSON Lines or NDJSON: one line for each item of an array. A string is sent as it is.
    JsonLines,
}

/// How one member of a form or multipart body is written.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name that the service knows.
    pub name: String,
    /// In a multipart body, an array that is not exploded is joined into one part.
    pub encoding: Encoding,
    /// A part's `content-type`. With a JSON type, the whole value is one part of JSON text.
    pub content_type: Option<String>,
    /// Whether the value, or each of its items, is a file in base64.
    pub file: bool,
}

#[derive(Archive, Serialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct ReplyPlan {
    /// A JMESPath expression that trims a successful JSON reply.
    pub select: Option<String>,
    /// The `outputSchema`, which a successful reply must pass after `select`.
    pub output: Option<CheckId>,
    /// Text before and after a successful reply's text.
    pub prepend: String,
    pub append: String,
    /// The environment variables that the request holds, and so a reply may repeat. Those of Basic are not listed.
    pub secrets: Vec<String>,
    /// The declared headers to show after the data, in lower case.
    pub headers: Vec<String>,
}

impl Plan {
    /// The environment variables that a call reads, with repeats.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let in_path = self.path.iter().filter_map(|piece| match piece {
            PathPiece::Literal(_) => None,
            PathPiece::Parameter(parameter) => Some(parameter),
        });
        let parameters = in_path.chain(&self.query).chain(&self.headers).chain(&self.cookies);
        let in_body = self.body.iter().flat_map(|body| match &body.content {
            Content::Members(members) => members.iter().map(|member| &member.source).collect(),
            Content::Whole(source) => vec![source],
        });
        let pieces = parameters.map(|parameter| &parameter.source).chain(in_body).flat_map(Source::pieces);
        pieces.chain(self.credentials.iter().flat_map(Credential::pieces)).filter_map(|piece| match piece {
            Piece::Secret(name) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl ArchivedPlan {
    /// Whether the caller must hold the backend's OAuth token before it maps a call.
    pub fn needs_oauth_token(&self) -> bool {
        use crate::{ArchivedCredential::Bearer, ArchivedPiece::OAuthToken};
        self.credentials.iter().any(|credential| matches!(credential, Bearer(OAuthToken)))
    }
}
