//! Path, query, header and cookie parameters.

use toolweir_catalogue::{Encoding, Format, Source, Style, Types};
use toolweir_json::quoted;
use toolweir_mcp::mirror::is_token;

use super::input::{Input, Request, Slot};
use super::media::Media;
use super::path::{Segment, Template};
use super::{Compiler, Operation};
use crate::document::{Map, Node, Set};
use crate::schema::{Direction, Schema, Use, fit};

/// OpenAPI says that parameters of these names are ignored.
const DESCRIBED_ELSEWHERE: [&str; 3] = ["accept", "content-type", "authorization"];

/// The types whose empty values OpenAPI's styles leave out.
pub(super) const EMPTY_IN_A_STYLE: Types = Types(Types::NULL.0 | Types::ARRAY.0 | Types::OBJECT.0);

/// A parameter as the document gives it.
pub struct Declared<'a> {
    pub name: &'a str,
    /// `in`, in lower case.
    pub place: String,
    pub node: &'a Node,
    /// What a `$ref` to it says in place of its own.
    description: Option<&'a str>,
}

/// Whether a header is the proxy's to set, as it frames or routes the request.
pub fn is_proxy_header(name: &str) -> bool {
    const FRAMING: [&str; 10] = [
        "host",
        "content-length",
        "transfer-encoding",
        "connection",
        "keep-alive",
        "upgrade",
        "te",
        "trailer",
        "expect",
        "accept-encoding",
    ];
    let name = name.to_ascii_lowercase();
    FRAMING.contains(&name.as_str()) || name.starts_with("x-envoy-") || name.starts_with("x-toolweir-")
}

