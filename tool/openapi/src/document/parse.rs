//! JSON or YAML text to [`Node`]s, within limits on depth and on what aliases expand to.

use std::rc::Rc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};
use toolweir_json::{Decimal, Kind};

use super::controls::StandIns;
use super::{Flaw, Map, Members, Node, Spot, Value};

pub const MAX_DEPTH: usize = 128;
/// How many bytes aliases may add to a document, counting [`NODE_WEIGHT`] for each value.
const MAX_ALIASED_BYTES: usize = 64 << 20;
const NODE_WEIGHT: usize = 16;

pub fn parse(text: &str, file: u32) -> Result<Node, Flaw> {
    parse_noting(text, file, &mut Vec::new())
}

pub(super) fn parse_noting(text: &str, file: u32, warnings: &mut Vec<Flaw>) -> Result<Node, Flaw> {
    // JSON that starts with a comment is refused in JSON's terms.
    if !["{", "//", "/*"].iter().any(|start| text.trim_start().starts_with(start)) {
        return Yaml::parse(text, file, warnings);
    }
    match toolweir_json::scan_reply(text.as_bytes(), usize::MAX) {
        Ok(document) => from_json(document.root(), file, 0, warnings),
        // YAML's flow style starts with a brace too.
        Err(error) => Yaml::parse(text, file, warnings)
            .map_err(|_| Flaw::new(Spot { file, offset: error.at as u32 }, format!("invalid JSON: {}", error.fault))),
    }
}

fn too_deep(at: Spot) -> Flaw {
    Flaw::new(at, format!("values are nested deeper than the limit of {MAX_DEPTH} levels"))
}

/// Of a repeated key the last value counts, as in most tools that write or read these documents.
fn insert(members: &mut Members, key: &str, at: Spot, value: Node, warnings: &mut Vec<Flaw>) {
    if members.insert(key.into(), value).is_some_and(|earlier| earlier != members[key]) {
        warnings.push(Flaw::new(at, format!("the key `{key}` is repeated, and its earlier value is ignored")));
    }
}

fn from_json(json: toolweir_json::Value<'_>, file: u32, depth: usize, warnings: &mut Vec<Flaw>) -> Result<Node, Flaw> {
    let at = Spot { file, offset: json.span().start as u32 };
    let value = match json.kind() {
        Kind::Null => Value::Null,
        Kind::Bool => Value::Bool(json.as_bool() == Some(true)),
        Kind::Number => Value::Number(json.raw().into()),
        Kind::String => Value::String(json.text().into()),
        Kind::Array | Kind::Object if depth == MAX_DEPTH => return Err(too_deep(at)),
        Kind::Array => {
            let items = json.items().map(|item| from_json(item, file, depth + 1, warnings));
            Value::Array(Rc::new(items.collect::<Result<_, _>>()?))
        }
        Kind::Object => {
            let mut members = Members::with_capacity_and_hasher(json.members().count(), Default::default());
            for (key, value) in json.members() {
                let value = from_json(value, file, depth + 1, warnings)?;
                insert(&mut members, &key.text(), Spot { file, offset: key.span().start as u32 }, value, warnings);
            }
            Value::Object(Rc::new(members))
        }
    };
    Ok(Node { at, value })
}

struct Yaml<'a> {
    events: Parser<'a, StrInput<'a>>,
    file: u32,
    anchors: Map<usize, Measured>,
    aliased_bytes: usize,
    stand_ins: Option<StandIns>,
    warnings: &'a mut Vec<Flaw>,
}

/// A node, and its size and height with every alias in it expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    height: usize,
}

