//! Writing a self-contained JSON Schema 2020-12.

use toolweir_catalogue::{Mirrored, Types};
use toolweir_json::{Object, write_string};
use toolweir_mcp::mirror::is_token;

use super::keywords::fit;
use super::layout::Treatment;
use super::{Graph, Pattern, Schema, SchemaId, TYPE_NAMES, Use};
use crate::document::{Map, Node, Set};

const MAX_EXAMPLE_BYTES: usize = 80;

pub enum Root<'r, 'a> {
    /// A tool's arguments.
    Arguments {
        properties: &'r [(&'r str, Use<'a>)],
        required: &'r [&'r str],
        others: Option<Use<'a>>,
    },
    Value(Use<'a>),
}

pub struct Written {
    pub json: String,
    /// The `x-mcp-header` annotations that were kept.
    pub mirrored: Vec<Mirrored>,
}

struct Writer<'w, 'a> {
    graph: &'w Graph<'a>,
    treatments: &'w Map<SchemaId, Treatment>,
    /// The way from the arguments to what is being written, while it leads through `properties` alone.
    path: Option<Vec<&'w str>>,
    mirrored: Vec<Mirrored>,
    /// How much of the text the budget has been charged for.
    paid: usize,
}

impl<'a> Graph<'a> {
    pub fn write(&self, root: &Root<'_, 'a>) -> Written {
        let treatments = match root {
            Root::Arguments { properties, others, .. } => self.layout(properties.iter().map(|p| &p.1).chain(others)),
            Root::Value(place) => self.layout([place].into_iter()),
        };
        let mut writer = Writer { graph: self, treatments: &treatments, path: None, mirrored: Vec::new(), paid: 0 };
        let mut json = String::new();
        Object::write(&mut json, |out| {
            match root {
                Root::Arguments { properties, required, others } => {
                    out.string("type", "object");
                    writer.path = Some(Vec::new());
                    writer.properties(out, properties.iter().map(|(name, place)| (*name, place)));
                    writer.path = None;
                    write_required(out, required.iter().copied());
                    writer.others(out, &others.unwrap_or(SchemaId::NOTHING.into()));
                }
                Root::Value(place) => writer.in_place(out, place),
            }
            writer.definitions(out);
        });
        self.document.budget().spend_on_text(json.len() - writer.paid);
        Written { json, mirrored: writer.mirrored }
    }
}

impl<'w, 'a> Writer<'w, 'a> {
    fn definitions(&mut self, out: &mut Object<'_>) {
        let defined = self.treatments.iter().filter_map(|(id, treatment)| match treatment {
            Treatment::Defined(name) => Some((*id, name)),
            _ => None,
        });
        if defined.clone().next().is_some() {
            out.object("$defs", |out| {
                for (id, name) in defined {
                    out.object(name, |out| self.in_place(out, &id.into()));
                }
            });
        }
    }

    fn schema(&mut self, out: &mut String, place: &Use<'a>) {
        let budget = self.graph.document.budget();
        let written = std::mem::replace(&mut self.paid, out.len());
        if !budget.spend_on_text(out.len() - written) || place.id == SchemaId::NOTHING && !place.nullable {
            out.push_str("false");
        } else {
            Object::write(out, |out| self.keywords(out, place));
        }
    }

