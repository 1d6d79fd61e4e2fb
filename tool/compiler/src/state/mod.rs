//! Turns `effect`, `confirm`, `undo`, `task` and `handles` into the rules that the filter runs, and checks them.

mod error;
mod handles;
mod task;

use std::collections::HashMap;
use std::time::Duration;

use toolweir_json::{Value, scan_reply};
use toolweir_openapi::{Confirm, Diagnostic, Effect, Shaping, Tool, is_glob};
use toolweir_state::{Pointer, Rule, Rules, Scalar, Settings, definition};

use self::error::StateError;
use crate::config::suggestion;
use crate::{Host, Project};

/// A config's REST tools by name, while its rules are made.
struct Resolver<'a> {
    project: &'a Project,
    rest: HashMap<&'a str, &'a Tool>,
}

impl Project {
    /// Makes the rules, and changes the REST tools' definitions to suit them.
    pub(crate) fn resolve_state(&mut self) -> Result<(), Diagnostic> {
        let resolver = Resolver { project: self, rest: self.tools().map(|tool| (&*tool.name, tool)).collect() };
        self.state = resolver.settings()?;
        for tool in self.services.iter_mut().flatten().flat_map(|service| &mut service.tools) {
            let Some(rule) = self.state.tools.get(&tool.name) else { continue };
            for text in [&mut tool.definition].into_iter().chain(&mut tool.legacy_definition) {
                if let Some(changed) = scanned(text, |tool| definition::adapt(tool, rule, &self.state.handles)) {
                    *text = changed;
                }
            }
            tool.plan.reply.output.take_if(|_| rule.task.is_some());
        }
        Ok(())
    }

    /// Whether an entry of `tools` says something that holds for an MCP server's tools, and may name one.
    pub(crate) fn sets_mcp_conduct(&self, key: &str, shaping: &Shaping) -> bool {
        rule_of(shaping) != Rule::default() && self.may_name_mcp_tool(key)
    }

    /// A control plane runs several replicas, and a confirmation in one's memory means nothing to the next.
    pub(crate) fn check_ledger(&self, host: Host) -> Result<(), Diagnostic> {
        let irreversible = self.config.tools.iter().find(|(_, shaping)| shaping.effect == Some(Effect::Irreversible));
        match irreversible.filter(|_| host.is_shared() && self.config.ledger.is_none()) {
            Some((key, _)) => Err(key.error(
                &self.file,
                format!(
                    "`{}` is irreversible, and on {host} that needs a `ledger`: etcd, or memory for one replica",
                    key.value
                ),
            )),
            None => Ok(()),
        }
    }
}

