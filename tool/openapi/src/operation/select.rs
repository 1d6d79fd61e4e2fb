//! Finds at build time what would make a `select` fail at every call.

use jmespath::ast::Ast;

const MAX_BYTES: usize = 2048;
/// The parser, which the filter runs too, may recurse at each of these.
const OPENERS: [char; 6] = ['(', '[', '{', '!', '&', '*'];
const MAX_OPENERS: usize = 100;
/// No reply has a use for more.
const MAX_STEP: u32 = 1_000_000;

pub fn check(expression: &str) -> Result<(), String> {
    if expression.len() > MAX_BYTES {
        return Err(format!("`select` is longer than the limit of {MAX_BYTES} bytes"));
    }
    if expression.matches(OPENERS).count() > MAX_OPENERS {
        return Err(format!("`select` has more than the limit of {MAX_OPENERS} of `{}`", String::from_iter(OPENERS)));
    }
    let root = jmespath::parse(expression)
        .map_err(|error| format!("`select` is not a JMESPath expression: {}", error.reason))?;
    let mut unvisited = vec![root];
    while let Some(ast) = unvisited.pop() {
        match ast {
            Ast::Function { name, .. } if jmespath::DEFAULT_RUNTIME.get_function(&name).is_none() => {
                return Err(format!("`select` calls `{name}`, which is not a JMESPath function"));
            }
            Ast::Slice { step, .. } if !(1..=MAX_STEP).contains(&step.unsigned_abs()) => {
                return Err(format!("`select` has a slice whose step is 0 or beyond {MAX_STEP}"));
            }
            Ast::Function { args: children, .. } | Ast::MultiList { elements: children, .. } => {
                unvisited.extend(children)
            }
            Ast::MultiHash { elements, .. } => unvisited.extend(elements.into_iter().map(|pair| pair.value)),
            Ast::Expref { ast: node, .. }
            | Ast::Flatten { node, .. }
            | Ast::Not { node, .. }
            | Ast::ObjectValues { node, .. } => unvisited.push(*node),
            Ast::Comparison { lhs, rhs, .. }
            | Ast::Condition { predicate: lhs, then: rhs, .. }
            | Ast::Projection { lhs, rhs, .. }
            | Ast::And { lhs, rhs, .. }
            | Ast::Or { lhs, rhs, .. }
            | Ast::Subexpr { lhs, rhs, .. } => unvisited.extend([*lhs, *rhs]),
            Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => {}
        }
    }
    Ok(())
}
