//! JSON Schema's equality: `1.0` is `1`, an escape is its character, and the order of members is free.

use std::collections::{BTreeMap, BTreeSet};

use toolweir_catalogue::ArchivedNamed;
use toolweir_json::{Kind, Object, Value, fingerprint, scan, write_string};

use crate::steps::Steps;

/// Numbers that would need more are compared as written, so that `1e999999` stays small.
const MOST_ADDED_ZEROS: usize = 32;

/// Whether the value equals one of these compact JSON texts.
pub(super) fn is_among(value: Value<'_>, allowed: &ArchivedNamed<String>, steps: &mut Steps) -> bool {
    steps.add(value.span().len() / 64);
    let is_listed = |json: &str| allowed.find(json).is_some();
    if is_listed(value.raw()) {
        return true;
    }
    if value.as_plain_str().is_some() {
        return false;
    }
    steps.add(8 + value.span().len());
    let wanted = canonical(value);
    if is_listed(&wanted) {
        return true;
    }
    // The compiler writes strings in canonical form, but keeps the digits and the order of members that it reads.
    if value.kind() == Kind::String {
        return false;
    }
    let may_differ = |json: &str| json.starts_with(['[', '{']) || !(json.starts_with('"') || is_canonical(json));
    steps.add(allowed.entries().len());
    allowed.entries().iter().filter(|json| may_differ(json)).any(|json| {
        steps.add(16 + json.len());
        scan(json.as_bytes()).is_ok_and(|other| canonical(other.root()) == wanted)
    })
}

pub(super) fn are_distinct(array: Value<'_>, steps: &mut Steps) -> bool {
    let mut scratch = String::new();
    let mut hashes: Vec<_> = array.items().map(|item| hash(item, &mut scratch)).collect();
    steps.add(4 + 2 * hashes.len() + array.span().len() / 2);
    hashes.sort_unstable();
    if hashes.is_sorted_by(|a, b| a < b) {
        return true;
    }
    // Only the items whose hashes collide can be equal.
    let repeated: Vec<_> = hashes.chunk_by(|a, b| a == b).filter_map(|run| run.get(1).copied()).collect();
    steps.add(array.span().len());
    let mut suspects = array.items().filter(|item| repeated.binary_search(&hash(*item, &mut scratch)).is_ok());
    let mut seen = BTreeSet::new();
    suspects.all(|item| seen.insert(canonical(item)))
}

/// The same for equal values.
fn hash(value: Value<'_>, scratch: &mut String) -> u64 {
    match value.kind() {
        Kind::String => fingerprint(1 << 32, value.text().as_bytes()),
        Kind::Array => value.items().fold(2, |sum, item| fingerprint(sum, &hash(item, scratch).to_le_bytes())),
        Kind::Object => value.members().fold(3, |sum, (key, member)| {
            sum.wrapping_add(fingerprint(hash(member, scratch), key.text().as_bytes()).rotate_left(32))
        }),
        Kind::Number if !is_canonical(value.raw()) => {
            scratch.clear();
            write_canonical(scratch, value);
            fingerprint(0, scratch.as_bytes())
        }
        Kind::Null | Kind::Bool | Kind::Number => fingerprint(0, value.raw().as_bytes()),
    }
}

/// Whether a number has no exponent, no zero at the end of a fraction, and no sign before zero.
fn is_canonical(number: &str) -> bool {
    let has = |wanted: u8| number.bytes().any(|byte| byte | 0x20 == wanted);
    !(has(b'e') || number == "-0" || (has(b'.') && number.ends_with('0')))
}

fn canonical(value: Value<'_>) -> String {
    let mut text = String::new();
    write_canonical(&mut text, value);
    text
}

fn write_canonical(out: &mut String, value: Value<'_>) {
    match value.kind() {
        Kind::String => write_string(out, &value.text()),
        Kind::Array => {
            out.push('[');
            for (at, item) in value.items().enumerate() {
                out.extend((at > 0).then_some(','));
                write_canonical(out, item);
            }
            out.push(']');
        }
        Kind::Object => Object::write(out, |object| {
            let mut sorted = BTreeMap::new();
            sorted.extend(value.members().map(|(key, value)| (key.text(), value)));
            sorted.into_iter().for_each(|(key, value)| write_canonical(object.key(&key), value));
        }),
        Kind::Null | Kind::Bool | Kind::Number => {
            if !value.as_decimal().is_some_and(|number| number.write_plain(out, MOST_ADDED_ZEROS)) {
                out.push_str(value.raw());
            }
        }
    }
}
