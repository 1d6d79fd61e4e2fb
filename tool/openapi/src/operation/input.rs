//! The values that make up a request, wherever each goes.

use toolweir_catalogue::{Credential, Encoding, Format, Source};

use super::Name;
use super::path::Segment;
use crate::document::{Map, Node, Set};
use crate::schema::Use;

#[derive(Default)]
pub struct Request<'a> {
    pub path: Vec<Segment>,
    pub inputs: Vec<Input<'a>>,
    pub body: Option<BodyShape<'a>>,
    /// Parameters that shaping makes from a template: place, name and template.
    pub templates: Vec<(Slot, &'a str, &'a str)>,
    pub body_template: Option<&'a str>,
}

pub struct BodyShape<'a> {
    pub content_type: String,
    pub format: Format,
    pub required: bool,
    /// The schema of the arguments that are not declared, if the body takes any.
    pub others: Option<Use<'a>>,
    /// Sets of members, of which the service wants one.
    pub alternatives: Vec<Vec<&'a str>>,
    /// For a body whose schema says nothing of what is in it.
    pub example: Option<&'a Node>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slot {
    Path,
    Query,
    Header,
    Cookie,
    /// A property of an object body.
    Member,
    /// Any other body.
    Body,
}

pub struct Input<'a> {
    /// The name that the service knows.
    pub wire_name: Name<'a>,
    /// The name that clients know.
    pub name: String,
    pub slot: Slot,
    pub schema: Use<'a>,
    /// For a member, whether the body needs it. The body itself may be optional.
    pub required: bool,
    pub encoding: Encoding,
    /// What is always sent. The input is then no argument.
    pub fixed: Option<Source>,
    pub default: Option<String>,
    /// Whether it is sent only where a template uses it.
    pub template_only: bool,
    /// Whether some template uses it.
    pub in_template: bool,
    /// Whether a value in the path keeps its slashes.
    pub slashes: bool,
}

impl<'a> Input<'a> {
    pub fn new(name: impl Into<Name<'a>>, slot: Slot, schema: Use<'a>, required: bool) -> Self {
        let wire_name = name.into();
        let name = wire_name.to_string();
        let encoding = slot.default_encoding();
        Self {
            wire_name,
            name,
            slot,
            schema,
            required,
            encoding,
            fixed: None,
            default: None,
            template_only: false,
            in_template: false,
            slashes: false,
        }
    }

    pub fn is_at(&self, slot: Slot, name: &str) -> bool {
        self.slot == slot
            && (self.wire_name == name || slot == Slot::Header && self.wire_name.eq_ignore_ascii_case(name))
    }

    pub fn is_replaced_by(&self, templates: &[(Slot, &str, &str)]) -> bool {
        templates.iter().any(|&(slot, name, _)| self.is_at(slot, name))
    }

    /// Whether the gateway's credential goes where this input would, so that a caller must not set it.
    pub fn is_taken_by(&self, credential: &Credential) -> bool {
        match credential {
            Credential::Bearer(_) | Credential::Basic { .. } => self.is_at(Slot::Header, "authorization"),
            Credential::Header { name, .. } => self.is_at(Slot::Header, name),
            Credential::Query { name, .. } => self.is_at(Slot::Query, name),
            Credential::Cookie { name, .. } => self.is_at(Slot::Cookie, name) || self.is_at(Slot::Header, "cookie"),
        }
    }
}

impl Slot {
    pub const PARAMETERS: [Self; 4] = [Self::Path, Self::Query, Self::Header, Self::Cookie];

    /// As OpenAPI's `in` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
            Self::Member | Self::Body => "body",
        }
    }

    /// As a config's `request` has it.
    pub fn key_in_config(self) -> &'static str {
        match self {
            Self::Header => "headers",
            Self::Cookie => "cookies",
            other => other.name(),
        }
    }

    pub fn default_encoding(self) -> Encoding {
        if matches!(self, Self::Path | Self::Header) { Encoding::SIMPLE } else { Encoding::FORM }
    }

    pub fn is_parameter(self) -> bool {
        Self::PARAMETERS.contains(&self)
    }
}

impl<'a> Request<'a> {
    /// A parameter whose name another input has too becomes `<name>_<in>`.
    pub fn name_arguments(&mut self) {
        let mut uses = Map::<String, usize>::default();
        for input in &self.inputs {
            *uses.entry(input.name.clone()).or_default() += 1;
        }
        let mut taken: Set<_> = uses.keys().cloned().collect();
        for input in &mut self.inputs {
            if input.slot.is_parameter() && uses[&input.name] > 1 {
                while !taken.insert(input.name.clone()) {
                    input.name = format!("{}_{}", input.name, input.slot.name());
                }
            }
        }
    }

    /// The inputs that callers give.
    pub fn arguments(&self) -> impl Iterator<Item = &Input<'a>> + Clone {
        self.inputs.iter().filter(|input| input.fixed.is_none())
    }

    /// Whether every call must give this argument.
    pub fn demands(&self, input: &Input<'_>) -> bool {
        let has_body = self.body.as_ref().is_some_and(|body| body.required);
        input.required && input.default.is_none() && (input.slot != Slot::Member || has_body)
    }

    /// The members that an optional body needs if it is sent at all.
    pub fn needed_with_body(&self) -> impl Iterator<Item = &Input<'a>> + Clone {
        let needed = |input: &&Input| input.required && input.default.is_none() && !input.template_only;
        self.arguments().filter(needed).filter(|input| !self.demands(input))
    }

    /// The schema of the arguments that the tool does not declare, if it takes any.
    pub fn undeclared(&self) -> Option<Use<'a>> {
        self.body.as_ref().filter(|_| self.body_template.is_none())?.others
    }
}
