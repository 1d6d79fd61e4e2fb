//! Applying a config's changes to an operation's inputs.

use serde_json::json;
use toolweir_catalogue::{Source, Types};
use toolweir_mcp::mirror::is_token;

use super::Compiler;
use super::input::{Input, Request, Slot};
use super::parameters::is_proxy_header;
use super::template;
use crate::document::{Flaw, Map, Set, parse};
use crate::names::is_glob;
use crate::schema::{Schema, fit};
use crate::{ArgumentShaping, Shaping};

/// The entries of [`Options::tools`](crate::Options::tools) that match one tool, weakest first.
pub struct Combined<'a> {
    entries: Vec<&'a (String, Shaping)>,
}

pub fn combine<'a>(entries: impl Iterator<Item = &'a (String, Shaping)>) -> Combined<'a> {
    Combined { entries: entries.collect() }
}

impl<'a> Combined<'a> {
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &'a Shaping> {
        self.entries.iter().map(|(_, shaping)| shaping)
    }

    /// A setting from the strongest entry that has it.
    pub fn last<T>(&self, setting: impl FnMut(&'a Shaping) -> Option<T>) -> Option<T> {
        self.layers().rev().find_map(setting)
    }

    /// A fault in the setting under `keys`, of the strongest entry that has it.
    pub fn flaw(&self, keys: &[&str], cause: impl Into<String>) -> Flaw {
        let has_it = |shaping| keys.iter().try_fold(&json!(shaping), |setting, key| setting.get(key)).is_some();
        let entry = self.entries.iter().rfind(|(_, shaping)| has_it(shaping)).or(self.entries.last());
        Flaw::in_setting(&[&["tools", entry.map_or("", |(key, _)| key)], keys].concat(), cause)
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn shape(&mut self, request: &mut Request<'a>, shaping: &Combined<'a>) -> Result<(), Flaw> {
        if shaping.entries.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = request.inputs.iter().map(|input| input.name.clone()).collect();
        for (key, layer) in &shaping.entries {
            for (name, change) in &layer.arguments {
                let wrong = |cause| Flaw::in_setting(&["tools", key, "arguments", name], cause);
                // What a glob fixes must hold wherever the service reads that name, even where a clash has renamed it.
                let covers_namesakes = is_glob(key) && (change.value.is_some() || change.claim.is_some());
                for (input, own) in request.inputs.iter_mut().zip(&names) {
                    if own == name
                        || covers_namesakes && input.is_at(input.slot, name) && !layer.arguments.contains_key(own)
                    {
                        self.shaped_arguments.insert((key, name));
                        self.change(input, change).map_err(|cause| wrong(format!("the argument `{name}` {cause}")))?;
                    }
                }
                if !is_glob(key) && !names.contains(name) {
                    return Err(wrong(format!(
                        "it has no argument `{name}`; its arguments are [{}]",
                        names.join(", ")
                    )));
                }
            }
        }
        let mut taken = Set::default();
        if let Some(input) = request.arguments().find(|input| !taken.insert(&input.name)) {
            return Err(shaping.flaw(&["arguments"], format!("two arguments would be named `{}`", input.name)));
        }
        add_templates(request, shaping)
    }

    fn change(&self, input: &mut Input<'a>, change: &'a ArgumentShaping) -> Result<(), String> {
        let schema = &self.graph[input.schema.id];
        if let Some(name) = &change.name {
            input.name.clone_from(name);
        }
        input.schema.description = change.description.as_deref().or(input.schema.description);
        input.template_only |= change.template_only;
        input.slashes |= change.slashes;
        match &change.value {
            Some(serde_json::Value::Null) => (input.fixed, input.template_only) = (Some(Source::Withheld), true),
            Some(value) => input.fixed = Some(Source::Fixed(checked(value, schema, input.schema.unsent_if_empty)?)),
            None => {}
        }
        if let Some(claim) = &change.claim {
            if change.value.is_some() {
                return Err("takes `value` or `claim`, not both".into());
            }
            input.fixed = Some(Source::Claim(claim.clone()));
        }
        if let Some(default) = &change.default {
            input.default = Some(checked(default, schema, input.schema.unsent_if_empty)?);
        }
        if input.slot == Slot::Path && input.template_only {
            return Err("is part of the path, so it must be sent".into());
        }
        Ok(())
    }
}

/// A config's value as JSON text of the argument's type.
fn checked(value: &serde_json::Value, schema: &Schema<'_>, unsent_if_empty: Option<Types>) -> Result<String, String> {
    let is_unsent = |types: Types| match value {
        serde_json::Value::Null => true,
        serde_json::Value::Array(items) => items.is_empty() && types.contains(Types::ARRAY),
        serde_json::Value::Object(members) => members.is_empty() && types.contains(Types::OBJECT),
        _ => false,
    };
    if unsent_if_empty.is_some_and(is_unsent) {
        return Err(format!("cannot be {value}: it is required, and an empty value is not sent"));
    }
    let fitted = parse(&value.to_string(), 0).ok().and_then(|node| fit(&node, schema.types));
    let allowed = |json: &String| schema.values.as_ref().is_none_or(|values| values.contains(json));
    fitted.filter(allowed).ok_or_else(|| format!("cannot be {value}: its schema does not allow that"))
}

/// An input that a template replaces stays an argument only if some template uses it.
fn add_templates<'a>(request: &mut Request<'a>, shaping: &Combined<'a>) -> Result<(), Flaw> {
    let mut templates = Map::default();
    for own in shaping.layers().map(|layer| &layer.request) {
        for (slot, named) in Slot::PARAMETERS.into_iter().zip([&own.path, &own.query, &own.headers, &own.cookies]) {
            for (name, template) in named {
                let key = if slot == Slot::Header { name.to_ascii_lowercase() } else { name.clone() };
                templates.insert((slot, key), (slot, name.as_str(), template.as_str()));
            }
        }
    }
    request.templates = templates.into_values().collect();
    request.body_template = shaping.last(|layer| layer.request.body.as_deref());

    for &(slot, name, _) in &request.templates {
        let is_allowed = match slot {
            Slot::Path => request.inputs.iter().any(|input| input.is_at(slot, name)),
            Slot::Header => is_token(name) && !is_proxy_header(name) && !name.eq_ignore_ascii_case("content-type"),
            Slot::Cookie => is_token(name),
            _ => true,
        };
        if !is_allowed {
            let cause = format!("`request` cannot set `{name}` in the {}", slot.name());
            return Err(shaping.flaw(&["request", slot.key_in_config(), name], cause));
        }
    }
    let texts = request.templates.iter().map(|(.., template)| *template).chain(request.body_template);
    let used: Set<_> = texts.flat_map(template::arguments).collect();
    request.inputs.retain_mut(|input| {
        let in_body = request.body_template.is_some() && !input.slot.is_parameter();
        let replaced = in_body || input.is_replaced_by(&request.templates);
        input.in_template = used.contains(input.name.as_str());
        let stays = !replaced || input.template_only || input.in_template;
        input.template_only |= replaced;
        stays
    });
    // A caller's own `Cookie` header would come first, and so count.
    let is_fixed_cookie = |input: &Input| input.slot == Slot::Cookie && input.fixed.is_some();
    if request.inputs.iter().any(is_fixed_cookie) || request.templates.iter().any(|one| one.0 == Slot::Cookie) {
        request
            .inputs
            .retain(|input| !input.is_at(Slot::Header, "cookie") || input.fixed.is_some() || input.template_only);
    }
    Ok(())
}
