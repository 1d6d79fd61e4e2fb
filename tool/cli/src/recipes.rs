//! What to give each editor so that it uses a running gateway.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};
use toolweir_compiler::topology::Topology;

/// A command for Claude Code, and the files of Cursor and VS Code, with an entry for each endpoint.
pub fn for_editors(topology: &Topology, address: SocketAddr) -> String {
    let named = |path: &str| {
        let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !["", "mcp"].contains(word));
        let words = words.filter(|_| !topology.further_paths.is_empty());
        // A leading dash would make the name an option.
        let name = [topology.name.trim_start_matches('-')].into_iter().chain(words).collect::<Vec<_>>().join("-");
        (name, format!("http://{address}{path}"))
    };
    let endpoints: Vec<_> = topology.paths().map(named).collect();
    let entries = |entry: fn(&str) -> Value| -> Map<_, _> {
        endpoints.iter().map(|(name, url)| (name.clone(), entry(url))).collect()
    };
    let commands = endpoints.iter().map(|(name, url)| format!("claude mcp add --transport http {name} '{url}'"));
    format!(
        "Claude Code:\n  {}\nCursor, in .cursor/mcp.json:\n  {}\nVS Code, in .vscode/mcp.json:\n  {}",
        commands.collect::<Vec<_>>().join("\n  "),
        json!({ "mcpServers": entries(|url| json!({ "url": url })) }),
        json!({ "servers": entries(|url| json!({ "type": "http", "url": url })) }),
    )
}
