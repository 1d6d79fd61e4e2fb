//! Request bodies: an object's properties become arguments, and anything else is the argument `body`.

use toolweir_catalogue::{Encoding, Field, Format, Style, Types};

use super::input::{BodyShape, Input, Request, Slot};
use super::media::{Media, essence, is_concrete};
use super::parameters::{Declared, EMPTY_IN_A_STYLE, refuse_empty};
use super::{Compiler, Operation};
use crate::document::Node;
use crate::schema::{Direction, Flattened, Schema, SchemaId, Use};

/// The one way of sending the body that the tool uses, of those that the document offers.
struct Offer<'a> {
    media_type: &'a str,
    schema: Option<&'a Node>,
    /// The schema of each line, in JSON Lines.
    item_schema: Option<&'a Node>,
    /// The `encoding` of a form's fields.
    fields: Option<&'a Node>,
    example: Option<&'a Node>,
    /// The request body object, or Swagger 2's body parameter.
    owner: &'a Node,
}

impl<'a> Offer<'a> {
    fn unknown(owner: &'a Node) -> Self {
        Self { media_type: "application/json", schema: None, item_schema: None, fields: None, example: None, owner }
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn add_body(&mut self, request: &mut Request<'a>, operation: &Operation<'a>, declared: &[Declared<'a>]) {
        let consumes = || operation.media_types(self.document, "consumes");
        let fields: Vec<_> = declared.iter().filter(|parameter| parameter.place == "formdata").collect();
        let offer = if let Some(written) = operation.node.get("requestBody") {
            self.offer(written)
        } else {
            declared.iter().rfind(|parameter| parameter.place == "body").map(|body| {
                let media_type = consumes().min_by_key(|listed| Media::of(listed)).unwrap_or("application/json");
                Offer { media_type, schema: body.node.get("schema"), ..Offer::unknown(body.node) }
            })
        };
        match offer {
            Some(offer) => self.add_offer(request, &offer),
            None if fields.is_empty() => {}
            None => {
                let offers = |wanted| consumes().any(|listed| Media::of(listed) == wanted);
                let only_multipart = offers(Media::Multipart) && !offers(Media::Form);
                self.add_form_data(request, &fields, only_multipart);
            }
        }
    }

    fn offer(&self, written: &'a Node) -> Option<Offer<'a>> {
        let Some(owner) = self.document.follow(written) else { return Some(Offer::unknown(written)) };
        self.document.budget().spend(owner.entries("content").count());
        let (media_type, media) = owner.entries("content").min_by_key(|(media_type, _)| Media::of(media_type))?;
        let media = self.document.follow(media).unwrap_or(media);
        let named = || self.document.follow(media.entries("examples").next()?.1)?.get("value");
        let example = media.get("example").or_else(named);
        let [schema, item_schema, fields] = ["schema", "itemSchema", "encoding"].map(|key| media.get(key));
        Some(Offer { media_type, example, schema, item_schema, fields, owner })
    }

    fn add_offer(&mut self, request: &mut Request<'a>, offer: &Offer<'a>) {
        let place = offer.schema.map(|node| self.graph.read(node, "body", Direction::Request)).unwrap_or_default();
        let schema = &self.graph[place.id];
        let description = offer.owner.text("description").or(place.description).or(schema.description);
        let is_vague = !schema.declares_properties && schema.items.is_none() && schema.choices.is_empty();
        let example = offer.example.or(schema.example).filter(|example| is_vague && example.is_object());
        let is_file = schema.binary && schema.is(Types::STRING);
        let media = match Media::of(offer.media_type) {
            Media::Any if is_file => Media::Binary,
            // Some generators label the text of a form, or any upload, with a type that has structure.
            Media::Form if schema.is(Types::STRING) => Media::Text,
            Media::Multipart if is_file => Media::Binary,
            Media::Binary if schema.is(Types::OBJECT) && schema.declares_properties => Media::OtherJson,
            media => media,
        };
        let content_type = match media {
            Media::Multipart if is_concrete(essence(offer.media_type)) => essence(offer.media_type),
            Media::Multipart => "multipart/form-data",
            _ if is_concrete(offer.media_type) && Media::of(offer.media_type) != Media::Multipart => offer.media_type,
            Media::Text => "text/plain",
            Media::Binary => "application/octet-stream",
            _ => "application/json",
        };
        let text = |binary| Schema { binary, ..Schema::of(Types::STRING) };
        let (flat, whole) = match media {
            Media::Binary => (None, self.graph.add(text(true))),
            Media::Text
                if is_file || [Types::OBJECT, Types::ARRAY].iter().any(|&types| schema.types.contains(types)) =>
            {
                (None, self.graph.add(text(false)))
            }
            Media::JsonLines if !schema.is(Types::ARRAY) => {
                let items = offer.item_schema.map(|node| self.graph.read(node, "item", Direction::Request));
                let types = if items.is_some() { Types::ARRAY } else { Types::ARRAY | Types::STRING };
                (None, self.graph.add(Schema { items, ..Schema::of(types) }))
            }
            _ => (self.graph.flatten(place.id), place),
        };

        let required = offer.owner.flag("required");
        let fields = |multipart| {
            let properties = flat.iter().flat_map(|flat| &flat.properties);
            properties.filter_map(|(name, place)| self.field(name, place, offer.fields, multipart)).collect()
        };
        let format = match media {
            Media::Json | Media::OtherJson | Media::JsonPatch | Media::Any => Format::Json,
            Media::Form => Format::Form(fields(false)),
            Media::Multipart => Format::Multipart(fields(true)),
            Media::JsonLines => Format::JsonLines,
            Media::Text => Format::Text,
            Media::Binary => Format::Binary,
        };
        if flat.is_none() {
            // Only JSON can write null.
            let unsent_if_empty = (required && format != Format::Json).then_some(Types::NULL);
            let schema = Use { description, unsent_if_empty, ..whole };
            request.inputs.push(Input::new("body", Slot::Body, schema, required));
        }
        let Flattened { properties, required: needed, others, alternatives } = flat.unwrap_or_default();
        for (name, mut place) in properties {
            if matches!(format, Format::Multipart(_)) && self.is_untyped_file(name, &place, offer.fields) {
                let description = place.description.or(self.graph[place.id].description);
                place = Use { description, ..self.graph.add(text(true)) };
            }
            if needed.contains(name) {
                place.unsent_if_empty = unsent_if_empty(&format, name);
            }
            request.inputs.push(Input::new(name, Slot::Member, place, needed.contains(name)));
        }
        request.body =
            Some(BodyShape { content_type: content_type.into(), format, required, others, alternatives, example });
    }

    /// How a member of a form is written, if not in the default way.
    fn field(&self, name: &str, place: &Use<'a>, fields: Option<&Node>, multipart: bool) -> Option<Field> {
        let written = fields.and_then(|fields| fields.get(name));
        let content_type = written.and_then(|field| field.text("contentType")).map(essence);
        let styled =
            written.filter(|field| ["style", "explode", "allowReserved"].iter().any(|k| field.get(k).is_some()));
        let is_json = content_type.map_or(self.graph[place.id].is(Types::OBJECT), |media| Media::of(media).is_json());
        let encoding = match styled {
            Some(field) => self.encoding(field, Slot::Member),
            None if is_json && !multipart => Encoding { style: Style::Json, ..Encoding::SIMPLE },
            None => Encoding::FORM,
        };
        let file = multipart && (self.holds_files(place) || self.is_untyped_file(name, place, fields));
        let content_type = content_type.filter(|media| multipart && is_concrete(media)).map(str::to_owned);
        let in_style = encoding != Encoding::FORM || styled.is_some() && !multipart;
        (file || content_type.is_some() || in_style).then(|| Field { name: name.into(), encoding, content_type, file })
    }

    fn holds_files(&self, place: &Use<'a>) -> bool {
        let is_file = |place: &Use| self.graph[place.id].binary;
        let has_files = |place: &Use| is_file(place) || self.graph[place.id].items.as_ref().is_some_and(is_file);
        let branches = self.graph[place.id].choices.iter().flatten();
        let says_what = |branch: &&Use| branch.id != SchemaId::ANYTHING && self.graph[branch.id].types != Types::NULL;
        let mut branches = branches.filter(says_what).peekable();
        has_files(place) || branches.peek().is_some() && branches.all(has_files)
    }

    /// From OpenAPI 3.1, a file may be a schema with no type, under the `contentType` of its bytes.
    fn is_untyped_file(&self, name: &str, place: &Use<'a>, fields: Option<&Node>) -> bool {
        let content_type = fields.and_then(|fields| fields.get(name)?.text("contentType"));
        let schema = &self.graph[place.id];
        let is_untyped = schema.types == Types::ALL && schema.choices.is_empty() && !schema.declares_properties;
        is_untyped && (schema.binary || content_type.is_some_and(|media| Media::of(media) == Media::Binary))
    }

    /// Swagger 2's `formData` parameters.
    fn add_form_data(&mut self, request: &mut Request<'a>, declared: &[&Declared<'a>], only_multipart: bool) {
        let mut inputs: Vec<_> =
            declared.iter().map(|field| self.parameter(field.name, Slot::Member, field.node)).collect();
        inputs.iter_mut().for_each(refuse_empty);
        let field = |input: &Input<'a>| {
            let file = self.holds_files(&input.schema);
            let encoding = if file { Encoding::FORM } else { input.encoding };
            Field { name: input.name.clone(), encoding, content_type: None, file }
        };
        let fields: Vec<_> = inputs.iter().map(field).collect();
        let (content_type, format) = if only_multipart || fields.iter().any(|field| field.file) {
            ("multipart/form-data".into(), Format::Multipart(fields))
        } else {
            ("application/x-www-form-urlencoded".into(), Format::Form(fields))
        };
        let required = inputs.iter().any(|input| input.required);
        request.body =
            Some(BodyShape { content_type, format, required, others: None, alternatives: Vec::new(), example: None });
        request.inputs.extend(inputs);
    }
}

/// The types whose empty values would leave this member out of a body.
fn unsent_if_empty(format: &Format, name: &str) -> Option<Types> {
    let (Format::Form(fields) | Format::Multipart(fields)) = format else { return None };
    let is_json = |field: &Field| {
        field.encoding.style == Style::Json || field.content_type.as_deref().is_some_and(|one| Media::of(one).is_json())
    };
    Some(match fields.iter().find(|field| field.name == name) {
        Some(field) if !field.file && is_json(field) => Types::NULL,
        Some(field) if matches!(format, Format::Form(_)) || field.encoding != Encoding::FORM => EMPTY_IN_A_STYLE,
        // An object is sent as JSON text.
        _ => Types::NULL | Types::ARRAY,
    })
}