impl Resolver<'_> {
    fn settings(&self) -> Result<Settings, Diagnostic> {
        let Project { config, file, .. } = self.project;
        let mut settings = Settings::default();
        for (key, shaping) in &config.tools {
            let fault = |cause: StateError| key.error(file, format!("`{}`: {cause}", key.value));
            shaping.undo.iter().try_for_each(|undo| self.any_tool(undo).map(drop)).map_err(fault)?;
            let names_rest_tool = self.rest.contains_key(shaping.name.as_deref().unwrap_or(key));
            if is_glob(key) && self.project.sets_mcp_conduct(key, shaping) {
                settings.mcp_globs.push((key.value.clone(), rule_of(shaping)));
            } else if !names_rest_tool && self.project.sets_mcp_conduct(key, shaping) {
                settings.tools.insert(key.value.clone(), rule_of(shaping));
            }
            if shaping.task.is_some() && !names_rest_tool && !is_glob(key) {
                return Err(fault(StateError::TaskOfMcpTool));
            }
        }
        for tool in self.project.tools() {
            let rule = self.rest_rule(tool).map_err(|cause| self.error_about(tool, &cause))?;
            settings.tools.extend((rule != Rule::default()).then(|| (tool.name.clone(), rule)));
        }
        for (name, handle) in &config.handles {
            let fault = |cause: StateError| name.error(file, format!("handle `{}`: {cause}", &*name.value));
            self.add_handle(&mut settings, name, handle).map_err(fault)?;
        }
        self.check_confirm(&settings)?;
        Ok(settings)
    }

    fn rest_rule(&self, tool: &Tool) -> Result<Rule, StateError> {
        let confirms = tool.effect == Effect::Irreversible;
        let rule = Rule {
            // The catalogue and the tool's route see to every other effect.
            effect: confirms.then_some(tool.effect),
            two_step: (confirms && tool.conduct.confirm == Some(Confirm::TwoStep)).then_some(true),
            undo: tool.conduct.undo.clone(),
            task: tool.conduct.task.as_ref().map(|task| self.task(task)).transpose()?,
            ..Rule::default()
        };
        if rule.allows_two_step() && argument_type(tool, &named(definition::TOKEN_ARGUMENT)).is_some() {
            return Err(StateError::TokenArgumentTaken);
        }
        Ok(rule)
    }

    /// `confirm` alone asks nobody, and whoever wrote it believes otherwise.
    fn check_confirm(&self, settings: &Settings) -> Result<(), Diagnostic> {
        let (rules, entries) = (Rules::new(settings.clone()), &self.project.config.tools);
        let any_confirms = rules.any(Rule::needs_confirmation);
        for (key, shaping) in entries.iter().filter(|(_, shaping)| shaping.confirm.is_some()) {
            let confirms = match self.rest.get(shaping.name.as_deref().unwrap_or(key)) {
                _ if is_glob(key) => any_confirms,
                Some(tool) => tool.effect == Effect::Irreversible,
                None => rules.of_mcp_tool(key).is_some_and(|rule| rule.needs_confirmation()),
            };
            if !confirms {
                let cause = format!("`{}`: `confirm` does nothing without `effect: irreversible`", key.value);
                return Err(key.error(&self.project.file, cause));
            }
        }
        Ok(())
    }

    /// A REST tool, or `None` for a name that an MCP server may have.
    fn any_tool(&self, name: &str) -> Result<Option<&Tool>, StateError> {
        match self.rest_tool(name) {
            Err(_) if !is_glob(name) && self.project.may_name_mcp_tool(name) => Ok(None),
            found => found.map(Some),
        }
    }

    fn rest_tool(&self, name: &str) -> Result<&Tool, StateError> {
        self.rest.get(name).copied().ok_or_else(|| {
            let suggestion = suggestion(name, self.project.tools().map(|tool| tool.name.as_str()));
            StateError::UnknownTool { name: name.into(), suggestion }
        })
    }

    fn error_about(&self, tool: &Tool, cause: &StateError) -> Diagnostic {
        let Project { config, file, .. } = self.project;
        let entry = config.tools.iter().find(|(key, shaping)| shaping.name.as_deref().unwrap_or(key) == tool.name);
        let cause = format!("`{}`: {cause}", tool.name);
        entry.map_or_else(|| Diagnostic::in_file(file, &cause), |(key, _)| key.error(file, &cause))
    }
}

fn rule_of(shaping: &Shaping) -> Rule {
    let two_step = shaping.confirm.map(|confirm| confirm == Confirm::TwoStep);
    Rule { effect: shaping.effect, two_step, undo: shaping.undo.clone(), ..Rule::default() }
}

fn named(argument: &str) -> Pointer {
    Pointer(vec![argument.to_owned()])
}

/// `None` if the tool has no such argument.
fn argument_type(tool: &Tool, at: &Pointer) -> Option<Scalar> {
    scanned(&tool.definition, |definition| definition::scalar_at(definition.get("inputSchema")?, at))
}

fn pointer(text: &str) -> Result<Pointer, StateError> {
    text.parse().map_err(StateError::NotAPointer)
}

fn no_such_argument(tool: &Tool, argument: &str) -> StateError {
    let known = tool.plan.arguments.entries().iter().map(|argument| argument.name.clone()).collect();
    StateError::UnknownArgument { tool: tool.name.clone(), argument: argument.into(), known }
}

fn scanned<T>(definition: &str, read: impl FnOnce(Value<'_>) -> Option<T>) -> Option<T> {
    read(scan_reply(definition.as_bytes(), usize::MAX).ok()?.root())
}

fn milliseconds(key: &'static str, given: Option<Duration>, default: Duration) -> Result<u64, StateError> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(3650 * 24 * 3600);
    let duration = Some(given.unwrap_or(default)).filter(|duration| allowed.contains(duration));
    duration.map(|duration| duration.as_millis() as u64).ok_or(StateError::DurationOutOfRange { key })
}
