//! What a config asks for each tool.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use toolweir_catalogue::Effect;
use toolweir_policy::{ExactNames, Globs, Kind};

use crate::pointer::EVERY;
use crate::task::Task;
use crate::{Pointer, Scalar};

/// The `state` section of a filter's settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// By exact name. A REST tool's rule is complete; an MCP tool's lies over those of `mcp_globs`.
    pub tools: BTreeMap<String, Rule>,
    /// For the tools of MCP servers, whose names are not known in advance. Weakest first.
    pub mcp_globs: Vec<(String, Rule)>,
    pub handles: Vec<Handle>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Of a REST tool, only if it is irreversible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// Whether a client that cannot elicit may confirm by calling again with a token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub two_step: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    /// The ids in the tool's result that become handles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seals: Vec<Spot>,
    /// The arguments that must be handles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opens: Vec<Spot>,
}

/// One kind of handle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handle {
    pub name: String,
    pub version: String,
    pub ttl_ms: u64,
    /// The tools that issue it, for people and models to read.
    pub issuers: String,
}

/// Where handles of one kind lie in a result or in arguments.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spot {
    /// A position in [`Settings::handles`].
    pub handle: usize,
    pub at: Pointer,
    /// What the backend takes here.
    #[serde(default)]
    pub scalar: Scalar,
}

impl Spot {
    /// The key that the id stands under.
    pub(crate) fn key(&self) -> Option<&str> {
        self.at.0.iter().rfind(|step| *step != EVERY).map(String::as_str)
    }
}

impl Rule {
    pub fn needs_confirmation(&self) -> bool {
        self.effect == Some(Effect::Irreversible)
    }

    pub fn allows_two_step(&self) -> bool {
        self.needs_confirmation() && self.two_step == Some(true)
    }

    pub fn seals_tokens(&self) -> bool {
        self.needs_confirmation() || self.has_handles() || self.task.is_some()
    }

    /// Whether the gateway has to see a call's result before the client does.
    pub fn reads_result(&self) -> bool {
        self.seals_tokens() || self.undo.is_some()
    }

    pub fn changes_definition(&self) -> bool {
        self.effect.is_some() || self.has_handles() || self.task.is_some()
    }

    pub fn has_handles(&self) -> bool {
        !(self.seals.is_empty() && self.opens.is_empty())
    }

    fn over(&self, weaker: &Self) -> Self {
        Self {
            effect: self.effect.or(weaker.effect),
            two_step: self.two_step.or(weaker.two_step),
            undo: self.undo.as_ref().or(weaker.undo.as_ref()).cloned(),
            ..self.clone()
        }
    }
}

/// [`Settings`], ready for look-ups.
#[derive(Default)]
pub struct Rules {
    tools: FxHashMap<String, Rule>,
    /// Each glob's number is a position in `by_glob`.
    mcp_globs: Globs,
    by_glob: Vec<Rule>,
    pub handles: Vec<Handle>,
}

impl Rules {
    pub fn new(Settings { tools, mcp_globs, handles }: Settings) -> Self {
        let mut globs = Globs::default();
        mcp_globs.iter().enumerate().for_each(|(position, (glob, _))| globs.insert(glob, position));
        let by_glob = mcp_globs.into_iter().map(|(_, rule)| rule).collect();
        Self { tools: tools.into_iter().collect(), mcp_globs: globs, by_glob, handles }
    }

    /// Whether any rule is like this.
    pub fn any(&self, like: impl FnMut(&Rule) -> bool) -> bool {
        self.tools.values().chain(&self.by_glob).any(like)
    }

    pub fn add_names_to(&self, names: &mut ExactNames) {
        for (name, rule) in &self.tools {
            let effect = rule.effect.map(|_| "effect");
            let setting = effect.or(rule.two_step.map(|_| "confirm")).or(rule.has_handles().then_some("handles"));
            match setting {
                Some(setting) => names.add_restricted(Kind::Tool, name, setting, None),
                None => names.add(Kind::Tool, name),
            }
        }
        for undo in self.tools.values().chain(&self.by_glob).filter_map(|rule| rule.undo.as_ref()) {
            names.add(Kind::Tool, undo);
        }
    }

    pub fn of_rest_tool(&self, name: &str) -> Option<&Rule> {
        self.tools.get(name)
    }

    pub fn of_mcp_tool(&self, name: &str) -> Option<Cow<'_, Rule>> {
        let globs = self.mcp_globs.weakest_first(name).filter_map(|position| self.by_glob.get(position));
        let layers = globs.chain(self.tools.get(name)).map(Cow::Borrowed);
        layers.reduce(|weaker, stronger| Cow::Owned(stronger.over(&weaker)))
    }
}
