//! From a tool's arguments to an HTTP request.

mod arguments;
mod body;
mod head;
mod multipart;
mod source;
mod style;

use std::borrow::Cow;

use toolweir_catalogue::{ArchivedTool, Catalogue};
use toolweir_json::Value;

use self::arguments::Arguments;
use self::source::Call;
use crate::Inputs;

/// What to send to the service. The sender adds `content-length` and the authority.
#[derive(Debug, PartialEq, Eq)]
pub struct RestRequest<'a> {
    pub method: &'a str,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(&'a str, Cow<'a, str>)>,
    pub body: Vec<u8>,
}

/// Why no request was made. The text is for the caller, as a tool error, and holds no secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The caller can correct this and call again.
    #[error("{0}")]
    Arguments(String),
    /// Only whoever runs the gateway can correct this.
    #[error("The gateway cannot call this service: {0}.")]
    Setup(String),
}

/// Checks the arguments of a call and builds its request. They must come from [`toolweir_json::scan`].
pub fn request<'a>(
    catalogue: Catalogue<'a>,
    tool: &'a ArchivedTool,
    arguments: Option<Value<'_>>,
    inputs: &dyn Inputs,
) -> Result<RestRequest<'a>, RequestError> {
    let plan = &tool.plan;
    let checks = catalogue.checks(tool);
    let Arguments { referenced, members } = Arguments::check(plan, checks, arguments)?;
    let call = Call { catalogue, plan, checks, referenced: &referenced, inputs };
    let path = head::target(&call)?;
    let mut headers = head::headers(plan, &call)?;
    let mut body = Vec::new();
    if let Some(plan) = plan.body.as_ref()
        && let Some(encoded) = body::encode(plan, &call, members)?
    {
        headers.push(("content-type", encoded.content_type));
        body = encoded.bytes;
    }
    Ok(RestRequest { method: &plan.method, path, headers, body })
}

#[cold]
fn invalid(argument: &str, problem: &str) -> RequestError {
    RequestError::Arguments(format!("Invalid argument '{}': {problem}.", crate::check::excerpt(argument)))
}

/// A claim is often what confines a request to the caller's own data, so the request must not go without it.
#[cold]
fn empty_claim(parameter: &str) -> RequestError {
    RequestError::Setup(format!("the caller's claim for '{parameter}' is empty"))
}