    fn keywords(&mut self, out: &mut Object<'_>, place: &Use<'a>) {
        let schema = &self.graph[place.id];
        if let Some(header) = place.header.and_then(|header| self.mirror(header, schema)) {
            // Clients accept the annotation only beside one plain type.
            let plain = Schema { types: Types(schema.types.0 & !Types::NULL.0), ..schema.clone() };
            write_scalar(out, &plain, &Use { nullable: false, ..*place });
            out.string("x-mcp-header", header);
            return;
        }
        match &self.treatments[&place.id] {
            Treatment::InPlace => self.in_place(out, place),
            Treatment::Abridged => write_scalar(out, &Schema::of(schema.types), place),
            Treatment::Defined(name) => {
                if place.nullable {
                    out.raw("anyOf", &format!(r##"[{{"$ref":"#/$defs/{name}"}},{{"type":"null"}}]"##));
                } else {
                    out.string("$ref", &format!("#/$defs/{name}"));
                }
                let description = place.description.filter(|own| Some(*own) != schema.description);
                write_annotations(out, &Schema::of(schema.types), &Use { description, ..*place });
            }
        }
    }

    fn in_place(&mut self, out: &mut Object<'_>, place: &Use<'a>) {
        let schema = &self.graph[place.id];
        write_scalar(out, schema, place);
        if !schema.properties.is_empty() {
            self.properties(out, schema.properties.iter().map(|(name, place)| (*name, place)));
        }
        write_required(out, schema.required.iter().copied());

        let path = self.path.take();
        if let Some(others) = &schema.others {
            self.others(out, others);
        }
        if !schema.prefix_items.is_empty() {
            out.array("prefixItems", &schema.prefix_items, |out, item| self.schema(out, item));
        }
        // Some model APIs refuse an array that does not say what its items are.
        match &schema.items {
            Some(items) => self.schema(out.key("items"), items),
            None if schema.is(Types::ARRAY) => out.key("items").push_str("{}"),
            None => {}
        }
        match schema.choices.as_slice() {
            [] => {}
            [branches] => self.choice(out, branches, place.nullable),
            choices => {
                out.array("allOf", choices, |out, branches| {
                    Object::write(out, |out| self.choice(out, branches, place.nullable));
                });
            }
        }
        self.path = path;
    }

    fn properties<'u>(&mut self, out: &mut Object<'_>, properties: impl Iterator<Item = (&'w str, &'u Use<'a>)>)
    where
        'a: 'u,
    {
        out.object("properties", |out| {
            for (name, place) in properties {
                self.path.iter_mut().for_each(|path| path.push(name));
                self.schema(out.key(name), place);
                self.path.as_mut().and_then(Vec::pop);
            }
        });
    }

    fn others(&mut self, out: &mut Object<'_>, others: &Use<'a>) {
        let out = out.key("additionalProperties");
        if others.id == SchemaId::ANYTHING { out.push_str("true") } else { self.schema(out, others) }
    }

    /// Always `anyOf`: the branches of a real `oneOf` often overlap, and a strict client would refuse good values.
    fn choice(&mut self, out: &mut Object<'_>, branches: &[Use<'a>], nullable: bool) {
        out.array("anyOf", branches.iter().map(Some).chain(nullable.then_some(None)), |out, branch| match branch {
            Some(branch) => self.schema(out, branch),
            None => out.push_str(r#"{"type":"null"}"#),
        });
    }

    /// Keeps an `x-mcp-header` that MCP 2026-07-28 allows. Clients must drop a tool that has any other.
    fn mirror(&mut self, header: &'a Node, schema: &Schema<'_>) -> Option<&'a str> {
        let name = header.as_text().unwrap_or_default();
        self.graph.document.budget().spend(self.mirrored.len()).then_some(())?;
        let cause = match &self.path {
            None => "only a property that no array, choice or shared schema lies above can have it",
            _ if !is_token(name) => "it is not a header name",
            _ if ![Types::STRING, Types::INTEGER, Types::BOOLEAN].iter().any(|&types| schema.is(types)) => {
                "only a string, an integer or a boolean can have it"
            }
            _ if self.mirrored.iter().any(|other| other.name.eq_ignore_ascii_case(name)) => "another argument has it",
            Some(path) => {
                self.mirrored.push(Mirrored { name: name.into(), path: path.iter().map(|&key| key.into()).collect() });
                return Some(name);
            }
        };
        self.graph.document.warn(header, format!("`x-mcp-header: {name}` is ignored: {cause}"));
        None
    }
}

fn write_required<'n>(out: &mut Object<'_>, names: impl ExactSizeIterator<Item = &'n str>) {
    if names.len() > 0 {
        out.array("required", names, write_string);
    }
}

/// The keywords that hold no other schema.
fn write_scalar(out: &mut Object<'_>, schema: &Schema<'_>, place: &Use<'_>) {
    let types = if place.nullable { schema.types | Types::NULL } else { schema.types };
    let listed = |one: Types| types.contains(one) && (one != Types::INTEGER || !types.contains(Types::NUMBER));
    let names: Vec<_> = TYPE_NAMES.iter().filter(|(one, _)| listed(*one)).map(|(_, name)| *name).collect();
    match names.as_slice() {
        _ if types == Types::ALL => &mut *out,
        [] => out.raw("not", "{}"),
        [name] => out.string("type", name),
        _ => out.array("type", names, write_string),
    };
    write_annotations(out, schema, place);
    if let Some(values) = &schema.values {
        let null = (place.nullable && !values.contains("null")).then_some("null");
        out.array("enum", values.iter().map(String::as_str).chain(null), |out, value| out.push_str(value));
    }
    if schema.binary {
        out.string("contentEncoding", "base64");
    } else if let Some(format) = schema.format {
        out.string("format", format);
    }
    for (limit, number) in &schema.limits {
        out.raw(limit.keyword(), number);
    }
    if let Some(pattern) = keyword_pattern(schema) {
        out.string("pattern", pattern.text);
    }
    if schema.unique_items {
        out.raw("uniqueItems", "true");
    }
}

/// The one pattern that is written as `pattern`. The description has the others.
fn keyword_pattern<'s, 'a>(schema: &'s Schema<'a>) -> Option<&'s Pattern<'a>> {
    schema.patterns.iter().find(|pattern| pattern.portable)
}

fn write_annotations(out: &mut Object<'_>, schema: &Schema<'_>, place: &Use<'_>) {
    let as_keyword = keyword_pattern(schema).map(|pattern| pattern.text);
    let described = schema.patterns.iter().filter(|pattern| Some(pattern.text) != as_keyword);
    let described: Vec<_> = described.map(|pattern| format!("Must match `{}`.", pattern.text)).collect();
    let sentences = place.description.or(schema.description).into_iter().chain(described.iter().map(String::as_str));
    let sentences: Vec<_> = sentences.chain(schema.binary.then_some("In base64.")).collect();
    if !sentences.is_empty() {
        out.string("description", &sentences.join("\n"));
    }
    // A model copies defaults and examples, so one that its own schema refuses does harm.
    let allowed = |value: &String| schema.values.as_ref().is_none_or(|values: &Set<_>| values.contains(value));
    if let Some(default) = place.default.or(schema.default).and_then(|value| fit(value, schema.types)).filter(allowed) {
        out.raw("default", &default);
    }
    let example =
        schema.example.filter(|example| example.as_text().is_some_and(|text| text.len() <= MAX_EXAMPLE_BYTES));
    if let Some(example) = example.filter(|_| schema.values.is_none() && schema.is(Types::STRING)) {
        out.array("examples", example.as_text(), write_string);
    }
    if place.deprecated {
        out.raw("deprecated", "true");
    }
}
