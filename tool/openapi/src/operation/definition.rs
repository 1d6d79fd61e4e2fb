//! A tool as `tools/list` gives it.

use toolweir_catalogue::{Definition, Mirrored};
use toolweir_json::{Object, object};

use super::input::{Request, Slot};
use super::shaping::Combined;
use super::{Compiler, Operation};
use crate::Effect;
use crate::document::{Node, parse};
use crate::schema::{Root, Use};

/// A longer summary is a paragraph, which no client has room for as a title.
const MAX_TITLE_CHARS: usize = 100;
/// More alternatives than this are not worth their tokens.
const MAX_ALTERNATIVES: usize = 8;
const MAX_EXAMPLE_BYTES: usize = 1024;

impl<'a> Compiler<'a> {
    pub(super) fn definition(
        &self,
        operation: &Operation<'a>,
        name: &str,
        effect: Effect,
        request: &Request<'a>,
        output: Option<Use<'a>>,
        shaping: &Combined<'a>,
    ) -> (Definition, Vec<Mirrored>) {
        let defaults: Vec<Option<Node>> =
            request.arguments().map(|input| parse(input.default.as_ref()?, 0).ok()).collect();
        let properties = request.arguments().zip(&defaults).map(|(input, default)| {
            (input.name.as_str(), Use { default: default.as_ref().or(input.schema.default), ..input.schema })
        });
        let properties: Vec<_> = properties.collect();
        let required: Vec<_> = request.arguments().filter(|one| request.demands(one)).map(|one| &*one.name).collect();
        let others = request.undeclared();
        let input = self.graph.write(&Root::Arguments { properties: &properties, required: &required, others });

        let description = shaping.last(|layer| layer.description.clone());
        let description = description.unwrap_or_else(|| description_of(operation)) + &body_rules(request);
        self.document.budget().spend_on_text(description.len());
        let write = |output: Option<Use<'a>>| {
            object(|tool| {
                tool.string("name", name).string("title", &title(operation)).string("description", &description);
                tool.raw("inputSchema", &input.json);
                if let Some(output) = output {
                    tool.raw("outputSchema", &self.graph.write(&Root::Value(output)).json);
                }
                tool.object("annotations", |hints| write_hints(hints, effect, &operation.method));
            })
        };
        let legacy = output.filter(|output| !self.is_object(output)).map(|_| write(None));
        (Definition { modern: write(output), legacy }, input.mirrored)
    }
}

fn title(operation: &Operation<'_>) -> String {
    let is_short = |summary: &&str| summary.chars().count() <= MAX_TITLE_CHARS && !summary.contains('\n');
    operation.node.text("summary").filter(is_short).map_or_else(|| operation.label(), Into::into)
}

fn description_of(operation: &Operation<'_>) -> String {
    let texts = |node: &Node| match (node.text("summary"), node.text("description")) {
        (Some(summary), Some(more)) if !more.starts_with(summary.trim_end_matches('.')) => {
            Some(format!("{summary}\n\n{more}"))
        }
        (summary, more) => more.or(summary).map(str::to_owned),
    };
    let of_path = || Some(format!("{}\n\n{}", operation.label(), texts(operation.item)?));
    let text = texts(operation.node).or_else(of_path).unwrap_or_else(|| operation.label());
    if operation.node.flag("deprecated") { format!("Deprecated. {text}") } else { text }
}

/// What there is to know of the body that a flat list of arguments cannot say.
fn body_rules(request: &Request<'_>) -> String {
    let mut rules = String::new();
    let needed: Vec<_> = request.needed_with_body().map(|input| input.name.as_str()).collect();
    if !needed.is_empty() {
        rules += &format!("\n\nThe request body needs: {}.", needed.join(", "));
    }
    let alternatives = request.body.as_ref().map_or(&[][..], |body| &body.alternatives);
    if (2..=MAX_ALTERNATIVES).contains(&alternatives.len()) {
        let sets = alternatives.iter().map(|members| {
            let arguments =
                request.arguments().filter(|one| one.slot == Slot::Member && members.contains(&&*one.wire_name));
            arguments.map(|input| input.name.as_str()).collect::<Vec<_>>().join(" + ")
        });
        let sets: Vec<_> = sets.collect();
        if sets.iter().all(|set| !set.is_empty()) {
            rules += &format!("\n\nGive one of: {}.", sets.join(" | "));
        }
    }
    let example = request.body.as_ref().and_then(|body| body.example).map(Node::to_json);
    if let Some(example) = example.filter(|example| example.len() <= MAX_EXAMPLE_BYTES) {
        rules += &format!("\n\nAn example of the request body: {example}");
    }
    rules
}

fn write_hints(hints: &mut Object<'_>, effect: Effect, method: &str) {
    let destructive = match effect {
        Effect::Read => Some(false),
        Effect::Irreversible => Some(true),
        // A POST may add or destroy. With no hint, clients assume the worse.
        Effect::Idempotent | Effect::Write => matches!(method, "PUT" | "PATCH" | "DELETE").then_some(true),
    };
    let idempotent = matches!(effect, Effect::Read | Effect::Idempotent);
    let all = [
        ("readOnlyHint", Some(effect == Effect::Read)),
        ("destructiveHint", destructive),
        ("idempotentHint", Some(idempotent)),
    ];
    for (hint, value) in all {
        if let Some(value) = value {
            hints.raw(hint, if value { "true" } else { "false" });
        }
    }
}
