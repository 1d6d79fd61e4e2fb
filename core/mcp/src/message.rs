//! The parts of a JSON-RPC message that the gateway reads.
//!
//! Our choice: a key that differs only in case from one that we read is refused. Some parsers
//! ignore case, so the gateway could approve one tool while the server runs another.

use std::borrow::Cow;

use toolweir_json::{Kind, Value, scan_reply};

use crate::{Refusal, method};

/// The keys of `_meta` that the protocol reserves.
pub mod meta_key {
    pub const PREFIX: &str = "io.modelcontextprotocol/";
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const PROGRESS_TOKEN: &str = "progressToken";
}

/// More than any client sends, and few enough to run one by one.
const MAX_BATCH: usize = 100;

/// What a POST holds.
#[derive(Debug)]
pub enum Post<'a> {
    One(Message<'a>),
    Batch(Vec<Message<'a>>),
}

#[derive(Debug, Clone)]
pub struct Message<'a> {
    pub root: Value<'a>,
    pub id: Option<Value<'a>>,
    /// Empty for a response.
    pub method: Cow<'a, str>,
    pub params: Option<Value<'a>>,
    /// The tool, prompt, resource or task that the method names.
    pub name: Option<Cow<'a, str>>,
    pub arguments: Option<Value<'a>>,
    pub meta: Meta<'a>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Meta<'a> {
    pub object: Option<Value<'a>>,
    pub version: Option<Value<'a>>,
    pub capabilities: Option<Value<'a>>,
    pub client_info: Option<Value<'a>>,
    pub log_level: Option<Value<'a>>,
    pub progress_token: Option<Value<'a>>,
    /// Whether there are members besides these, as there seldom are.
    has_others: bool,
}

impl<'a> Post<'a> {
    #[inline(always)]
    pub fn read(root: Value<'a>) -> Result<Self, Refusal> {
        if root.kind() != Kind::Array {
            return Message::read(root).map(Self::One);
        }
        match root.items().count() {
            1..=MAX_BATCH => root.items().map(Message::read).collect::<Result<_, _>>().map(Self::Batch),
            _ => Err(Refusal::Invalid("a batch must hold 1 to 100 messages")),
        }
    }
}

impl<'a> Message<'a> {
    pub fn read(root: Value<'a>) -> Result<Self, Refusal> {
        let [jsonrpc, id, method, params, result, error] =
            pick(Some(root), ["jsonrpc", "id", "method", "params", "result", "error"])?;
        require(
            jsonrpc.is_some_and(|version| version.is_text("2.0")),
            r#"a message must be an object with "jsonrpc": "2.0""#,
        )?;
        require(id.is_none_or(is_id), "an id must be a string or an integer")?;
        let roles = [method, result, error].iter().flatten().count();
        require(roles == 1, "a message must have exactly one of method, result and error")?;
        let method = method.map_or(Some("".into()), |method| method.as_str().filter(|name| !name.is_empty()));
        let method = method.ok_or(Refusal::Invalid("method must be a string that is not empty"))?;
        require(params.is_none_or(|params| params.is_object() || params.is_null()), "params must be an object")?;

        let name_key = method::name_parameter(&method);
        let [meta, arguments, name] = pick(params, ["_meta", "arguments", name_key.unwrap_or_default()])?;
        let name = name.filter(|_| name_key.is_some()).and_then(Value::as_str);
        Ok(Self { root, id, method, params, name, arguments, meta: Meta::read(meta)? })
    }

    /// Whether an answer is owed.
    pub fn is_request(&self) -> bool {
        self.id.is_some() && !self.is_response()
    }

    pub fn is_response(&self) -> bool {
        self.method.is_empty()
    }

    /// The id as JSON: `null` for a notification.
    pub fn raw_id(&self) -> &'a str {
        self.id.map_or("null", Value::raw)
    }

    /// A parameter that is there and not null.
    pub fn param(&self, key: &str) -> Option<Value<'a>> {
        self.params?.get(key).filter(|value| !value.is_null())
    }

    /// The tool that this message calls, if it is a `tools/call` with a name.
    pub fn tool(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.method == method::TOOLS_CALL)
    }

    /// The tool that a `tools/call` names, once the call is seen to be well-formed.
    #[inline]
    pub fn called_tool(&self) -> Result<&str, Refusal> {
        if !self.arguments.is_none_or(|arguments| arguments.is_object() || arguments.is_null()) {
            return Err(Refusal::InvalidParams("arguments must be an object".into()));
        }
        self.name.as_deref().ok_or_else(|| Refusal::InvalidParams("tools/call needs a name that is a string".into()))
    }

    pub fn unknown_method(&self) -> Refusal {
        Refusal::UnknownMethod(self.method.to_string())
    }
}