impl Yaml<'_> {
    fn parse(text: &str, file: u32, warnings: &mut Vec<Flaw>) -> Result<Node, Flaw> {
        let stand_ins = StandIns::of(text);
        let hidden = stand_ins.map(|stand_ins| stand_ins.hide(text));
        let events = Parser::new_from_str(hidden.as_deref().unwrap_or(text));
        let mut yaml = Yaml { events, file, anchors: Map::default(), aliased_bytes: 0, stand_ins, warnings };
        let mut root = Node { at: Spot { file, offset: 0 }, value: Value::Null };
        while let Some(Measured { node, .. }) = yaml.next(0)? {
            match (root.is_null(), node.is_null()) {
                (_, true) => {}
                (true, false) => root = node,
                (false, false) => return Err(Flaw::new(node.at, "a second YAML document; give each its own file")),
            }
        }
        Ok(root)
    }

    fn spot(&self, marker: &Marker) -> Spot {
        Spot { file: self.file, offset: marker.byte_offset().unwrap_or(0) as u32 }
    }

    /// The next value, or none at the end of its container.
    fn next(&mut self, depth: usize) -> Result<Option<Measured>, Flaw> {
        while let Some(event) = self.events.next_event() {
            let (event, span) = event
                .map_err(|error| Flaw::new(self.spot(error.marker()), format!("invalid YAML: {}", error.info())))?;
            let at = self.spot(&span.start);
            let (anchor, measured) = match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let restored = self.stand_ins.map(|stand_ins| stand_ins.restore(&value));
                    let node = Node { at, value: scalar(restored.as_deref().unwrap_or(&value), style, tag.as_deref()) };
                    (anchor_id, Measured { node, bytes: NODE_WEIGHT + value.len(), height: 0 })
                }
                Event::SequenceStart { anchor_id, .. } => (anchor_id, self.container(at, depth, sequence)?),
                Event::MappingStart { anchor_id, .. } => (anchor_id, self.container(at, depth, mapping)?),
                Event::Alias { anchor_id, .. } => return self.alias(anchor_id, at, depth).map(Some),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => break,
                _ => continue,
            };
            if anchor != 0 {
                self.anchors.insert(anchor, measured.clone());
            }
            return Ok(Some(measured));
        }
        Ok(None)
    }

    fn container(
        &mut self,
        at: Spot,
        depth: usize,
        build: fn(Vec<Node>, &mut Vec<Flaw>) -> Value,
    ) -> Result<Measured, Flaw> {
        if depth == MAX_DEPTH {
            return Err(too_deep(at));
        }
        let (mut children, mut bytes, mut height) = (Vec::new(), NODE_WEIGHT, 1);
        while let Some(child) = self.next(depth + 1)? {
            bytes += child.bytes;
            height = height.max(child.height + 1);
            children.push(child.node);
        }
        Ok(Measured { node: Node { at, value: build(children, self.warnings) }, bytes, height })
    }

    fn alias(&mut self, anchor: usize, at: Spot, depth: usize) -> Result<Measured, Flaw> {
        let target =
            self.anchors.get(&anchor).ok_or_else(|| Flaw::new(at, "an alias inside the value that it names"))?;
        self.aliased_bytes += target.bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            return Err(Flaw::new(at, format!("aliases expand past the limit of {} MiB", MAX_ALIASED_BYTES >> 20)));
        }
        if depth + target.height > MAX_DEPTH { Err(too_deep(at)) } else { Ok(target.clone()) }
    }
}

/// YAML 1.2's core schema, so `NO` is text. A number that JSON would not spell so stays text until a number is wanted.
fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match text {
        _ if !matches!(style, ScalarStyle::Plain { .. })
            || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str")) =>
        {
            Value::String(text.into())
        }
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ if Decimal::parse(text).is_some() => Value::Number(text.into()),
        _ => Value::String(text.into()),
    }
}

fn sequence(items: Vec<Node>, _: &mut Vec<Flaw>) -> Value {
    Value::Array(Rc::new(items))
}

fn mapping(keys_and_values: Vec<Node>, warnings: &mut Vec<Flaw>) -> Value {
    let mut members = Members::with_capacity_and_hasher(keys_and_values.len() / 2, Default::default());
    let (mut children, mut merged) = (keys_and_values.into_iter(), Vec::new());
    while let Some((key, value)) = children.next().zip(children.next()) {
        match key.as_text().or(key.is_null().then_some("null")) {
            Some("<<") => merged.push((members.len(), value)),
            Some(text) => insert(&mut members, text, key.at, value, warnings),
            None => warnings
                .push(Flaw::new(key.at, "a key that is not text is ignored; text that starts with `{` needs quotes")),
        }
    }
    if merged.is_empty() {
        return Value::Object(Rc::new(members));
    }
    // Merged keys stand where their `<<` does, and yield to the mapping's own.
    let (mut all, mut own, mut taken) = (Members::default(), members.into_iter(), 0);
    for (position, sources) in merged {
        all.extend(own.by_ref().take(position - std::mem::replace(&mut taken, position)));
        for (key, value) in sources.items().iter().flat_map(Node::members) {
            all.entry(key.into()).or_insert_with(|| value.clone());
        }
    }
    all.extend(own);
    Value::Object(Rc::new(all))
}
