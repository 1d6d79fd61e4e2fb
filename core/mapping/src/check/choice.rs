//! `oneOf` and `anyOf`.

use toolweir_catalogue::{ArchivedCheckId, ArchivedChoiceTag, ArchivedRule as Rule, Types};
use toolweir_json::Value;

use super::{Checker, Fault, Mismatch, Verdict};

/// A document can chain any number of choices, and each takes stack.
const MOST_OPEN_CHOICES: usize = 512;

impl<'a> Checker<'a> {
    pub(super) fn any_of(
        &mut self,
        branches: &[ArchivedCheckId],
        tag: Option<&ArchivedChoiceTag>,
        value: Value<'a>,
    ) -> Verdict<'a> {
        if self.open_choices == MOST_OPEN_CHOICES {
            return Err(Mismatch { value, fault: Fault::TooComplex });
        }
        self.open_choices += 1;
        let verdict = match tag.and_then(|tag| Some((self.tagged(tag, value)?, &tag.untagged))) {
            Some((tagged, untagged)) => self.first_that_passes(tagged, untagged, value),
            None => self.first_that_passes(branches, &[], value),
        };
        self.open_choices -= 1;
        if self.open_choices == 0 && !self.settled.is_empty() {
            self.settled.clear();
        }
        verdict
    }

    /// The branches that list the value of an object's tag.
    fn tagged<'t>(&mut self, tag: &'t ArchivedChoiceTag, object: Value<'a>) -> Option<&'t [ArchivedCheckId]> {
        let (_, value) = object.members().inspect(|_| self.steps.add(1)).find(|(key, _)| key.is_text(&tag.name))?;
        // The compiler may spell other values in another way.
        let text = value.as_plain_str()?;
        self.steps.add(text.len() / 64);
        Some(&tag.values.find(value.raw())?.1.branches)
    }

    /// If no branch passes, reports the one that the caller most likely meant.
    fn first_that_passes(
        &mut self,
        branches: &[ArchivedCheckId],
        more: &[ArchivedCheckId],
        value: Value<'a>,
    ) -> Verdict<'a> {
        let mut types = Types::NONE;
        let mut closest: Option<Mismatch<'a>> = None;
        for id in branches.iter().chain(more) {
            self.steps.add(2);
            let Err(mismatch) = self.check(id.get(), value) else { return Ok(()) };
            match (mismatch.fault, closest) {
                (Fault::TooComplex, _) => return Err(mismatch),
                _ if self.steps.are_spent(value.source()) => return Err(Mismatch { value, fault: Fault::TooComplex }),
                (Fault::Type(wanted), _) if mismatch.value.span() == value.span() => types = types | wanted,
                (Fault::Rule(Rule::Enum(_)), Some(Mismatch { value, fault: Fault::Rule(rule @ Rule::Enum(_)) }))
                    if value.span() == mismatch.value.span() =>
                {
                    closest = Some(Mismatch { value, fault: Fault::Alternatives(rule) });
                }
                _ if closest.is_some_and(|closest| closest.closeness() >= mismatch.closeness()) => {}
                _ => closest = Some(mismatch),
            }
        }
        Err(closest.unwrap_or(Mismatch { value, fault: Fault::Type(types) }))
    }
}

impl Mismatch<'_> {
    /// A branch whose `const` failed is usually the wrong one, told by its discriminator. Of the rest, the one that
    /// read furthest is the closest.
    fn closeness(&self) -> (bool, usize) {
        let span = self.value.span();
        let reached = if matches!(self.fault, Fault::Missing(_)) { span.end } else { span.start };
        let is_constant = match self.fault {
            Fault::Rule(Rule::Enum(allowed)) | Fault::Alternatives(Rule::Enum(allowed)) => allowed.entries().len() == 1,
            _ => false,
        };
        (!is_constant, reached)
    }
}
