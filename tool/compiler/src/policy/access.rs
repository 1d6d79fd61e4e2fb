//! Compiles access rules. A rule that could never apply is a slip, and in a `deny` a dangerous one, so it is an error.

use std::collections::HashMap;

use toolweir_openapi::{Diagnostic, Tool, is_glob};
use toolweir_policy::expr::Expr;
use toolweir_policy::{self as policy, Kind};
use wildmatch::WildMatch;

use super::condition;
use super::error::PolicyError;
use super::identity::check_scopes;
use crate::Project;
use crate::config::{Located, Permission, Rule, hint};

pub fn compile(project: &Project, rules: &[Located<Rule>]) -> Result<Vec<policy::Rule>, Diagnostic> {
    let checker = Checker { project, tools: project.tools().map(|tool| (tool.name.as_str(), tool)).collect() };
    let compile = |(rule, number): (&Located<Rule>, usize)| {
        let name = rule.name.clone().unwrap_or_else(|| number.to_string());
        checker.check(rule).map_err(|cause| rule.error(&project.file, format!("access rule {name}: {cause}")))?;
        let when = rule.when.as_ref().map(|when| {
            let compiled = checker.condition(rule, when);
            compiled.map_err(|cause| when.error(&project.file, format!("access rule {name}: `when`: {cause}")))
        });
        let permissions = if rule.deny.is_empty() { &rule.allow } else { &rule.deny };
        let globs = [(Kind::Tool, &rule.tools), (Kind::Prompt, &rule.prompts), (Kind::Resource, &rule.resources)];
        Ok(policy::Rule {
            when: when.transpose()?,
            name,
            denies: !rule.deny.is_empty(),
            discover: permissions.contains(&Permission::Discover),
            call: permissions.contains(&Permission::Call),
            globs: globs.iter().flat_map(|(kind, globs)| globs.iter().map(|glob| (*kind, glob.clone()))).collect(),
            backends: rule.backends.to_vec(),
            effects: rule.effects.iter().copied().collect(),
            scopes: rule.scopes.to_vec(),
            claims: rule.claims.iter().map(|(name, values)| (name.clone(), values.to_vec())).collect(),
        })
    };
    rules.iter().zip(1..).map(compile).collect()
}

struct Checker<'a> {
    project: &'a Project,
    tools: HashMap<&'a str, &'a Tool>,
}

impl Checker<'_> {
    fn check(&self, rule: &Rule) -> Result<(), PolicyError> {
        let config = &self.project.config;
        if rule.allow.is_empty() == rule.deny.is_empty() {
            return Err(PolicyError::AllowOrDeny);
        }
        if rule.when.is_some() && !rule.allow.contains(&Permission::Call) && !rule.deny.contains(&Permission::Call) {
            return Err(PolicyError::WhenWithoutCall);
        }
        if config.identity.is_none() && !(rule.scopes.is_empty() && rule.claims.is_empty()) {
            return Err(PolicyError::NeedsIdentity);
        }
        check_scopes(&rule.scopes)?;
        let backends = || config.backends.keys().map(|name| &*name.value);
        if let Some(unknown) = rule.backends.iter().find(|name| !backends().any(|known| known == *name)) {
            return Err(PolicyError::UnknownBackend { name: unknown.clone(), hint: hint(unknown, backends()) });
        }
        let is_idle = |glob: &&String| !self.project.may_name_mcp_tool(glob) && self.matching(glob).next().is_none();
        match rule.tools.iter().filter(|glob| !self.is_of_search(glob)).find(is_idle) {
            Some(glob) => {
                Err(PolicyError::NoMatchingTool { glob: glob.clone(), hint: hint(glob, self.tools.keys().copied()) })
            }
            None => Ok(()),
        }
    }

    /// These need no rule, but to allow them does no harm.
    fn is_of_search(&self, name: &str) -> bool {
        self.project.config.search.is_some() && toolweir_search::own_tools::added(true).iter().any(|own| own.0 == name)
    }

    /// Where all the rule's tools are known, a condition may read only what one of them takes.
    fn condition(&self, rule: &Rule, source: &str) -> Result<Expr, PolicyError> {
        let when = condition::compile(source)?;
        let is_open = rule.tools.is_empty()
            || !rule.prompts.is_empty()
            || rule.tools.iter().any(|glob| self.project.may_name_mcp_tool(glob));
        let plans = || rule.tools.iter().flat_map(|glob| self.matching(glob)).map(|tool| &tool.plan);
        let names = || plans().flat_map(|plan| plan.arguments.entries()).map(|argument| argument.name.as_str());
        let is_taken =
            |name: &str| is_open || plans().any(|plan| plan.undeclared.is_some()) || names().any(|known| known == name);
        match condition::arguments(&when).into_iter().find(|name| !is_taken(name)) {
            Some(name) => Err(PolicyError::UnknownArgument { name: name.into(), hint: hint(name, names()) }),
            None => Ok(when),
        }
    }

    fn matching(&self, glob: &str) -> impl Iterator<Item = &Tool> {
        let pattern = is_glob(glob).then(|| WildMatch::new(glob));
        let covered =
            pattern.into_iter().flat_map(|glob| self.project.tools().filter(move |tool| glob.matches(&tool.name)));
        self.tools.get(glob).copied().into_iter().chain(covered)
    }
}
