//! JSON Schema's equality: `1.0` is `1`, an escape is its character, and the order of members is free.

use std::collections::{BTreeMap, BTreeSet};

use toolweir_catalogue::ArchivedNamed;
use toolweir_json::{Items, Kind, Object, Value, fingerprint, scan, write_string};

/// Numbers that would need more are compared as written, so that `1e999999` stays small.
const MOST_ADDED_ZEROS: usize = 32;

/// Whether the value equals one of these compact JSON texts.
pub(super) fn is_among(value: Value<'_>, allowed: &ArchivedNamed<String>) -> bool {
    let is_listed = |json: &str| allowed.find(json).is_some();
    if is_listed(value.raw()) {
        return true;
    }
    if value.as_plain_str().is_some() {
        return false;
    }
    let wanted = canonical(value);
    // The compiler writes strings in canonical form, but keeps the digits and the order of members that it reads.
    let may_differ = |json: &str| json.starts_with(['[', '{']) || !(json.starts_with('"') || is_canonical(json));
    let mut others = allowed.entries().iter().filter(|json| may_differ(json));
    is_listed(&wanted)
        || (value.kind() != Kind::String
            && others.any(|json| scan(json.as_bytes()).is_ok_and(|other| canonical(other.root()) == wanted)))
}

pub(super) fn are_distinct(mut items: Items<'_>) -> bool {
    let mut scratch = String::new();
    let mut hashes: Vec<_> = items.clone().map(|item| hash(item, &mut scratch)).collect();
    hashes.sort_unstable();
    let mut seen = BTreeSet::new();
    hashes.is_sorted_by(|a, b| a < b) || items.all(|item| seen.insert(canonical(item)))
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
