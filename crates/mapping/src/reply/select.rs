//! `select`: trims a JSON reply with a JMESPath expression.
//!
//! The library works on its own tree, which rounds long numbers and sorts keys. But what it passes through stays the
//! same allocation, so every such value is found again by its address and written as the service wrote it.
//! That also lets the tree leave out the members that the expression cannot read.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jmespath::ast::{Ast, Comparator};
use jmespath::{Rcvar, Variable};
use rustc_hash::FxHashMap;
use toolweir_json::{Kind, Object, Value, write_string};

/// The functions whose result can depend on members that the expression does not name.
const READ_WHOLE_OBJECTS: [&str; 6] = ["contains", "keys", "length", "merge", "to_string", "values"];

thread_local! {
    /// Parsed on first use. Expressions come from the catalogue alone, so callers cannot make this grow.
    static PARSED: RefCell<BTreeMap<String, Selector>> = const { RefCell::new(BTreeMap::new()) };
}

struct Selector {
    ast: Ast,
    /// The only keys that it reads, if it has no way to read others.
    keys: Option<Vec<String>>,
}

pub(super) fn select(expression: &str, reply: Value<'_>) -> Result<String, String> {
    PARSED.with_borrow_mut(|parsed| {
        let Selector { ast, keys } = match parsed.get(expression) {
            Some(selector) => selector,
            None => {
                let (ast, mut keys) =
                    (jmespath::parse(expression).map_err(|error| error.reason.to_string())?, Vec::new());
                let keys = collect_keys(&ast, &mut keys).then_some(keys);
                parsed.entry(expression.to_owned()).or_insert(Selector { ast, keys })
            }
        };
        let mut tree = Tree { keys: keys.as_deref(), ..Tree::default() };
        // Held to the end, so that no address is used twice.
        let root = tree.build(reply);
        let context = &mut jmespath::Context::new(expression, &jmespath::DEFAULT_RUNTIME);
        let selected = jmespath::interpret(&root, ast, context).map_err(|error| error.reason.to_string())?;
        let mut out = String::new();
        tree.write(&mut out, &selected);
        Ok(out)
    })
}

/// Adds the keys that an expression names, and returns whether it reads no others.
fn collect_keys(ast: &Ast, keys: &mut Vec<String>) -> bool {
    let is_scalar = |side: &Ast| matches!(side, Ast::Literal { value, .. } if !value.is_array() && !value.is_object());
    match ast {
        Ast::Field { name, .. } => {
            keys.extend((!keys.contains(name)).then(|| name.clone()));
            true
        }
        Ast::ObjectValues { .. } => false,
        Ast::Function { name, .. } if READ_WHOLE_OBJECTS.contains(&name.as_str()) => false,
        Ast::Comparison { comparator: Comparator::Equal | Comparator::NotEqual, lhs, rhs, .. }
            if !is_scalar(lhs) && !is_scalar(rhs) =>
        {
            false
        }
        Ast::Function { args: children, .. } | Ast::MultiList { elements: children, .. } => {
            children.iter().all(|child| collect_keys(child, keys))
        }
        Ast::MultiHash { elements, .. } => elements.iter().all(|pair| collect_keys(&pair.value, keys)),
        Ast::Expref { ast: node, .. } | Ast::Flatten { node, .. } | Ast::Not { node, .. } => collect_keys(node, keys),
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => collect_keys(lhs, keys) && collect_keys(rhs, keys),
        Ast::Identity { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => true,
    }
}

#[derive(Default)]
struct Tree<'a> {
    /// With these, an object gets no other members.
    keys: Option<&'a [String]>,
    /// The text of each object, and of each number that the library might write differently.
    written: FxHashMap<*const Variable, &'a str>,
    /// Values of repeated keys, kept so that their addresses are not used again.
    dropped: Vec<Rcvar>,
}

impl<'a> Tree<'a> {
    fn build(&mut self, value: Value<'a>) -> Rcvar {
        let node = Rcvar::new(match value.kind() {
            Kind::Null => Variable::Null,
            Kind::Bool => Variable::Bool(value.as_bool() == Some(true)),
            Kind::Number => Variable::Number(value.raw().parse().unwrap_or_else(|_| u64::MAX.into())),
            Kind::String => Variable::String(value.text().into_owned()),
            Kind::Array => Variable::Array(value.items().map(|item| self.build(item)).collect()),
            Kind::Object => {
                let mut members = BTreeMap::new();
                for (key, member) in value.members() {
                    let key = key.text();
                    if self.keys.is_none_or(|keys| keys.iter().any(|named| *named == key)) {
                        let dropped = members.insert(key.into_owned(), self.build(member));
                        self.dropped.extend(dropped);
                    }
                }
                // Only an empty object is false.
                if members.is_empty() && value.members().next().is_some() {
                    members.insert(String::new(), Rcvar::new(Variable::Null));
                }
                Variable::Object(members)
            }
        });
        if value.is_object() || (value.kind() == Kind::Number && value.as_i64().is_none()) {
            self.written.insert(Rcvar::as_ptr(&node), value.raw());
        }
        node
    }

    fn write(&self, out: &mut String, node: &Rcvar) {
        if let Some(text) = self.written.get(&Rcvar::as_ptr(node)) {
            return out.push_str(text);
        }
        match &**node {
            Variable::Null | Variable::Expref(_) => out.push_str("null"),
            Variable::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Variable::Number(number) => out.push_str(&number.to_string()),
            Variable::String(text) => write_string(out, text),
            Variable::Array(items) => {
                out.push('[');
                for (at, item) in items.iter().enumerate() {
                    out.extend((at > 0).then_some(','));
                    self.write(out, item);
                }
                out.push(']');
            }
            Variable::Object(members) => Object::write(out, |object| {
                members.iter().for_each(|(key, member)| self.write(object.key(key), member));
            }),
        }
    }
}
