//! The words in which a person is asked to confirm a call.
//!
//! Every argument is shown in full and decoded, so that no way of writing it can hide what it is. Characters that are
//! invisible, start a line or turn the text round are shown as escapes.

use toolweir_json::{Kind, Value};

/// `title` is the tool's own, if it has one.
pub fn describe(tool: &str, title: Option<&str>, arguments: Option<Value<'_>>) -> String {
    let mut out = String::from("Run ");
    write_visible(&mut out, tool);
    if let Some(title) = title {
        out.push_str(" (");
        write_visible(&mut out, title);
        out.push(')');
    }
    out.push_str("? This cannot be undone.");
    for (name, value) in arguments.into_iter().flat_map(Value::members) {
        out.push('\n');
        write_visible(&mut out, &name.text());
        out.push_str(": ");
        write_value(&mut out, value);
    }
    out
}

fn write_value(out: &mut String, value: Value<'_>) {
    match value.kind() {
        Kind::String => {
            out.push('"');
            write_visible(out, &value.text());
            out.push('"');
        }
        Kind::Array => write_list(out, ['[', ']'], value.items(), write_value),
        Kind::Object => write_list(out, ['{', '}'], value.members(), |out, (key, member)| {
            write_value(out, key);
            out.extend([':', ' ']);
            write_value(out, member);
        }),
        Kind::Null | Kind::Bool | Kind::Number => out.push_str(value.raw()),
    }
}

fn write_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    write: fn(&mut String, T),
) {
    out.push(open);
    for (at, item) in items.enumerate() {
        if at > 0 {
            out.extend([',', ' ']);
        }
        write(out, item);
    }
    out.push(close);
}

fn write_visible(out: &mut String, text: &str) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')) {
        return out.push_str(text);
    }
    // An apostrophe needs no escape here.
    for (at, piece) in text.split('\'').enumerate() {
        out.extend((at > 0).then_some('\''));
        out.extend(piece.escape_debug());
    }
}
