//! The tools that search adds to an endpoint: their definitions, and reading their arguments.

use std::borrow::Cow;

use toolweir_json::Value;

pub const SEARCH: &str = "search_tools";
pub const CALL: &str = "call_tool";
pub const CALL_READ: &str = "call_read_tool";
const ALL: [(&str, &str); 3] =
    [(SEARCH, SEARCH_DEFINITION), (CALL, CALL_DEFINITION), (CALL_READ, CALL_READ_DEFINITION)];

pub const DEFAULT_LIMIT: usize = 15;
const MAX_LIMIT: usize = 100;
const MAX_QUERY_BYTES: usize = 16 * 1024;

const SEARCH_DEFINITION: &str = concat!(
    r#"{"name":"search_tools","title":"Search tools","description":"Finds this server's tools for a task, and "#,
    r#"returns their full definitions, best first. Search before you conclude that something cannot be done, "#,
    r#"and try other words if nothing fits.","inputSchema":{"type":"object","properties":{"#,
    r#""query":{"type":"string","description":"What you want to do, in the language of the tools' descriptions, "#,
    r#"with one sentence per step. A tool name, a parameter name or a resource id works too."},"#,
    r#""limit":{"type":"integer","minimum":1,"maximum":100,"default":15,"description":"The most tools to return."}"#,
    r#"},"required":["query"],"additionalProperties":false},"#,
    r#""annotations":{"readOnlyHint":true,"openWorldHint":false}}"#,
);

macro_rules! call_schema {
    () => {
        concat!(
            r#""inputSchema":{"type":"object","properties":{"#,
            r#""name":{"type":"string","description":"The tool's name, exactly as search_tools gave it."},"#,
            r#""arguments":{"type":"object","additionalProperties":true,"#,
            r#""description":"Arguments that fit the tool's inputSchema."}"#,
            r#"},"required":["name"],"additionalProperties":false}"#,
        )
    };
}

const CALL_DEFINITION: &str = concat!(
    r#"{"name":"call_tool","title":"Call a tool","description":"Calls a tool that search_tools found. "#,
    r#"If the tool's annotations have readOnlyHint true, use call_read_tool instead.","#,
    call_schema!(),
    r#","annotations":{"readOnlyHint":false,"destructiveHint":true}}"#,
);

const CALL_READ_DEFINITION: &str = concat!(
    r#"{"name":"call_read_tool","title":"Call a read-only tool","description":"Calls a tool that search_tools "#,
    r#"found, if its annotations have readOnlyHint true. It refuses every other tool.","#,
    call_schema!(),
    r#","annotations":{"readOnlyHint":true}}"#,
);

/// The names and definitions that search adds. Only an endpoint that `hides` its tools needs a way to call them.
pub fn added(hides: bool) -> &'static [(&'static str, &'static str)] {
    if hides { &ALL } else { &[(SEARCH, SEARCH_DEFINITION)] }
}

/// Each is a tool error, worded so that a model can correct its call.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadArguments {
    #[error("the query is empty or not a string; say in a few words what the tool should do")]
    NoQuery,
    #[error("the query is longer than {MAX_QUERY_BYTES} bytes; say in a few words what the tool should do")]
    LongQuery,
    #[error("the limit must be a whole number from 1 to {MAX_LIMIT}")]
    Limit,
    #[error("{SEARCH} takes only `query` and `limit`")]
    StrayInSearch,
    #[error("`name` must be the name of a tool that {SEARCH} found")]
    NoName,
    #[error("`arguments` must be an object")]
    Arguments,
    #[error("give only `name` and `arguments`; the tool's own arguments go inside `arguments`")]
    StrayInCall,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Search<'a> {
    pub query: Cow<'a, str>,
    pub limit: usize,
}

impl<'a> Search<'a> {
    pub fn new(query: Cow<'a, str>, limit: usize) -> Result<Self, BadArguments> {
        if query.len() > MAX_QUERY_BYTES {
            Err(BadArguments::LongQuery)
        } else if query.trim().is_empty() {
            Err(BadArguments::NoQuery)
        } else if !(1..=MAX_LIMIT).contains(&limit) {
            Err(BadArguments::Limit)
        } else {
            Ok(Self { query, limit })
        }
    }

    pub fn read(arguments: Option<Value<'a>>) -> Result<Self, BadArguments> {
        let [query, limit] = only(arguments, ["query", "limit"]).ok_or(BadArguments::StrayInSearch)?;
        // JSON Schema takes `15.0` for an integer.
        let whole = |limit: Value<'_>| limit.raw().strip_suffix(".0").unwrap_or(limit.raw()).parse().unwrap_or(0);
        Self::new(query.and_then(Value::as_str).unwrap_or_default(), limit.map_or(DEFAULT_LIMIT, whole))
    }
}

#[derive(Debug)]
pub struct Call<'a> {
    pub name: Cow<'a, str>,
    pub arguments: Option<Value<'a>>,
}

impl<'a> Call<'a> {
    pub fn read(arguments: Option<Value<'a>>) -> Result<Self, BadArguments> {
        let [name, arguments] = only(arguments, ["name", "arguments"]).ok_or(BadArguments::StrayInCall)?;
        let name = name.and_then(Value::as_str).filter(|name| ALL.iter().all(|(own, _)| own != name));
        if !arguments.is_none_or(Value::is_object) {
            return Err(BadArguments::Arguments);
        }
        Ok(Self { name: name.ok_or(BadArguments::NoName)?, arguments })
    }
}

/// The members with these keys, if there are no others. A null counts as absent.
fn only<'a>(object: Option<Value<'a>>, keys: [&str; 2]) -> Option<[Option<Value<'a>>; 2]> {
    let mut members = object.into_iter().flat_map(Value::members);
    let known = members.all(|(key, _)| keys.iter().any(|known| key.is_text(known)));
    known.then(|| keys.map(|key| object?.get(key).filter(|value| !value.is_null())))
}
