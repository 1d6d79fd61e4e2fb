//! Shows the proxy's access log to someone who is watching it.

use serde_json::{Map, Value};

use crate::output::STDOUT;
use crate::wording::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One short line for each request
    Text,
    /// The lines as the proxy writes them
    Json,
}

impl Format {
    pub fn show(self, line: &str) {
        let readable = (self == Self::Text).then(|| readable(line)).flatten();
        STDOUT.print(readable.as_deref().unwrap_or(line));
    }
}

fn readable(line: &str) -> Option<String> {
    let mut line: Map<String, Value> = serde_json::from_str(line).ok()?;
    let mut take = |key| line.remove(key).as_ref().map(word).unwrap_or_default();
    let (time, status, outcome, duration) = (take("time"), take("status"), take("outcome"), take("duration_ms"));
    let what = [take("method"), take("tool")].join(" ");
    let mut text = format!("{} {status} {outcome:15} {duration:>4} ms  {}", time.get(11..23)?, what.trim());
    let request_id = line.remove("request_id").map(|id| ("request_id".to_owned(), id));
    for (key, value) in line.into_iter().chain(request_id) {
        if !matches!(&*key, "era" | "issuer") && !matches!(value.as_str(), Some("" | "-")) {
            text.extend([" ", &key, "=", &word(&value)]);
        }
    }
    Some(text)
}

/// Clients choose some of these, so none may pass for two, or move a terminal's cursor.
fn word(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c)) => text.to_owned(),
        Some(text) => format!("{text:?}"),
        None => printable(&value.to_string()),
    }
}
