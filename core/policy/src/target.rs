//! What each method needs permission for. It is read from the body, never from a header.

use std::borrow::Cow;

use toolweir_json::Value;
use toolweir_mcp::{Message, Refusal, method, pick};

use crate::Kind;

/// Permission to call a tool, get a prompt or read a resource.
#[derive(Debug)]
pub struct Need<'a> {
    pub kind: Kind,
    pub name: Cow<'a, str>,
    pub arguments: Option<Value<'a>>,
}

/// A method that the protocol does not define could do anything, so it is refused.
pub fn needs<'a>(message: &Message<'a>) -> Result<Vec<Need<'a>>, Refusal> {
    let unnamed = || Refusal::InvalidParams("the request does not say, as a string, what it is about".into());
    let need = |kind, name: Option<Cow<'a, str>>, arguments| {
        name.map(|name| Need { kind, name, arguments }).ok_or_else(unnamed)
    };
    let resource = |uri: Option<Value<'a>>| need(Kind::Resource, uri.and_then(Value::as_str), None);
    Ok(match &*message.method {
        method::TOOLS_CALL => vec![need(Kind::Tool, message.name.clone(), message.arguments)?],
        method::PROMPTS_GET => vec![need(Kind::Prompt, message.name.clone(), message.arguments)?],
        method::RESOURCES_READ | "resources/subscribe" | "resources/unsubscribe" => {
            let [uri] = pick(message.params, ["uri"])?;
            vec![resource(uri)?]
        }
        "completion/complete" => {
            let [reference, context] = pick(message.params, ["ref", "context"])?;
            let [kind, name, uri] = pick(reference, ["type", "name", "uri"])?;
            let [arguments] = pick(context, ["arguments"])?;
            match kind.and_then(Value::as_str).as_deref() {
                Some("ref/prompt") => vec![need(Kind::Prompt, name.and_then(Value::as_str), arguments)?],
                Some("ref/resource") => vec![resource(uri)?],
                _ => return Err(unnamed()),
            }
        }
        "subscriptions/listen" => {
            let [wanted] = pick(message.params, ["notifications"])?;
            let [uris] = pick(wanted, ["resourceSubscriptions"])?;
            let uris = uris.filter(|uris| !uris.is_null()).into_iter().flat_map(crate::caller::one_or_many);
            uris.map(|uri| resource(Some(uri))).collect::<Result<_, _>>()?
        }
        other if message.is_response() || method::known(other).is_some() => Vec::new(),
        _ => return Err(message.unknown_method()),
    })
}