impl<'a> Meta<'a> {
    fn read(object: Option<Value<'a>>) -> Result<Self, Refusal> {
        use meta_key::*;
        let (keys, mut found) = ([VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL, PROGRESS_TOKEN], [None; 5]);
        let has_others = object.map_or(Ok(false), |object| pick_into(object, &keys, &mut found))?;
        let [version, capabilities, client_info, log_level, progress_token] = found;
        Ok(Self { object, version, capabilities, client_info, log_level, progress_token, has_others })
    }

    /// A member that has no field here.
    #[inline]
    pub fn other(&self, key: &str) -> Option<Value<'a>> {
        self.object.filter(|_| self.has_others)?.get(key)
    }
}

/// The id to put on the refusal of a body, if there is exactly one and it is valid.
#[cold]
pub fn readable_id(body: &[u8]) -> Option<String> {
    let document = scan_reply(body, 1).ok()?;
    let mut ids = document.root().members().filter(|(key, _)| key.is_text("id"));
    let (_, id) = ids.next()?;
    (ids.next().is_none() && is_id(id)).then(|| id.raw().to_owned())
}

fn is_id(id: Value<'_>) -> bool {
    let whole = || id.as_i64().is_some() || id.as_decimal().is_some_and(|number| number.is_integer());
    id.kind() == Kind::String || whole()
}

fn require(holds: bool, rule: &'static str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Invalid(rule)) }
}

/// The members with these keys, in one pass that also refuses their twins in another case.
#[inline]
pub fn pick<'a, const N: usize>(object: Option<Value<'a>>, keys: [&str; N]) -> Result<[Option<Value<'a>>; N], Refusal> {
    let mut found = [None; N];
    object.map_or(Ok(false), |object| pick_into(object, &keys, &mut found))?;
    Ok(found)
}

/// Returns whether there are other members.
fn pick_into<'a>(object: Value<'a>, keys: &[&str], found: &mut [Option<Value<'a>>]) -> Result<bool, Refusal> {
    let mut others = 0;
    // One bit for each letter that a key or its twin can start with, which rules most members out.
    let letter = |byte: &u8| if byte.is_ascii() { 1u32 << (byte & 31) } else { u32::MAX };
    let letters = keys.iter().filter_map(|key| key.as_bytes().first()).fold(0, |letters, byte| letters | letter(byte));
    for (key, value) in object.members() {
        others += 1;
        let plain = key.as_plain_bytes();
        if plain.and_then(<[u8]>::first).is_some_and(|first| letter(first) & letters == 0) {
            continue;
        }
        let is_key = |wanted: &str| plain.map_or_else(|| key.is_text(wanted), |plain| plain == wanted.as_bytes());
        match keys.iter().zip(&mut *found).find(|(wanted, _)| is_key(wanted)) {
            Some((_, slot)) => (*slot, others) = (Some(value), others - 1),
            None => refuse_twin(&key.text(), keys)?,
        }
    }
    Ok(others > 0)
}

fn refuse_twin(key: &str, keys: &[&str]) -> Result<(), Refusal> {
    match keys.iter().find(|wanted| same_but_for_case(key, wanted)) {
        Some(meant) => Err(Refusal::CaseTwin { found: key.to_owned(), meant: (*meant).to_owned() }),
        None => Ok(()),
    }
}

/// Go's decoder also folds the Kelvin sign and the long s into ASCII.
#[inline]
pub fn same_but_for_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    let fold = |character: char| match character {
        '\u{212a}' => 'k',
        '\u{17f}' => 's',
        other => other.to_ascii_lowercase(),
    };
    a.chars().map(fold).eq(b.chars().map(fold))
}