impl<'a> Compiler<'a> {
    /// The path item's parameters, then the operation's, which replace those of the same name and place.
    pub(super) fn declared_parameters(&self, operation: &Operation<'a>) -> Vec<Declared<'a>> {
        let lists = [operation.items[1], operation.items[0], operation.node].map(|owner| owner.list("parameters"));
        // A `$ref` may stand for a whole list.
        let nodes = lists.into_iter().flatten().filter_map(|node| Some((node, self.document.follow(node)?)));
        let nodes = nodes.flat_map(|(written, list)| list.items().iter().map(move |node| (written, node)));
        let mut declared = Map::default();
        for (written, node) in nodes.take_while(|_| self.document.budget().spend(1)) {
            let Some(node) = self.document.follow(node) else { continue };
            let place = node.text("in").unwrap_or_default().to_ascii_lowercase();
            match node.text("name").or((place == "body").then_some("body")) {
                Some(name) => {
                    let key = if place == "header" { name.to_ascii_lowercase() } else { name.to_owned() };
                    declared.insert(
                        (place.clone(), key),
                        Declared { name, place, node, description: written.text("description") },
                    );
                }
                None => self.document.warn(node, "this parameter is ignored: it has no `name`"),
            }
        }
        declared.into_values().collect()
    }

    pub(super) fn add_parameters(
        &mut self,
        request: &mut Request<'a>,
        operation: &Operation<'a>,
        base_path: &str,
        declared: &[Declared<'a>],
    ) {
        let in_path: Set<_> = declared.iter().filter(|one| one.place == "path").map(|one| one.name).collect();
        let template = Template::parse(base_path, operation.path, |name| in_path.contains(name));
        let variables = template.segments.iter().filter_map(|segment| match segment {
            Segment::Variable(name) => Some(name.as_str()),
            Segment::Literal(_) => None,
        });
        let variables: Set<_> = variables.collect();

        for &Declared { name, ref place, node, description } in declared {
            let ignore = |cause: &str| self.document.warn(node, format!("the parameter `{name}` is ignored: {cause}"));
            let query_key = template.query_keys.get(name);
            let slot = match place.as_str() {
                "body" | "formdata" => continue,
                "querystring" => Some(Slot::Query),
                "path" if query_key.is_some() => Some(Slot::Query),
                _ => Slot::PARAMETERS.into_iter().find(|slot| slot.name() == place),
            };
            match slot {
                None => ignore("its `in` is not path, query, header or cookie"),
                Some(Slot::Path) if !variables.contains(name) => ignore("the path has no such variable"),
                Some(Slot::Header | Slot::Cookie) if !is_token(name) => ignore("HTTP does not allow this name"),
                Some(Slot::Header) if is_proxy_header(name) => {}
                Some(Slot::Header) if DESCRIBED_ELSEWHERE.iter().any(|other| other.eq_ignore_ascii_case(name)) => {}
                Some(slot) => {
                    let mut input = self.parameter(name, slot, node);
                    input.schema.description = description.or(input.schema.description);
                    if let Some(key) = query_key.filter(|_| slot == Slot::Query) {
                        input.wire_name = key.clone().into();
                    }
                    if place == "querystring" {
                        match node.entries("content").next().map(|(media_type, _)| Media::of(media_type)) {
                            None | Some(Media::Form) => input.encoding = Encoding::FORM,
                            Some(media) => {
                                let style = if media.is_json() { Style::Json } else { Style::Simple };
                                (input.wire_name, input.encoding) = ("".into(), Encoding { style, ..Encoding::SIMPLE });
                            }
                        }
                    }
                    refuse_empty(&mut input);
                    if !self.credentials.iter().any(|credential| input.is_taken_by(credential)) {
                        request.inputs.push(input);
                    }
                }
            }
        }
        for name in variables.into_iter().filter(|name| !in_path.contains(name)) {
            self.document.warn(operation.node, format!("`{{{name}}}` is not declared, so it is taken to be a string"));
            let schema = self.graph.add(Schema::of(Types::STRING));
            request.inputs.push(Input::new(name.to_owned(), Slot::Path, schema, true));
        }
        request.path = template.segments;
    }

    /// Each pair in the server's URL is sent with every call, unless the caller or a credential gives that parameter.
    pub(super) fn add_server_query(&self, request: &mut Request<'a>, pairs: &[(String, String)]) {
        let declared = request.inputs.iter().enumerate().filter(|(_, input)| input.slot == Slot::Query);
        let declared: Map<_, _> = declared.map(|(position, input)| (input.wire_name.clone(), position)).collect();
        for (name, value) in pairs {
            if let Some(&position) = declared.get(name.as_str()) {
                let input = &mut request.inputs[position];
                input.default = fit(&value.as_str().into(), self.graph[input.schema.id].types).or(Some(quoted(value)));
                continue;
            }
            let input = Input::new(name.clone(), Slot::Query, Use::default(), false);
            if !self.credentials.iter().any(|credential| input.is_taken_by(credential)) {
                request.inputs.push(Input {
                    name: format!("?{name}"),
                    fixed: Some(Source::Fixed(quoted(value))),
                    ..input
                });
            }
        }
    }

    pub(super) fn parameter(&mut self, name: &'a str, slot: Slot, node: &'a Node) -> Input<'a> {
        let content = node.entries("content").next();
        let schema = match content {
            Some((_, media)) => self.document.follow(media).and_then(|media| media.get("schema")),
            // In Swagger 2, a parameter is its own schema.
            None => node.get("schema").or(Some(node)),
        };
        let schema = schema.map(|schema| self.graph.read(schema, name, Direction::Request)).unwrap_or_default();
        let schema = Use {
            description: node.text("description").or(schema.description),
            deprecated: node.flag("deprecated") || schema.deprecated,
            header: schema.header.or(node.get("x-mcp-header")),
            ..schema
        };
        let mut input = Input::new(name, slot, schema, slot == Slot::Path || node.flag("required"));
        input.encoding = match content {
            Some((media_type, _)) if Media::of(media_type).is_json() => {
                Encoding { style: Style::Json, ..Encoding::SIMPLE }
            }
            _ if self.document.swagger || node.get("collectionFormat").is_some() => collection_format(node, slot),
            _ => self.encoding(node, slot),
        };
        input
    }

    /// Each key of an exploded object becomes a parameter of its own, so only keys that the document allows may pass.
    pub(super) fn confine_exploded(&mut self, request: &mut Request<'a>) {
        let fields = match request.body.as_ref().map(|body| &body.format) {
            Some(Format::Form(fields)) => Some(Map::from_iter(fields.iter().map(|one| (&*one.name, one.encoding)))),
            _ => None,
        };
        for input in &mut request.inputs {
            let encoding = match (input.slot, &fields) {
                (Slot::Query | Slot::Cookie, _) => input.encoding,
                (Slot::Member, Some(fields)) if fields.contains_key(&*input.wire_name) => fields[&*input.wire_name],
                _ => continue,
            };
            input.schema.unsent_members = match encoding.style {
                Style::Json => None,
                _ if encoding.explode => Some(EMPTY_IN_A_STYLE),
                _ => Some(Types::NULL),
            };
            if encoding.explode && !matches!(encoding.style, Style::DeepObject | Style::Json) {
                input.schema.id = self.graph.without_unknown_keys(input.schema.id);
            }
        }
    }

    /// `style`, `explode` and `allowReserved`, of a parameter or of a form's field.
    pub(super) fn encoding(&self, node: &Node, slot: Slot) -> Encoding {
        let in_form = matches!(slot, Slot::Query | Slot::Member);
        let style = match node.text("style") {
            None => slot.default_encoding().style,
            Some("simple") if matches!(slot, Slot::Path | Slot::Header) => Style::Simple,
            Some("label") if slot == Slot::Path => Style::Label,
            Some("matrix") if slot == Slot::Path => Style::Matrix,
            Some("form" | "cookie") if in_form || slot == Slot::Cookie => Style::Form,
            Some("spaceDelimited") if in_form => Style::SpaceDelimited,
            Some("pipeDelimited") if in_form => Style::PipeDelimited,
            Some("deepObject") if in_form => Style::DeepObject,
            Some(other) => {
                self.document.warn(node, format!("`style: {other}` is ignored: it is not one for a {}", slot.name()));
                slot.default_encoding().style
            }
        };
        let explode = node.get("explode").and_then(Node::as_flag).unwrap_or(style == Style::Form);
        Encoding { style, explode: explode || style == Style::DeepObject, allow_reserved: node.flag("allowReserved") }
    }
}

/// A required parameter must not vanish: without its filter, a request may be about everything.
pub(super) fn refuse_empty(input: &mut Input<'_>) {
    let types = match input.encoding.style {
        Style::Json => Types::NULL,
        // It is the whole query, so not even a name would be sent.
        _ if input.wire_name.is_empty() => Types::ALL,
        _ => EMPTY_IN_A_STYLE,
    };
    input.schema.unsent_if_empty = input.required.then_some(types);
}

fn collection_format(node: &Node, slot: Slot) -> Encoding {
    let default = slot.default_encoding();
    let (style, explode) = match node.text("collectionFormat") {
        Some("multi") => return default,
        Some("ssv") => (Style::SpaceDelimited, false),
        Some("tsv") => (Style::TabDelimited, false),
        Some("pipes") => (Style::PipeDelimited, false),
        _ => (default.style, false),
    };
    Encoding { style, explode, ..default }
}
