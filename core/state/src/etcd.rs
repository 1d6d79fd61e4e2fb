//! The few requests of etcd's JSON API (v3.4 and later) that a ledger needs, and their answers.
//!
//! The API is protobuf's JSON mapping: bytes are base64, 64-bit numbers are strings, and defaults are left out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use toolweir_json::{Object, Value, object, scan_reply};

/// A POST.
pub struct Request {
    pub path: &'static str,
    pub body: String,
}

/// What a key holds.
#[derive(Debug, PartialEq, Eq)]
pub struct Stored {
    pub value: Vec<u8>,
    /// Of the last change. No other value of the key, earlier or later, has the same.
    pub revision: String,
}

pub fn grant(seconds: u64) -> Request {
    Request { path: "/v3/lease/grant", body: object(|grant| _ = grant.string("TTL", &seconds.to_string())) }
}

/// The lease in an answer to [`grant`].
pub fn lease(answer: &[u8]) -> Option<String> {
    Some(scan_reply(answer, 1).ok()?.root().get("ID")?.text().into_owned())
}

pub fn read(key: &str) -> Request {
    transaction(|txn| operation(txn, "success", "request_range", key, |_| {}))
}

/// Puts a key that does not exist, and reads it in any case. With no lease it stays for ever.
pub fn create(key: &str, value: &[u8], lease: Option<&str>) -> Request {
    // etcd takes a missing key's revision as 0.
    swap(key, "0", value, lease)
}

/// Puts a key that is still at `revision`, and reads it in any case.
pub fn swap(key: &str, revision: &str, value: &[u8], lease: Option<&str>) -> Request {
    let put = |operation: &mut Object<'_>| {
        operation.object("request_put", |put| {
            keyed(put, key).string("value", &STANDARD.encode(value));
            if let Some(lease) = lease {
                put.string("lease", lease);
            }
        });
    };
    let get = |operation: &mut Object<'_>| _ = operation.object("request_range", |range| _ = keyed(range, key));
    let put_and_get: [&dyn Fn(&mut Object<'_>); 2] = [&put, &get];
    transaction(|txn| {
        if_revision(txn, key, revision);
        txn.array("success", put_and_get, Object::write);
        one(txn, "failure", get);
    })
}

/// Undoes a [`swap`] from `revision` to `value`, whether that has happened or is still on its way: the key is deleted
/// in either state, and a swap that comes afterwards finds another revision.
pub fn undo_swap(key: &str, revision: &str, value: &[u8]) -> Request {
    let delete_swapped = delete(key, value);
    transaction(|txn| {
        if_revision(txn, key, revision);
        operation(txn, "success", "request_delete_range", key, |_| {});
        one(txn, "failure", |operation| _ = operation.raw("request_txn", &delete_swapped.body));
    })
}

/// What the key holds after [`read`], [`create`] or [`swap`]. The outer `None` is an answer that etcd does not give.
pub fn stored(answer: &[u8]) -> Option<Option<Stored>> {
    let document = scan_reply(answer, usize::MAX).ok()?;
    let range = document.root().get("responses")?.items().last()?.get("response_range")?;
    let Some(found) = range.get("kvs").and_then(|all| all.items().next()) else { return Some(None) };
    let value = STANDARD.decode(found.get("value").map(Value::text).unwrap_or_default().as_bytes()).ok()?;
    Some(Some(Stored { value, revision: found.get("mod_revision")?.text().into_owned() }))
}

/// Changes a key that still has the value `old`. It keeps its lease.
pub fn replace(key: &str, old: &[u8], new: &[u8]) -> Request {
    while_unchanged(key, old, "request_put", |put| {
        put.string("value", &STANDARD.encode(new)).raw("ignore_lease", "true");
    })
}

/// Gives a key that still has `value` another lease.
pub fn move_to_lease(key: &str, value: &[u8], lease: &str) -> Request {
    while_unchanged(key, value, "request_put", |put| {
        put.string("value", &STANDARD.encode(value)).string("lease", lease);
    })
}

/// Deletes a key that still has the value `old`.
pub fn delete(key: &str, old: &[u8]) -> Request {
    while_unchanged(key, old, "request_delete_range", |_| {})
}

/// The words of an error.
pub fn complaint(answer: &[u8]) -> Option<String> {
    Some(scan_reply(answer, 1).ok()?.root().get("message")?.text().into_owned())
}

fn if_revision(txn: &mut Object<'_>, key: &str, revision: &str) {
    one(txn, "compare", |compare| _ = keyed(compare, key).string("target", "MOD").string("mod_revision", revision));
}

fn while_unchanged(key: &str, old: &[u8], kind: &str, fill: impl FnOnce(&mut Object<'_>)) -> Request {
    transaction(|txn| {
        one(txn, "compare", |compare| {
            keyed(compare, key).string("target", "VALUE").string("value", &STANDARD.encode(old));
        });
        operation(txn, "success", kind, key, fill);
    })
}

fn transaction(fill: impl FnOnce(&mut Object<'_>)) -> Request {
    Request { path: "/v3/kv/txn", body: object(fill) }
}

fn operation(txn: &mut Object<'_>, branch: &str, kind: &str, key: &str, fill: impl FnOnce(&mut Object<'_>)) {
    one(txn, branch, |operation| _ = operation.object(kind, |request| fill(keyed(request, key))));
}

/// A list of one object.
fn one(txn: &mut Object<'_>, name: &str, fill: impl FnOnce(&mut Object<'_>)) {
    txn.array(name, [fill], Object::write);
}

fn keyed<'a, 'b>(out: &'a mut Object<'b>, key: &str) -> &'a mut Object<'b> {
    out.string("key", &STANDARD.encode(key))
}
