//! One compiled document: its tools, the ways to find them, and the filter that serves them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolweir_catalogue::Draft;
use toolweir_openapi::{Diagnostic, Location, Options, Service, Sources, TOKENS_WORTH_A_SEARCH, compile, tokens};
use toolweir_pipeline::Rest;
use toolweir_search::{Indexer, Segment, ToolText, rank};
use toolweir_settings::{Backend, Settings};

use crate::proxy::Proxy;

/// Stands in where the document names no server.
const DEFAULT_ORIGIN: &str = "http://localhost:3000";
const MAX_WARNINGS_SHOWN: usize = 100;
/// Characters shown on either side of a warning's place.
const EXCERPT_REACH: usize = 60;
/// Response schemas take a second, slower compilation, and serve only to make up replies.
const MAX_BYTES_FOR_REPLIES: usize = 1 << 20;

pub struct Document {
    tools: Vec<Tool>,
    index: Segment<'static>,
    catalogue: &'static [u8],
}

#[derive(Serialize)]
pub struct Tool {
    pub name: String,
    method: String,
    path: String,
    tokens: usize,
    #[serde(skip)]
    tags: Vec<String>,
    #[serde(skip)]
    pub origin: String,
    #[serde(skip)]
    pub definition: String,
    #[serde(skip)]
    pub reply_schema: Option<Value>,
}

/// An empty field leaves no tool out.
#[derive(Deserialize)]
pub struct Query {
    words: String,
    method: String,
    tag: String,
    limit: usize,
}

/// A diagnostic, with its line cut in two at its column.
#[derive(Serialize)]
pub struct Flaw {
    cause: String,
    line: Option<usize>,
    excerpt: Option<[String; 2]>,
}

impl Default for Document {
    fn default() -> Self {
        let catalogue = Draft::default().encode().expect("an empty catalogue is not too large").leak();
        Self { tools: Vec::new(), index: Indexer::new(None).finish(), catalogue }
    }
}

impl Document {
    /// The document, and what the page says of it.
    pub fn open(file: &str, bytes: &[u8]) -> Result<(Self, Value), Flaw> {
        let source = OneFile { location: Location::File(file.into()), bytes };
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let lines: Vec<_> = text.lines().collect();
        let place = |diagnostic: &Diagnostic| Flaw::new(diagnostic, &lines);

        let service = compile(&source.location, &Options::default(), &source).map_err(|error| place(&error))?;
        let tokens: usize = service.tools.iter().map(|tool| tokens(&tool.definition)).sum();
        let summary = json!({
            "title": service.title.as_deref().unwrap_or(file),
            "tools": service.tools.len(),
            "tokens": tokens,
            "methods": service.tools.iter().map(|tool| &tool.method).collect::<BTreeSet<_>>(),
            "tags": service.tools.iter().flat_map(|tool| &tool.tags).collect::<BTreeSet<_>>(),
            "warningCount": service.warnings.len(),
            "warnings": service.warnings.iter().take(MAX_WARNINGS_SHOWN).map(place).collect::<Vec<_>>(),
            "config": config(file, &service, tokens),
        });
        let document = Self::link(service, source.reply_schemas());
        Ok((document.map_err(|cause| place(&Diagnostic::in_file(file, cause)))?, summary))
    }

    fn link(service: Service, mut reply_schemas: HashMap<String, Value>) -> Result<Self, String> {
        let (mut tools, mut indexer) = (Vec::new(), Indexer::new(None));
        let mut draft = Draft { checks: BTreeMap::from([(0, service.checks)]), ..Draft::default() };
        for tool in service.tools {
            tools.push(Tool {
                name: tool.name.clone(),
                method: tool.method.clone(),
                path: tool.path.clone(),
                tokens: tokens(&tool.definition),
                tags: tool.tags.clone(),
                origin: tool.origin.as_deref().unwrap_or(DEFAULT_ORIGIN).into(),
                definition: tool.definition.clone(),
                reply_schema: reply_schemas.remove(&tool.name),
            });
            let (entry, definition) = tool.into_entry(0, "api".into(), "api".into(), "api".into());
            let scanned = toolweir_json::scan_reply(definition.modern.as_bytes(), ToolText::SCAN_DEPTH);
            let scanned = scanned.map_err(|error| error.to_string())?;
            indexer.push(&ToolText::new(&entry.name, scanned.root(), entry.keywords.iter().map(String::as_str)), None);
            draft.tools.push((entry, definition));
        }
        let catalogue = draft.encode().map_err(|error| error.to_string())?.leak();
        Ok(Self { tools, index: indexer.finish(), catalogue })
    }

