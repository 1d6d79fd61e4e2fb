//! A legacy server's messages rewritten for a modern client.

use toolweir_json::{Object, Value, object, write_string};

use super::{Error, bridged_capabilities};
use crate::rpc::{self, code};
use crate::{Meta, Refusal, Version, meta_key, method};

const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
/// Names the requests that stand for a -32042 error, so that a retry can be recognised.
const URL_REQUEST_KEY: &str = "toolweir-url-";

/// The answer to `server/discover`, from the result of `initialize`.
pub fn discover(id: &str, hello: Value<'_>) -> String {
    rpc::result(id, |result| {
        result.array("supportedVersions", [Version::MODERN.as_str()], write_string);
        bridged_capabilities(result, hello.get("capabilities"), &[]);
        result.value("instructions", hello.get("instructions"));
        complete(result, method::DISCOVER, None, hello.get("serverInfo").map(Value::raw));
    })
}

pub fn result(id: &str, method: &str, result: Value<'_>, server_info: &str) -> String {
    rpc::result(id, |out| {
        let rewritten = |key: &str| {
            matches!(key, "resultType" | "ttlMs" | "cacheScope" | "_meta")
                || (key == "tools" && method == method::TOOLS_LIST)
        };
        out.copy_if(Some(result), &|key| !rewritten(key));
        if method == method::TOOLS_LIST {
            out.array(
                "tools",
                result.get("tools").into_iter().flat_map(Value::items).filter(|found| is_callable(*found)),
                tool,
            );
        }
        complete(out, method, result.get("_meta"), Some(server_info));
    })
}

/// Whether a legacy tool works without the tasks of its era.
pub fn is_callable(tool: Value<'_>) -> bool {
    !tool.path(&["execution", "taskSupport"]).is_some_and(|support| support.is_text("required"))
}

/// Appends a tool's definition.
pub fn tool(out: &mut String, tool: Value<'_>) {
    Object::write(out, |out| _ = out.copy_except(Some(tool), &["execution"]));
}

fn complete(out: &mut Object<'_>, method: &str, meta: Option<Value<'_>>, server_info: Option<&str>) {
    out.members().push_str(r#""resultType":"complete""#);
    if method::is_cacheable(method) {
        // A legacy server promises nothing, and may answer each caller differently.
        out.members().push_str(r#""ttlMs":0,"cacheScope":"private""#);
    }
    out.object("_meta", |out| {
        out.copy_except(meta, &[meta_key::SERVER_INFO]);
        if let Some(info) = server_info {
            out.raw(meta_key::SERVER_INFO, info);
        }
    });
}

/// The HTTP status and the message that stand for a server's error.
pub fn error(id: &str, method: &str, meta: &Meta<'_>, error: Error<'_>) -> Result<(u16, String), Refusal> {
    let elicitations =
        error.data().and_then(|data| data.get("elicitations")).filter(|all| all.items().next().is_some());
    Ok(match (error.code(), elicitations) {
        (code::URL_ELICITATION_REQUIRED, Some(elicitations)) if method::may_need_input(method) => {
            if meta.capabilities.and_then(|declared| declared.path(&["elicitation", "url"])).is_none() {
                return Err(Refusal::MissingCapability { required: r#"{"elicitation":{"url":{}}}"# });
            }
            let asked = elicitations.items().enumerate();
            let asked = asked.map(|(index, params)| {
                (format!("{URL_REQUEST_KEY}{index}"), input_request("elicitation/create", Some(params)))
            });
            (200, input_required(id, &asked.collect::<Vec<_>>(), None))
        }
        (code::METHOD_NOT_FOUND, _) => (404, error.rewritten(id, code::METHOD_NOT_FOUND)),
        (code::RESOURCE_NOT_FOUND, _) => (200, error.rewritten(id, code::INVALID_PARAMS)),
        (-32099..=-32020, _) => (200, error.rewritten(id, code::INTERNAL_ERROR)),
        (other, _) => (200, error.rewritten(id, other)),
    })
}

/// Whether a retry says that the user would not visit a URL. Sending the call again would only ask again.
pub fn declines_url(input_responses: Option<Value<'_>>) -> bool {
    input_responses.into_iter().flat_map(Value::members).any(|(key, answer)| {
        key.text().starts_with(URL_REQUEST_KEY) && !answer.get("action").is_some_and(|action| action.is_text("accept"))
    })
}

/// Whether the client declared what it takes to answer a server's request.
pub fn can_answer(meta: &Meta<'_>, method: &str, params: Option<Value<'_>>) -> bool {
    let declared = |path: &[&str]| meta.capabilities.and_then(|all| all.path(path)).is_some();
    let by_url = params.and_then(|params| params.get("mode")).is_some_and(|mode| mode.is_text("url"));
    match method {
        "elicitation/create" if by_url => declared(&["elicitation", "url"]),
        "elicitation/create" => {
            declared(&["elicitation", "form"]) || (declared(&["elicitation"]) && !declared(&["elicitation", "url"]))
        }
        "sampling/createMessage" => declared(&["sampling"]),
        "roots/list" => declared(&["roots"]),
        _ => false,
    }
}

/// A server's request as an entry of `inputRequests`.
pub fn input_request(method: &str, params: Option<Value<'_>>) -> String {
    object(|request| {
        request.string("method", method);
        request.object("params", |out| _ = out.copy_except(params, &["elicitationId", "task", "_meta"]));
    })
}

/// A result that asks the client for input, or with no requests just for another try.
pub fn input_required(id: &str, requests: &[(String, String)], state: Option<&str>) -> String {
    rpc::result(id, |result| {
        result.string("resultType", "input_required");
        if !requests.is_empty() {
            result.object("inputRequests", |out| requests.iter().for_each(|(key, request)| _ = out.raw(key, request)));
        }
        if let Some(state) = state {
            result.string("requestState", state);
        }
    })
}

/// How severe a log level is, from 0 for `debug`.
pub fn severity(level: Value<'_>) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| level.is_text(known))
}

/// The notification that the client may see, if any. `token` is the one that the server was given.
pub fn notification(message: Value<'_>, meta: &Meta<'_>, token: &str) -> Option<String> {
    let params = message.get("params")?;
    match &*message.get("method")?.text() {
        method::PROGRESS if params.get(meta_key::PROGRESS_TOKEN)?.raw() == token => {
            let own = meta.progress_token?;
            Some(rpc::request(None, method::PROGRESS, |out| {
                out.raw(meta_key::PROGRESS_TOKEN, own.raw()).copy_except(Some(params), &[meta_key::PROGRESS_TOKEN]);
            }))
        }
        method::LOG_MESSAGE if severity(params.get("level")?)? >= severity(meta.log_level?)? => {
            Some(message.raw().to_owned())
        }
        _ => None,
    }
}
