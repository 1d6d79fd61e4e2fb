//! Runs compiled checks over scanned JSON.
//!
//! Rule: JSON Schema 2020-12, "Validation". A failure is a [`Mismatch`], which allocates nothing, since most are
//! branches of an `anyOf` that did not apply. Only the one that is reported is put into words.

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

use self::pattern::Patterns;

/// A document can chain any number of choices, and each takes stack. What lies deeper is left to the service.
const MOST_OPEN_BRANCHES: usize = 512;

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
}

type Verdict<'a> = Result<(), Mismatch<'a>>;

/// Checks the values of one JSON text.
pub(crate) struct Checker<'a> {
    checks: &'a [ArchivedCheck],
    patterns: Patterns,
    /// How many `anyOf` and `allOf` branches are being tried, one inside another.
    open_branches: usize,
    /// Verdicts by check and by where the value starts. Without them a recursive `anyOf` takes exponential time.
    settled: BTreeMap<(CheckId, usize), Verdict<'a>>,
}

impl<'a> Checker<'a> {
    pub fn new(checks: &'a [ArchivedCheck]) -> Self {
        Self { checks, patterns: Patterns::default(), open_branches: 0, settled: BTreeMap::new() }
    }

    #[inline(always)]
    pub fn check(&mut self, id: CheckId, value: Value<'a>) -> Verdict<'a> {
        let Some(check) = self.checks.get(id.0 as usize).filter(|_| id != CheckId::ANYTHING) else { return Ok(()) };
        if !has_type(value, check.types.get()) {
            return Err(Mismatch { value, fault: Fault::Type(check.types.get()) });
        }
        if check.rules.is_empty() { Ok(()) } else { self.rules(&check.rules, value) }
    }

    #[inline(never)]
    fn rules(&mut self, rules: &'a [Rule], value: Value<'a>) -> Verdict<'a> {
        for rule in rules {
            let keeps = match (rule, value.kind()) {
                (Rule::Enum(allowed), _) => equality::is_among(value, allowed),
                (Rule::Minimum(bound), Kind::Number) => compare(value, bound).is_none_or(Ordering::is_ge),
                (Rule::ExclusiveMinimum(bound), Kind::Number) => compare(value, bound).is_none_or(Ordering::is_gt),
                (Rule::Maximum(bound), Kind::Number) => compare(value, bound).is_none_or(Ordering::is_le),
                (Rule::ExclusiveMaximum(bound), Kind::Number) => compare(value, bound).is_none_or(Ordering::is_lt),
                (Rule::MinLength(least), Kind::String)
                | (Rule::MinItems(least), Kind::Array)
                | (Rule::MinProperties(least), Kind::Object) => size(value) >= least.to_native() as usize,
                (Rule::MaxLength(most), Kind::String)
                | (Rule::MaxItems(most), Kind::Array)
                | (Rule::MaxProperties(most), Kind::Object) => {
                    // No value has more parts than bytes.
                    value.span().len() <= most.to_native() as usize || size(value) <= most.to_native() as usize
                }
                (Rule::Pattern(pattern), Kind::String) => self.patterns.admits(pattern, &value.text()),
                (Rule::UniqueItems, Kind::Array) => equality::are_distinct(value.items()),
                (Rule::Items { prefix, rest }, Kind::Array) => self.items(prefix, rest, value).map(|()| true)?,
                (Rule::Properties { declared, others }, Kind::Object) => {
                    self.properties(declared, others.get(), value).map(|()| true)?
                }
                (Rule::AllOf(all), _) => all.iter().try_for_each(|id| self.branch(id.get(), value)).map(|()| true)?,
                (Rule::AnyOf(branches), _) => self.any_of(branches, value).map(|()| true)?,
                _ => true,
            };
            if !keeps {
                return Err(Mismatch { value, fault: Fault::Rule(rule) });
            }
        }
        Ok(())
    }

    fn items(&mut self, prefix: &[ArchivedCheckId], rest: &ArchivedCheckId, array: Value<'a>) -> Verdict<'a> {
        array.items().enumerate().try_for_each(|(at, item)| self.check(prefix.get(at).unwrap_or(rest).get(), item))
    }

    fn properties(&mut self, declared: &'a ArchivedNamed<Property>, others: CheckId, object: Value<'a>) -> Verdict<'a> {
        // Counts each required member at most once, even in a reply that repeats a key. Too few is checked below.
        let (mut required, mut counted) = (0, 0_u64);
        for (key, value) in object.members() {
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
        let present = present(object, declared.entries().len(), |name| declared.find(name).map(|(at, _)| at));
        match declared.entries().iter().zip(present).find(|(property, present)| property.required && !present) {
            Some((missing, _)) => Err(Mismatch { value: object, fault: Fault::Missing(&missing.name) }),
            None => Ok(()),
        }
    }

    /// If no branch passes, reports the one that the caller most likely meant.
    fn any_of(&mut self, branches: &[ArchivedCheckId], value: Value<'a>) -> Verdict<'a> {
        let mut types = Types::NONE;
        let mut closest: Option<Mismatch<'a>> = None;
        for id in branches {
            let Err(mismatch) = self.branch(id.get(), value) else { return Ok(()) };
            match (mismatch.fault, closest) {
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

    fn branch(&mut self, id: CheckId, value: Value<'a>) -> Verdict<'a> {
        if self.open_branches == MOST_OPEN_BRANCHES {
            return Ok(());
        }
        // Remembering costs more than a few shallow branches do.
        let remember = self.open_branches >= if matches!(value.kind(), Kind::Array | Kind::Object) { 2 } else { 6 };
        let key = (id, value.span().start);
        if remember {
            if let Some(verdict) = self.settled.get(&key) {
                return *verdict;
            }
            // A schema that leads back to itself on the same value adds nothing the second time.
            self.settled.insert(key, Ok(()));
        }
        self.open_branches += 1;
        let verdict = self.check(id, value);
        self.open_branches -= 1;
        if remember {
            self.settled.insert(key, verdict);
        }
        verdict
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

#[inline(always)]
fn has_type(value: Value<'_>, types: Types) -> bool {
    let kind = match value.kind() {
        Kind::Null => Types::NULL,
        Kind::Bool => Types::BOOLEAN,
        Kind::Number => Types::NUMBER,
        Kind::String => Types::STRING,
        Kind::Array => Types::ARRAY,
        Kind::Object => Types::OBJECT,
    };
    types.contains(kind) || (kind == Types::NUMBER && types.contains(Types::INTEGER) && is_integer(value.raw()))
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