    pub fn tool(&self, name: &str) -> Result<&Tool, String> {
        self.tools.iter().find(|tool| tool.name == name).ok_or_else(|| format!("there is no tool `{name}`"))
    }

    /// Tools whose name or path holds the words as they were typed, then those that search finds. Each best first.
    pub fn find(&self, query: &Query) -> Value {
        let words = query.words.trim().to_ascii_lowercase();
        let ranks: HashMap<_, _> = rank(&query.words, None, &[&self.index]).zip(0..).collect();
        let order = |position: usize, tool: &Tool| {
            let is_literal = [&tool.name, &tool.path].iter().any(|text| text.to_ascii_lowercase().contains(&words));
            let rank = ranks.get(&position).copied();
            (is_literal || rank.is_some()).then_some((!is_literal, rank.unwrap_or(usize::MAX)))
        };
        let wanted = |tool: &Tool| {
            (query.method.is_empty() || query.method == tool.method)
                && (query.tag.is_empty() || tool.tags.contains(&query.tag))
        };
        let tools = self.tools.iter().enumerate().filter(|(_, tool)| wanted(tool));
        let mut found: Vec<_> = tools.filter_map(|(position, tool)| Some((order(position, tool)?, tool))).collect();
        found.sort_by_key(|&(order, _)| order);
        json!({
            "count": found.len(),
            "tokens": found.iter().map(|(_, tool)| tool.tokens).sum::<usize>(),
            "tools": found.iter().take(query.limit).map(|(_, tool)| tool).collect::<Vec<_>>(),
        })
    }

    /// The `openapi` module, serving these tools.
    pub fn gateway(&self) -> Result<Proxy<Rest>, String> {
        let backends = vec![Backend { name: "api".into(), ..Backend::default() }];
        Proxy::start(Settings { backends, ..Settings::default() }, Some(self.catalogue))
    }
}

impl Flaw {
    fn new(diagnostic: &Diagnostic, lines: &[&str]) -> Self {
        let excerpt = diagnostic.position.and_then(|position| {
            let before = position.column.saturating_sub(1);
            let mut characters =
                lines.get(position.line.checked_sub(1)?)?.chars().skip(before.saturating_sub(EXCERPT_REACH));
            Some([before.min(EXCERPT_REACH), EXCERPT_REACH].map(|length| characters.by_ref().take(length).collect()))
        });
        Self { cause: diagnostic.cause.clone(), line: diagnostic.position.map(|position| position.line), excerpt }
    }
}

struct OneFile<'a> {
    location: Location,
    bytes: &'a [u8],
}

impl OneFile<'_> {
    fn reply_schemas(&self) -> HashMap<String, Value> {
        let options = Options { output_schema: true, ..Options::default() };
        let service = (self.bytes.len() <= MAX_BYTES_FOR_REPLIES).then(|| compile(&self.location, &options, self));
        let schema = |definition: &str| serde_json::from_str::<Value>(definition).ok()?.get("outputSchema").cloned();
        let tools = service.into_iter().flatten().flat_map(|service| service.tools);
        tools.filter_map(|tool| Some((tool.name, schema(&tool.definition)?))).collect()
    }
}

impl Sources for OneFile<'_> {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let elsewhere = || io::Error::other("the playground reads one file, and the toolweir command any number");
        (*location == self.location).then(|| self.bytes.into()).ok_or_else(elsewhere)
    }
}

/// A `toolweir.yaml` for the document, to be saved beside it.
fn config(file: &str, service: &Service, tokens: usize) -> String {
    let url = match service.tools.iter().all(|tool| tool.origin.is_some()) {
        true => "# url: https://api.internal  # in place of the document's server".into(),
        false => format!("url: {DEFAULT_ORIGIN}  # the document names no server: put yours here"),
    };
    let search = match tokens > TOKENS_WORTH_A_SEARCH {
        true => format!(
            "\n# Listing these tools takes about {tokens} tokens, so models search them instead.\nsearch: only\n"
        ),
        false => String::new(),
    };
    format!(include_str!("config.yaml.in"), file = toolweir_json::quoted(file), url = url, search = search)
}
