//! Tasks: the extension of MCP 2026-07-28, and as much of those of 2025-11-25 as it takes to hide them.

use toolweir_json::{Kind, Object, Value, object};

use crate::results::{TYPE, has_type};
use crate::{Message, Refusal, Version, meta_key, method, pick};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The member of a result, and the parameter of a request, that names a task.
pub const ID: &str = "taskId";
/// The parameter with which a call of 2025-11-25 asks for a task.
pub const LEGACY_PARAMETER: &str = "task";

/// What a message has to do with tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// A call whose result may be a task.
    MayStart,
    /// It names a task.
    Follows,
    /// A subscription, which may name tasks.
    Listens,
    /// A handshake, whose answer may offer the tasks of 2025-11-25.
    MayLearnOfLegacy,
    StartsLegacy,
    FollowsLegacy,
}

impl Use {
    pub fn of(message: &Message<'_>, version: Version) -> Option<Self> {
        match (&*message.method, version.has_task_extension()) {
            (method::TOOLS_CALL, true) => are_declared(message, version).then_some(Self::MayStart),
            (method::TOOLS_CALL, false) => message.param(LEGACY_PARAMETER).map(|_| Self::StartsLegacy),
            (method::INITIALIZE, false) => Some(Self::MayLearnOfLegacy),
            (method::LISTEN, _) => Some(Self::Listens),
            (other, true) => method::is_about_tasks(other).then_some(Self::Follows),
            (other, false) => method::is_about_tasks(other).then_some(Self::FollowsLegacy),
        }
    }
}

/// Whether the client declares the extension.
#[inline]
pub fn are_declared(message: &Message<'_>, version: Version) -> bool {
    let declared = message.meta.capabilities.filter(|_| version.has_task_extension());
    declared.is_some_and(|declared| declared.path(&["extensions", EXTENSION]).is_some())
}

pub fn require(message: &Message<'_>, version: Version) -> Result<(), Refusal> {
    let required = r#"{"extensions":{"io.modelcontextprotocol/tasks":{}}}"#;
    if are_declared(message, version) { Ok(()) } else { Err(Refusal::MissingCapability { required }) }
}

/// Whether a subscription names any task.
pub fn are_listened_to(message: &Message<'_>) -> Result<bool, Refusal> {
    let [wanted] = pick(message.params, ["notifications"])?;
    let [ids] = pick(wanted, ["taskIds"])?;
    let is_empty = |ids: Value<'_>| ids.is_null() || (ids.kind() == Kind::Array && ids.items().next().is_none());
    Ok(!ids.is_none_or(is_empty))
}

/// The id of the task that a result starts.
pub fn started_by(result: Value<'_>) -> Option<Value<'_>> {
    result.get(ID).filter(|_| has_type(result, "task"))
}

/// A result about a task, with another id.
pub fn with_id(result: Value<'_>, id: &str) -> String {
    object(|out| _ = out.string(ID, id).copy_except(Some(result), &[ID]))
}

/// Whether the result of `server/discover` offers the extension.
pub fn are_offered(discovered: Value<'_>) -> bool {
    discovered.path(&["capabilities", "extensions", EXTENSION]).is_some()
}

/// The result of `server/discover`, with the extension on offer.
pub fn with_offer(discovered: Value<'_>) -> String {
    let offered = discovered.get("capabilities");
    let extensions = discovered.path(&["capabilities", "extensions"]);
    object(|out| {
        out.copy_except(Some(discovered), &["capabilities"]).object("capabilities", |out| {
            out.copy_except(offered, &["extensions"]);
            out.object("extensions", |out| _ = out.copy_except(extensions, &[EXTENSION]).raw(EXTENSION, "{}"));
        });
    })
}

/// The result of `initialize` without its offer of tasks, if it has one.
pub fn without_legacy_offer(initialized: Value<'_>) -> Option<String> {
    let offered = initialized.get("capabilities").filter(|offered| offered.get("tasks").is_some())?;
    Some(object(|out| {
        out.copy_except(Some(initialized), &["capabilities"]);
        out.object("capabilities", |out| _ = out.copy_except(Some(offered), &["tasks"]));
    }))
}

/// Writes a message's `_meta` as from a client that does not declare the extension.
pub fn write_undeclared(meta: &mut Object<'_>, message: &Message<'_>) {
    let declared = message.meta.capabilities;
    let extensions = declared.and_then(|declared| declared.get("extensions"));
    meta.copy_except(message.meta.object, &[meta_key::CAPABILITIES]).object(meta_key::CAPABILITIES, |out| {
        out.copy_except(declared, &["extensions"]);
        out.object("extensions", |out| _ = out.copy_except(extensions, &[EXTENSION]));
    });
}

/// A task of the gateway's own. The times are in RFC 3339.
pub struct Description<'a> {
    pub id: &'a str,
    pub created_at: String,
    pub updated_at: String,
    pub ttl_ms: u64,
    pub poll_ms: u64,
}

pub enum Status<'a> {
    Working,
    Cancelled,
    /// With the call's result, which may be a tool error.
    Completed(Value<'a>),
}

impl Description<'_> {
    /// The result of the call that starts the task.
    pub fn started(&self) -> String {
        self.write("task", None, Status::Working)
    }

    /// The result of `tasks/get`.
    pub fn polled(&self, status: Status<'_>, message: Option<&str>) -> String {
        self.write("complete", message, status)
    }

    fn write(&self, result_type: &str, message: Option<&str>, status: Status<'_>) -> String {
        object(|out| {
            out.string(TYPE, result_type).string(ID, self.id);
            out.string("createdAt", &self.created_at).string("lastUpdatedAt", &self.updated_at);
            out.raw("ttlMs", &self.ttl_ms.to_string()).raw("pollIntervalMs", &self.poll_ms.to_string());
            if let Some(message) = message {
                out.string("statusMessage", message);
            }
            match status {
                Status::Working => out.string("status", "working"),
                Status::Cancelled => out.string("status", "cancelled"),
                Status::Completed(result) => out.string("status", "completed").raw("result", result.raw()),
            };
        })
    }
}
