//! The plan that the filter runs for a call.

use toolweir_catalogue::{
    Argument, Body, Content, Credential, Encoding, Format, Member, Parameter, PathPiece, Place, Plan, ReplyPlan,
    Source, Style, Types,
};
use toolweir_json::quoted;

use super::input::{Input, Request, Slot};
use super::path::Segment;
use super::shaping::Combined;
use super::template::{self, Positions};
use super::{Compiler, Operation, select};
use crate::document::{Flaw, Map, Set};
use crate::schema::{Graph, Use};

impl<'a> Compiler<'a> {
    pub(super) fn plan(
        &mut self,
        operation: &Operation<'a>,
        request: &Request<'a>,
        output: Option<Use<'a>>,
        credentials: &[Credential],
        shaping: &Combined<'a>,
    ) -> Result<Plan, Flaw> {
        let positions: Positions = request.arguments().map(|input| input.name.as_str()).zip(0..).collect();
        let parameters = |slot| parameters(&self.graph, request, slot, &positions, shaping);

        let mut headers = parameters(Slot::Header)?;
        headers.iter_mut().for_each(|header| header.name.make_ascii_lowercase());
        if let Some(accept) = self.accept(operation).filter(|_| headers.iter().all(|header| header.name != "accept")) {
            let (source, encoding) = (Source::Fixed(quoted(&accept)), Slot::Header.default_encoding());
            headers.push(Parameter { name: "accept".into(), source, encoding });
        }
        let (query, cookies) = (parameters(Slot::Query)?, parameters(Slot::Cookie)?);
        let variables: Map<_, _> = parameters(Slot::Path)?.into_iter().map(|one| (one.name.clone(), one)).collect();
        let path = request.path.iter().map(|segment| match segment {
            Segment::Literal(text) => PathPiece::Literal(text.clone()),
            Segment::Variable(name) => PathPiece::Parameter(variables[name].clone()),
        });
        let select = shaping.last(|layer| layer.select.clone());
        select.as_deref().map(select::check).transpose().map_err(|cause| shaping.flaw(&["select"], cause))?;
        let arguments = request.arguments().map(|input| Argument {
            name: input.name.clone(),
            check: self.checks.compile(&self.graph, &input.schema),
            required: request.demands(input),
            place: if is_copied(input) { Place::Member } else { Place::Referenced },
            default: input.default.clone(),
        });
        let path = path.collect();
        let mut plan = Plan {
            method: operation.method.clone(),
            arguments: arguments.collect(),
            undeclared: request.undeclared().map(|others| self.checks.compile(&self.graph, &others)),
            path: Vec::new(),
            query,
            headers,
            cookies,
            body: self.body_plan(request, &positions).map_err(|cause| shaping.flaw(&["request", "body"], cause))?,
            credentials: Vec::new(),
            is_for_stranger: false,
            reply: ReplyPlan {
                select,
                output: output.map(|output| self.checks.compile(&self.graph, &output)),
                prepend: shaping.last(|layer| layer.prepend.clone()).unwrap_or_default(),
                append: shaping.last(|layer| layer.append.clone()).unwrap_or_default(),
                secrets: Vec::new(),
                headers: self.reply_headers(operation),
            },
        };
        let (basic, others): (Vec<_>, _) =
            credentials.iter().cloned().partition(|one| matches!(one, Credential::Basic { .. }));
        plan.credentials = others;
        plan.reply.secrets = plan.secrets().collect::<Set<_>>().into_iter().map(Into::into).collect();
        plan.credentials.extend(basic);
        // A variable in the path names an account or a project, which replies repeat as data.
        plan.path = path;
        Ok(plan)
    }

    fn body_plan(&mut self, request: &Request<'a>, positions: &Positions<'_>) -> Result<Option<Body>, String> {
        if let Some(template) = request.body_template {
            let shape = request.body.as_ref().map(|body| (body.content_type.clone(), body.format.clone()));
            let (content_type, format) = shape.unwrap_or(("application/json".into(), Format::Json));
            let content = Content::Whole(template::json(template, positions)?);
            return Ok(Some(Body { content_type, required: true, content, check: None, format }));
        }
        let Some(shape) = &request.body else { return Ok(None) };
        let content = match request.inputs.iter().find(|input| input.slot == Slot::Body) {
            Some(whole) if whole.template_only => return Ok(None),
            Some(whole) => Content::Whole(source(whole, positions)),
            None => {
                let listed = declared(request, Slot::Member).filter(|input| !is_copied(input));
                let member =
                    |input: &Input| Member { name: input.wire_name.to_string(), source: source(input, positions) };
                Content::Members(listed.map(member).collect())
            }
        };
        let mut needed = request.needed_with_body().map(|input| &*input.wire_name).peekable();
        let check = needed.peek().is_some().then(|| self.checks.requiring(needed));
        let (content_type, format) = (shape.content_type.clone(), shape.format.clone());
        Ok(Some(Body { content_type, required: shape.required, content, check, format }))
    }
}

fn parameters(
    graph: &Graph<'_>,
    request: &Request<'_>,
    slot: Slot,
    positions: &Positions<'_>,
    shaping: &Combined<'_>,
) -> Result<Vec<Parameter>, Flaw> {
    // In a path, only a config can let a value span segments. A document's `allowReserved` cannot.
    let encoding = |encoding: Encoding, slashes| match slot {
        Slot::Path => Encoding { allow_reserved: slashes, ..encoding },
        _ => encoding,
    };
    let plain = declared(request, slot).map(|input| {
        let (name, source) = (input.wire_name.to_string(), source(input, positions));
        Ok(Parameter { name, source, encoding: encoding(input.encoding, input.slashes) })
    });
    let templated = request.templates.iter().filter(|(place, ..)| *place == slot).map(|&(_, name, text)| {
        let source = template::text(text, positions)
            .map_err(|cause| shaping.flaw(&["request", slot.key_in_config(), name], cause))?;
        let used: Vec<_> =
            request.arguments().filter(|input| template::arguments(text).any(|name| name == input.name)).collect();
        let is_structured = |input: &&Input| graph[input.schema.id].is(Types::ARRAY | Types::OBJECT);
        let as_json = matches!(source, Source::Argument(_)) && used.iter().any(is_structured);
        let style = if as_json { Style::Json } else { slot.default_encoding().style };
        let whole = Encoding { style, explode: false, allow_reserved: false };
        Ok(Parameter { name: name.into(), source, encoding: encoding(whole, used.iter().any(|input| input.slashes)) })
    });
    plain.chain(templated).collect()
}

/// The inputs of a slot, but for those that a template has replaced.
fn declared<'r, 'a>(request: &'r Request<'a>, slot: Slot) -> impl Iterator<Item = &'r Input<'a>> {
    request.inputs.iter().filter(move |input| input.slot == slot && !input.is_replaced_by(&request.templates))
}

fn source(input: &Input<'_>, positions: &Positions<'_>) -> Source {
    match &input.fixed {
        _ if input.template_only => Source::Withheld,
        Some(fixed) => fixed.clone(),
        None => Source::Argument(positions[input.name.as_str()]),
    }
}

/// Whether the filter can copy the argument into the body as the caller wrote it, key and all.
fn is_copied(input: &Input<'_>) -> bool {
    let is_shaped = input.fixed.is_some() || input.default.is_some() || input.template_only || input.in_template;
    input.slot == Slot::Member && input.name == input.wire_name && !is_shaped
}
