//! OpenAPI Overlay 1.0 and 1.1: actions that update, copy to or remove what a JSONPath selects.

use std::rc::Rc;

use super::json_path::{Step, select, why_absent};
use super::parse::MAX_DEPTH;
use super::{BYTES_PER_STEP, Flaw, Node, Value};

/// Each `copy` can double a document. A long text counts as several values.
const MAX_ADDED_VALUES: usize = 1_000_000;

pub fn apply(overlay: &Node, document: &mut Node, warnings: &mut Vec<Flaw>) -> Result<(), Flaw> {
    let (Some(version), Some(actions)) = (overlay.text("overlay"), overlay.get("actions")) else {
        return Err(Flaw::new(overlay.at, "this is not an OpenAPI Overlay: it needs `overlay` and `actions`"));
    };
    let mut numbers = version.split('.');
    if numbers.next() != Some("1") {
        return Err(Flaw::new(overlay.at, format!("version {version} is not OpenAPI Overlay 1")));
    }
    // Version 1.1 made it an error to put one kind of value in place of another.
    let is_strict = numbers.next().is_some_and(|minor| minor != "0");
    let (size, mut added) = (measure(document).1, 0);
    for action in actions.items() {
        let wrong = |cause: &str| Flaw::new(action.at, cause);
        let target = action.get("target").ok_or_else(|| wrong("this action has no `target`"))?;
        let paths = select(target, document, size + added)?;
        let removes = action.member("remove").map_or(Some(false), Node::as_flag);
        let removes = removes.ok_or_else(|| wrong("`remove` must be true or false"))?;
        if paths.is_empty() {
            let query = target.as_text().unwrap_or_default().trim();
            // What a misspelt path was meant to remove would stay open to callers.
            if removes && let Some(cause) = why_absent(query, document) {
                return Err(Flaw::new(target.at, format!("`{query}` matches nothing to remove: {cause}")));
            }
            warnings.push(Flaw::new(target.at, "this target matches nothing in the document"));
        }
        if removes {
            remove(document, &paths);
            continue;
        }
        let update = match (action.member("update"), action.get("copy")) {
            (Some(update), None) => update.clone(),
            (None, Some(source)) => copied(source, document, size + added)?,
            (Some(_), Some(_)) => return Err(wrong("this action has both `update` and `copy`; make it two actions")),
            (None, None) if action.member("remove").is_some() => continue,
            (None, None) => return Err(wrong("this action has no `update`, `copy` or `remove`")),
        };
        let (height, count) = measure(&update);
        added = count.saturating_mul(paths.len()).saturating_add(added);
        if added > MAX_ADDED_VALUES {
            return Err(wrong(&format!("this overlay adds more than the limit of {MAX_ADDED_VALUES} values")));
        }
        if paths.iter().map(Vec::len).max().unwrap_or(0) + height > MAX_DEPTH {
            return Err(wrong(&format!("this nests values deeper than the limit of {MAX_DEPTH} levels")));
        }
        for path in &paths {
            let Some(node) = descend(document, path) else { continue };
            match &mut node.value {
                Value::Array(items) if !update.is_null() => Rc::make_mut(items).extend_from_slice(update.items()),
                _ => {
                    check_kinds(node, &update)
                        .and_then(|()| merge(node, &update, is_strict))
                        .map_err(|cause| wrong(&cause))?;
                }
            }
        }
    }
    Ok(())
}

fn copied(query: &Node, document: &mut Node, size: usize) -> Result<Node, Flaw> {
    match select(query, document, size)?.as_slice() {
        [path] => Ok(descend(document, path).cloned().unwrap_or_default()),
        paths => Err(Flaw::new(query.at, format!("`copy` must select one value, and selects {}", paths.len()))),
    }
}

fn descend<'a>(node: &'a mut Node, path: &[Step]) -> Option<&'a mut Node> {
    path.iter().try_fold(node, |node, step| match (&mut node.value, step) {
        (Value::Object(members), Step::Key(key)) => Rc::make_mut(members).get_mut(key.as_str()),
        (Value::Array(items), Step::Index(index)) => Rc::make_mut(items).get_mut(*index),
        _ => None,
    })
}

/// Siblings go in one sweep, and later paths first, so that no index moves before it is used.
fn remove(document: &mut Node, paths: &[Vec<Step>]) {
    let split: Vec<_> = paths.iter().filter_map(|path| path.split_last()).collect();
    for siblings in split.chunk_by(|one, next| one.1 == next.1).rev() {
        let stays = |step: Step| siblings.binary_search_by(|(last, _)| (*last).cmp(&step)).is_err();
        match descend(document, siblings[0].1).map(|parent| &mut parent.value) {
            Some(Value::Object(members)) => Rc::make_mut(members).retain(|key, _| stays(Step::Key(key.to_string()))),
            Some(Value::Array(items)) => {
                let mut indices = 0..;
                Rc::make_mut(items).retain(|_| indices.next().map(Step::Index).is_some_and(stays));
            }
            _ => {}
        }
    }
}

/// Objects merge, arrays grow, and anything else is replaced.
fn merge(target: &mut Node, update: &Node, is_strict: bool) -> Result<(), String> {
    match (&mut target.value, &update.value) {
        (Value::Object(members), Value::Object(updates)) => {
            for (key, update) in updates.iter() {
                let member = Rc::make_mut(members).entry(key.clone()).or_default();
                merge(member, update, is_strict).map_err(|cause| format!("`{key}`: {cause}"))?;
            }
        }
        (Value::Array(items), Value::Array(more)) => Rc::make_mut(items).extend_from_slice(more),
        _ => {
            if is_strict {
                check_kinds(target, update)?;
            }
            *target = update.clone();
        }
    }
    Ok(())
}

fn check_kinds(target: &Node, update: &Node) -> Result<(), String> {
    let kind = |node: &Node| match node.value {
        Value::Object(_) => "an object",
        Value::Array(_) => "an array",
        _ => "a plain value",
    };
    match (kind(target), kind(update)) {
        (old, new) if old == new || target.is_null() => Ok(()),
        (old, new) => Err(format!("{old} cannot be updated with {new}; `remove` it first")),
    }
}

/// How deep a value is nested, and how many values it holds.
fn measure(node: &Node) -> (usize, usize) {
    let long = |text: &str| text.len() / BYTES_PER_STEP;
    let items = if node.is_array() { node.items() } else { &[] };
    let children = items.iter().map(|item| ("", item)).chain(node.members());
    children.fold((0, 1 + node.as_text().map_or(0, long)), |(height, count), (key, child)| {
        let below = measure(child);
        (height.max(below.0 + 1), count + long(key) + below.1)
    })
}
