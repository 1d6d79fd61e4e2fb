//! Turns a Higress REST-to-MCP config into an OpenAPI document and a toolweir config.
//!
//! A tool comes over only if it then makes the request that its templates describe. Any other is named, with why.

mod higress;
mod template;
mod tool;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::{MessageFormatter, UserMessageFormatter};
use toolweir_openapi::{Diagnostic, Location, Options, Position, Shaping};

use crate::higress::{Config, Server, Tool};
use crate::tool::Converted;

/// The name by which [`Import::config`] refers to [`Import::document`].
pub const DOCUMENT_FILE: &str = "openapi.yaml";

#[derive(Debug, Default)]
pub struct Import {
    /// An OpenAPI document, in YAML.
    pub document: String,
    /// A toolweir config, in YAML.
    pub config: String,
    /// The names of the tools that came over.
    pub imported: Vec<String>,
    /// The name of each other tool, and the reason.
    pub skipped: Vec<(String, String)>,
    /// The environment variables that the config reads, each with what it should hold.
    pub variables: BTreeMap<String, String>,
    /// What the user should know or do.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
struct Document<'a> {
    openapi: &'a str,
    info: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    servers: Option<Value>,
    paths: IndexMap<String, Value>,
}

#[derive(Serialize)]
struct Project<'a> {
    backends: Value,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    tools: IndexMap<&'a str, &'a Shaping>,
}

/// `url` is the service of the tools whose own URL is only a path. `file` is what errors call the bytes.
pub fn from_higress(file: &Location, bytes: &[u8], url: Option<&str>) -> Result<Import, Diagnostic> {
    let config = parse(file, bytes)?;
    let tools =
        config.tools.as_ref().filter(|_| config.server.kind.as_deref() != Some("mcp-proxy")).ok_or_else(|| {
            Diagnostic::in_file(
                file,
                "this is not a REST-to-MCP config with `tools`; an MCP server needs only an `mcp` backend",
            )
        })?;
    let mut import = Import::default();
    let (mut converted, mut hidden) = (IndexMap::new(), Vec::new());
    for tool in tools {
        match import.carry_over(&config.server, tool, &converted) {
            Ok((name, one)) => {
                if config.allow_tools.as_ref().is_some_and(|allowed| !allowed.contains(&tool.name)) {
                    hidden.push(name.clone());
                }
                converted.insert(name, one);
            }
            Err(reason) => import.skipped.push((tool.name.clone(), reason)),
        }
    }
    let has_relative = converted.values().any(|one| one.origin.is_none());
    if has_relative && url.is_none() {
        import.notes.push("some tools' URLs are only paths; give --url, or set `url` on the backend".into());
    }
    let main_origin = if has_relative { url } else { converted.values().find_map(|one| one.origin.as_deref()) };
    let title = config.server.name.as_deref().unwrap_or("api");
    let mut backend = json!({ "openapi": DOCUMENT_FILE });
    if !hidden.is_empty() {
        backend["exclude"] = json!({ "names": hidden });
    }
    let name = Some(template::words(title).join("-")).filter(|name| (1..=32).contains(&name.len()));
    let shaped = converted.iter().filter(|(name, one)| one.shaping != Shaping::default() && !hidden.contains(name));
    let project = Project {
        backends: json!({ name.unwrap_or("api".into()): backend }),
        tools: shaped.map(|(name, one)| (name.as_str(), &one.shaping)).collect(),
    };
    let unwritable = |error| Diagnostic::in_file(file, error);
    import.config = serde_saphyr::to_string(&project).map_err(unwritable)?;
    import.document = serde_saphyr::to_string(&document(title, main_origin, converted.values())).map_err(unwritable)?;
    import.imported = converted.into_keys().collect();
    Ok(import)
}

fn parse(file: &Location, bytes: &[u8]) -> Result<Config, Diagnostic> {
    let options = serde_saphyr::options! { strict_booleans: true, coerce_quoted_scalars: true, with_snippet: false };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(|error| {
        let position = error.location().map(|at| Position { line: at.line() as usize, column: at.column() as usize });
        let unplaced = Diagnostic::in_file(file, UserMessageFormatter.format_message(error.original_error()));
        Diagnostic { position, ..unplaced }.noting_odd_space(&String::from_utf8_lossy(bytes))
    })
}

impl Import {
    fn carry_over(
        &mut self,
        server: &Server,
        tool: &Tool,
        others: &IndexMap<String, Converted>,
    ) -> Result<(String, Converted), String> {
        let mut converted = tool::convert(server, tool)?;
        let name = compiled_name(&converted, tool)?;
        if others.contains_key(&name) {
            return Err(format!("another tool is named `{name}`"));
        }
        let clash =
            |(variable, holds): &(&String, &String)| self.variables.get(*variable).is_some_and(|own| own != *holds);
        if let Some((variable, holds)) = converted.variables.iter().find(clash) {
            return Err(format!("{holds} would share the variable {variable} with another value"));
        }
        self.variables.append(&mut converted.variables);
        converted.operation["operationId"] = name.as_str().into();
        if name != tool.name {
            self.notes.push(format!("`{}` is now named `{name}`", tool.name));
        }
        if tool.legacy_only {
            self.notes.push(format!("`{name}` was `legacyOnly`, and is now listed for every client"));
        }
        Ok((name, converted))
    }
}

/// Compiles the tool alone, so that what the compiler would refuse or change costs no other tool.
fn compiled_name(converted: &Converted, tool: &Tool) -> Result<String, String> {
    let text = json!(document("", None, [converted].into_iter())).to_string();
    let options = Options { tools: vec![("*".into(), converted.shaping.clone())], ..Options::default() };
    let sources = BTreeMap::from([(DOCUMENT_FILE.to_owned(), text)]);
    let service = toolweir_openapi::compile(&Location::File(DOCUMENT_FILE.into()), &options, &sources);
    let compiled = service.map_err(|error| error.cause)?.tools.pop().ok_or("its method is not one of HTTP's")?;
    if converted.origin.is_some() && compiled.origin.is_none() {
        return Err("its URL has no http or https host that a proxy can reach".into());
    }
    let arguments = compiled.plan.arguments.entries();
    match tool.args.iter().find(|argument| arguments.iter().all(|kept| kept.name != argument.name)) {
        Some(lost) => Err(format!("the argument `{}` is repeated, or sets what a caller may not", lost.name)),
        None => Ok(compiled.name),
    }
}

fn document<'c>(title: &str, origin: Option<&str>, tools: impl Iterator<Item = &'c Converted>) -> Document<'static> {
    let servers = |origin: &str| json!([{ "url": origin }]);
    let mut paths = IndexMap::<String, Value>::new();
    for (index, tool) in tools.enumerate() {
        let mut operation = tool.operation.clone();
        if let Some(own) = tool.origin.as_deref().filter(|own| Some(*own) != origin) {
            operation["servers"] = servers(own);
        }
        // A path has one operation for each method. A fragment, which is never sent, makes room for another.
        let is_taken = paths.get(&tool.path).is_some_and(|item| item.get(&tool.method).is_some());
        let path = if is_taken { format!("{}#{index}", tool.path) } else { tool.path.clone() };
        paths.entry(path).or_default()[&tool.method] = operation;
    }
    Document { openapi: "3.1.0", info: json!({ "title": title, "version": "1" }), servers: origin.map(servers), paths }
}
