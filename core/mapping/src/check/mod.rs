//! Runs compiled checks over scanned JSON.
//!
//! Rule: JSON Schema 2020-12, "Validation". A failure is a [`Mismatch`], which allocates nothing, since most are
//! branches of an `anyOf` that did not apply. Only the one that is reported is put into words.

mod choice;
mod equality;
mod explain;
mod pattern;

use std::cmp::Ordering;
use std::collections::BTreeMap;

pub(crate) use explain::{excerpt, suggestion};
use toolweir_catalogue::{
    ArchivedCheck, ArchivedCheckId, ArchivedNamed, ArchivedRule as Rule, CheckId, Property, Types,
};
use toolweir_json::{Decimal, Kind, Value};

use crate::steps::Steps;

/// A verdict that took fewer steps is as quick to find again as to remember.
const STEPS_WORTH_REMEMBERING: u64 = 128;

/// A value and what is wrong with it.
#[derive(Clone, Copy)]
pub(crate) struct Mismatch<'a> {
    value: Value<'a>,
    fault: Fault<'a>,
}

#[derive(Clone, Copy)]
enum Fault<'a> {
    Type(Types),
    Rule(&'a Rule),
    /// Several branches of an `anyOf` list other values for it. This is the rule of one.
    Alternatives(&'a Rule),
    Missing(&'a str),
    /// The value is the key of a member that is not one of these.
    Undeclared(&'a ArchivedNamed<Property>),
    /// The check was given up, so nothing is known of the value.
    TooComplex,
}

type Verdict<'a> = Result<(), Mismatch<'a>>;

/// Checks the values of one JSON text.
pub(crate) struct Checker<'a> {
    checks: &'a [ArchivedCheck],
    steps: Steps,
    /// How many choices are being tried, one inside another.
    open_choices: usize,
    /// Verdicts within a choice, by check and by where the value starts. Without them, branches that share a schema
    /// would each read the value again, and a recursive choice would take exponential time.
    settled: BTreeMap<(CheckId, usize), Verdict<'a>>,
}

impl<'a> Checker<'a> {
    pub fn new(checks: &'a [ArchivedCheck]) -> Self {
        Self { checks, steps: Steps::default(), open_choices: 0, settled: BTreeMap::new() }
    }

    #[inline(always)]
    pub fn check(&mut self, id: CheckId, value: Value<'a>) -> Verdict<'a> {
        let Some(check) = self.checks.get(id.0 as usize).filter(|_| id != CheckId::ANYTHING) else { return Ok(()) };
        if !self.has_type(value, check.types.get()) {
            return Err(Mismatch { value, fault: Fault::Type(check.types.get()) });
        }
        match &*check.rules {
            [] => Ok(()),
            rules if self.open_choices == 0 => self.rules(rules, value),
            rules => self.rules_in_choice(id, rules, value),
        }
    }

    #[inline(never)]
    fn rules_in_choice(&mut self, id: CheckId, rules: &'a [Rule], value: Value<'a>) -> Verdict<'a> {
        let key = (id, value.span().start);
        if !self.settled.is_empty() {
            self.steps.add(self.settled.len().ilog2() as usize / 2);
            if let Some(verdict) = self.settled.get(&key) {
                return *verdict;
            }
        }
        let before = self.steps.taken();
        let verdict = self.rules(rules, value);
        if self.steps.taken() - before >= STEPS_WORTH_REMEMBERING {
            self.steps.add(32);
            self.settled.insert(key, verdict);
        }
        verdict
    }

    #[inline(never)]
    fn rules(&mut self, rules: &'a [Rule], value: Value<'a>) -> Verdict<'a> {
        for rule in rules {
            let keeps = match (rule, value.kind()) {
                (Rule::Enum(allowed), _) => equality::is_among(value, allowed, &mut self.steps),
                (Rule::Minimum(bound), Kind::Number) => self.compare(value, bound).is_some_and(Ordering::is_ge),
                (Rule::ExclusiveMinimum(bound), Kind::Number) => {
                    self.compare(value, bound).is_some_and(Ordering::is_gt)
                }
                (Rule::Maximum(bound), Kind::Number) => self.compare(value, bound).is_some_and(Ordering::is_le),
                (Rule::ExclusiveMaximum(bound), Kind::Number) => {
                    self.compare(value, bound).is_some_and(Ordering::is_lt)
                }
                (Rule::MinLength(least), Kind::String)
                | (Rule::MinItems(least), Kind::Array)
                | (Rule::MinProperties(least), Kind::Object) => self.size(value) >= least.to_native() as usize,
                (Rule::MaxLength(most), Kind::String)
                | (Rule::MaxItems(most), Kind::Array)
                | (Rule::MaxProperties(most), Kind::Object) => {
                    // No value has more parts than bytes.
                    value.span().len() <= most.to_native() as usize || self.size(value) <= most.to_native() as usize
                }
                (Rule::Pattern(pattern), Kind::String) => pattern::admits(pattern, value, &mut self.steps),
                (Rule::UniqueItems, Kind::Array) => equality::are_distinct(value, &mut self.steps),
                (Rule::Items { prefix, rest }, Kind::Array) => self.items(prefix, rest, value).map(|()| true)?,
                (Rule::Properties { declared, others }, Kind::Object) => {
                    self.properties(declared, others.get(), value).map(|()| true)?
                }
                (Rule::NotEmpty(types), _) => !is_empty(value, types.get()),
                (Rule::AnyOf { branches, tag }, _) => self.any_of(branches, tag.as_deref(), value).map(|()| true)?,
                _ => true,
            };
            self.steps.add(2);
            if self.steps.are_spent(value.source()) {
                return Err(Mismatch { value, fault: Fault::TooComplex });
            }
            if !keeps {
                return Err(Mismatch { value, fault: Fault::Rule(rule) });
            }
        }
        Ok(())
    }

    fn items(&mut self, prefix: &[ArchivedCheckId], rest: &ArchivedCheckId, array: Value<'a>) -> Verdict<'a> {
        for (at, item) in array.items().enumerate() {
            self.steps.add(1);
            self.check(prefix.get(at).unwrap_or(rest).get(), item)?;
        }
        Ok(())
    }

    fn properties(&mut self, declared: &'a ArchivedNamed<Property>, others: CheckId, object: Value<'a>) -> Verdict<'a> {
        // Counts each required member at most once, even in a reply that repeats a key. Too few is checked below.
        let mut required = 0;
        let mut counted = 0_u64;
        for (key, value) in object.members() {
            self.steps.add(2 + key.span().len() / 16);
            let check = match declared.find(&key.text()) {
                Some((position, property)) => {
                    let bit = u64::from(property.required) << (position % 64);
                    required += usize::from(bit & !counted != 0);
                    counted |= bit;
                    property.check.get()
                }
                None if others == CheckId::NOTHING => {
                    return Err(Mismatch { value: key, fault: Fault::Undeclared(declared) });
                }
                None => others,
            };
            self.check(check, value)?;
        }
        if required == declared.expected() {
            return Ok(());
        }
        self.steps.add(8 + declared.entries().len() / 4);
        let present = present(object, declared.entries().len(), |name| declared.find(name).map(|(at, _)| at));
        match declared.entries().iter().zip(present).find(|(property, present)| property.required && !present) {
            Some((missing, _)) => Err(Mismatch { value: object, fault: Fault::Missing(&missing.name) }),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn has_type(&mut self, value: Value<'_>, types: Types) -> bool {
        let kind = match value.kind() {
            Kind::Null => Types::NULL,
            Kind::Bool => Types::BOOLEAN,
            Kind::Number => Types::NUMBER,
            Kind::String => Types::STRING,
            Kind::Array => Types::ARRAY,
            Kind::Object => Types::OBJECT,
        };
        if kind == Types::NUMBER && !types.contains(kind) && types.contains(Types::INTEGER) {
            self.steps.add(value.span().len() / 8);
            return is_integer(value.raw());
        }
        types.contains(kind)
    }

    fn compare(&mut self, number: Value<'_>, bound: &str) -> Option<Ordering> {
        self.steps.add(number.span().len() / 4);
        compare(number, bound)
    }

    fn size(&mut self, value: Value<'_>) -> usize {
        let size = size(value);
        self.steps.add(if value.as_plain_str().is_some() { size / 32 } else { size / 2 });
        size
    }
}

/// Whether a value of one of these types is null or empty, or holds only such values.
pub(crate) fn is_empty(value: Value<'_>, types: Types) -> bool {
    match value.kind() {
        Kind::Null => true,
        Kind::String => types.contains(Types::STRING) && value.is_text(""),
        // `[""]` is written as an empty list is by most clients.
        Kind::Array => types.contains(Types::ARRAY) && value.items().all(|item| is_empty(item, types | Types::STRING)),
        Kind::Object => {
            let inside = Types(types.0 & !Types::STRING.0);
            types.contains(Types::OBJECT) && value.members().all(|(_, member)| is_empty(member, inside))
        }
        Kind::Bool | Kind::Number => false,
    }
}

/// For each of `count` declared names, whether `object` has it.
pub(crate) fn present(object: Value<'_>, count: usize, position: impl Fn(&str) -> Option<usize>) -> Vec<bool> {
    let mut present = vec![false; count];
    for (key, _) in object.members() {
        if let Some(flag) = position(&key.text()).and_then(|at| present.get_mut(at)) {
            *flag = true;
        }
    }
    present
}

#[inline]
fn is_integer(number: &str) -> bool {
    is_digits(number) || Decimal::parse(number).is_some_and(Decimal::is_integer)
}

/// Whether a number is written with no fraction and no exponent.
#[inline]
pub(crate) fn is_digits(number: &str) -> bool {
    number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

fn compare(number: Value<'_>, bound: &str) -> Option<Ordering> {
    let raw = number.raw();
    let point = raw.bytes().position(|byte| byte == b'.').filter(|_| !raw.bytes().any(|byte| byte | 0x20 == b'e'));
    match (point.and_then(|point| raw.get(..point)).unwrap_or(raw).parse::<i64>(), bound.parse::<i64>()) {
        // A fraction matters only beside a bound that is the number's whole part.
        (Ok(whole), Ok(bound)) if whole != bound || point.is_none() => Some(whole.cmp(&bound)),
        _ => Some(number.as_decimal()?.cmp(&Decimal::parse(bound)?)),
    }
}

/// The number of characters, items or members.
fn size(value: Value<'_>) -> usize {
    match value.kind() {
        Kind::Array => value.items().count(),
        Kind::Object => value.members().count(),
        _ => value.text().chars().count(),
    }
}
