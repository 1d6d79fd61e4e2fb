//! The one pass over a call's arguments: each is checked, then kept for its parameter or copied into the body.

use std::ops::Range;

use toolweir_catalogue::{ArchivedCheck, ArchivedContent, ArchivedMember, ArchivedPlace, ArchivedPlan, HasName};
use toolweir_json::{Value, write_string};
use toolweir_redact::Secrets;

use super::RequestError;
use crate::check::{Checker, Mismatch, excerpt, present, suggestion};

pub(super) struct Arguments<'a> {
    /// What sources refer to, by position in the plan's arguments.
    pub referenced: Vec<(usize, Value<'a>)>,
    pub members: Members,
}

impl<'a> Arguments<'a> {
    pub fn check(
        plan: &'a ArchivedPlan,
        checks: &'a [ArchivedCheck],
        given: Option<Value<'a>>,
    ) -> Result<Self, RequestError> {
        let mut arguments = Self { referenced: Vec::new(), members: Members::default() };
        let given = given.filter(|given| !given.is_null());
        let expected = given.map_or(Ok(0), |given| arguments.take(plan, checks, given))?;
        if expected < plan.arguments.expected() {
            arguments.complete(plan, given)?;
        }
        Ok(arguments)
    }

    /// Returns how many of the given arguments are required or have a default.
    // On its own, the loop keeps its state in registers.
    #[inline(never)]
    fn take(
        &mut self,
        plan: &'a ArchivedPlan,
        checks: &'a [ArchivedCheck],
        given: Value<'a>,
    ) -> Result<usize, RequestError> {
        if !given.is_object() {
            return Err(not_an_object(given));
        }
        let undeclared = plan.undeclared.as_ref().map(|check| check.get());
        let planned = planned_members(plan);
        let mut checker = Checker::new(checks);
        let mut expected = 0;
        // Neighbouring members are copied together, with the commas between them.
        let mut run = 0..0;
        let mut unescaped;
        for (key, value) in given.members() {
            let name = match key.as_plain_str() {
                Some(name) => name,
                None => {
                    unescaped = key.text();
                    &unescaped
                }
            };
            let check = match (plan.arguments.find(name), undeclared) {
                (Some((position, argument)), _) => {
                    expected += usize::from(argument.is_expected());
                    if let ArchivedPlace::Referenced = argument.place {
                        match checker.check(argument.check.get(), value) {
                            Ok(()) => self.referenced.push((position, value)),
                            // Models often write null for an optional parameter that they mean to leave out.
                            Err(_) if value.is_null() && !argument.required => {}
                            Err(mismatch) => return Err(refusal(mismatch, given)),
                        }
                        self.members.copy(given, std::mem::take(&mut run));
                        continue;
                    }
                    argument.check.get()
                }
                // Some JSON decoders ignore case, so `Role` could otherwise replace a fixed `role`.
                (None, Some(check)) if !planned.iter().any(|member| member.name.eq_ignore_ascii_case(name)) => check,
                (None, _) => return Err(unknown(plan, name)),
            };
            checker.check(check, value).map_err(|mismatch| refusal(mismatch, given))?;
            run = if run.is_empty() { key.span().start } else { run.start }..value.span().end;
        }
        self.members.copy(given, run);
        Ok(expected)
    }

    /// Names every required argument that is absent, or else adds the defaults of absent members.
    fn complete(&mut self, plan: &ArchivedPlan, given: Option<Value<'_>>) -> Result<(), RequestError> {
        let declared = plan.arguments.entries();
        let position = |name: &str| plan.arguments.find(name).map(|(position, _)| position);
        let present = given.map(|given| present(given, declared.len(), position)).unwrap_or_default();
        let mut missing = Vec::new();
        for (_, absent) in declared.iter().enumerate().filter(|(position, _)| present.get(*position) != Some(&true)) {
            match (absent.default.as_ref(), &absent.place) {
                (Some(default), ArchivedPlace::Member) => self.members.key(&absent.name).push_str(default),
                (None, _) if absent.required => missing.push(absent.name.as_str()),
                _ => {}
            }
        }
        let noun = match missing.len() {
            0 => return Ok(()),
            1 => "argument",
            _ => "arguments",
        };
        Err(RequestError::Arguments(format!("Missing required {noun} '{}'.", missing.join("', '"))))
    }
}

/// The members of a body that are renamed, fixed or templated.
pub(super) fn planned_members(plan: &ArchivedPlan) -> &[ArchivedMember] {
    match plan.body.as_ref().map(|body| &body.content) {
        Some(ArchivedContent::Members(members)) => members,
        Some(ArchivedContent::Whole(_)) | None => &[],
    }
}

/// A JSON object being written, which allocates nothing while it is empty.
#[derive(Default)]
pub(super) struct Members(String);

impl Members {
    /// Starts a member, whose value the caller must append.
    pub fn key(&mut self, name: &str) -> &mut String {
        self.separate();
        write_string(&mut self.0, name);
        self.0.push(':');
        &mut self.0
    }

    /// The object's text, unless it has no member.
    pub fn finish(mut self) -> Option<String> {
        (!self.0.is_empty()).then(|| {
            self.0.push('}');
            self.0
        })
    }

    #[inline(never)]
    fn copy(&mut self, arguments: Value<'_>, run: Range<usize>) {
        if !run.is_empty() {
            // Room for all the remaining arguments, so that no byte is copied twice.
            self.0.reserve(arguments.span().end - run.start + 1);
            self.separate();
            self.0.push_str(arguments.source().get(run).unwrap_or_default());
        }
    }

    fn separate(&mut self) {
        self.0.push(if self.0.is_empty() { '{' } else { ',' });
    }
}

#[cold]
fn refusal(mismatch: Mismatch<'_>, arguments: Value<'_>) -> RequestError {
    RequestError::Arguments(mismatch.explain(arguments, "argument", "arguments", &Secrets::default()))
}

#[cold]
fn not_an_object(given: Value<'_>) -> RequestError {
    RequestError::Arguments(format!("Invalid arguments: expected an object, got {}.", excerpt(given.raw())))
}

#[cold]
fn unknown(plan: &ArchivedPlan, name: &str) -> RequestError {
    let known: Vec<_> = plan.arguments.entries().iter().map(HasName::name).collect();
    RequestError::Arguments(format!("Unknown argument '{}'.{}", excerpt(name), suggestion(name, &known)))
}
