//! What the protocol says about each method.

pub const INITIALIZE: &str = "initialize";
pub const DISCOVER: &str = "server/discover";
pub const PING: &str = "ping";
pub const TOOLS_LIST: &str = "tools/list";
pub const TOOLS_CALL: &str = "tools/call";
pub const PROMPTS_GET: &str = "prompts/get";
pub const RESOURCES_READ: &str = "resources/read";
pub const COMPLETE: &str = "completion/complete";
pub const LISTEN: &str = "subscriptions/listen";
pub const TASKS_GET: &str = "tasks/get";
pub const TASKS_UPDATE: &str = "tasks/update";
pub const TASKS_CANCEL: &str = "tasks/cancel";
pub const SET_LEVEL: &str = "logging/setLevel";
pub const INITIALIZED: &str = "notifications/initialized";
pub const CANCELLED: &str = "notifications/cancelled";
pub const PROGRESS: &str = "notifications/progress";
pub const LOG_MESSAGE: &str = "notifications/message";

const KNOWN: &[&str] = &[
    TOOLS_CALL,
    TOOLS_LIST,
    INITIALIZE,
    DISCOVER,
    PING,
    PROMPTS_GET,
    RESOURCES_READ,
    SET_LEVEL,
    INITIALIZED,
    CANCELLED,
    PROGRESS,
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/subscribe",
    "resources/unsubscribe",
    COMPLETE,
    LISTEN,
    TASKS_GET,
    TASKS_UPDATE,
    TASKS_CANCEL,
    "notifications/roots/list_changed",
];

/// The method, if the protocol defines it. Clients choose all others, so those must not name a metric.
pub fn known(method: &str) -> Option<&'static str> {
    KNOWN.iter().copied().find(|known| *known == method)
}

/// The parameter that `Mcp-Name` mirrors.
pub fn name_parameter(method: &str) -> Option<&'static str> {
    match method {
        TOOLS_CALL | PROMPTS_GET => Some("name"),
        RESOURCES_READ => Some("uri"),
        TASKS_GET | TASKS_UPDATE | TASKS_CANCEL => Some("taskId"),
        _ => None,
    }
}

/// Whether a modern result must say how it may be cached.
pub fn is_cacheable(method: &str) -> bool {
    matches!(
        method,
        DISCOVER | TOOLS_LIST | RESOURCES_READ | "prompts/list" | "resources/list" | "resources/templates/list"
    )
}

/// Whether the result may be `input_required`.
pub fn may_need_input(method: &str) -> bool {
    matches!(method, TOOLS_CALL | PROMPTS_GET | RESOURCES_READ)
}

/// Whether the method needs state or a stream that the other era has no place for.
pub fn is_bound_to_its_era(method: &str) -> bool {
    matches!(method, INITIALIZE | DISCOVER | PING | SET_LEVEL)
        || matches!(method, "resources/subscribe" | "resources/unsubscribe" | LISTEN)
        || is_about_tasks(method)
}

/// In any version.
pub fn is_about_tasks(method: &str) -> bool {
    method.starts_with("tasks/")
}

/// Whether a client sends it first, to learn what the server is.
pub fn is_handshake(method: &str) -> bool {
    matches!(method, INITIALIZE | DISCOVER)
}
