//! Parses a rule's `when` as CEL, and lowers it to what the filter runs.

mod error;
mod numbers;

use cel::common::ast::{CallExpr, Expr as Cel, IdedExpr, LiteralValue};
use toolweir_policy::expr::{Expr, Op, Pattern};

pub use self::error::ConditionError;

/// Settings are JSON, whose readers allow twice as many levels and a few more.
const MAX_DEPTH: usize = 48;
/// The parser takes much stack for each, before it looks at its own limit.
const MAX_BRACKETS: usize = 8;
const MAX_BYTES: usize = 16 << 10;

pub fn compile(source: &str) -> Result<Expr, ConditionError> {
    if source.len() > MAX_BYTES {
        return Err(ConditionError::TooLong { most: MAX_BYTES });
    }
    if deepest_brackets(source) > MAX_BRACKETS {
        return Err(ConditionError::TooManyBrackets { most: MAX_BRACKETS });
    }
    // With no macros in the environment, each stays a call, which is simpler to run than its expansion.
    let parser = cel::Env::default().parser().max_recursion_depth(MAX_DEPTH as u16);
    let parsed = parser.parse(source).map_err(|errors| match errors.errors.first() {
        // The `cel` crate gives its errors no kind. This changes only the wording: the condition is refused either way.
        Some(error) if error.msg.contains("Recursion limit") => ConditionError::TooDeep,
        Some(error) => ConditionError::Syntax { column: error.pos.1, message: error.msg.clone() },
        None => ConditionError::NotCel,
    })?;
    let expression = Lowering { source, ..Lowering::default() }.lower(&parsed)?;
    numbers::check_division(&expression)?;
    if may_be_bool(&expression) { Ok(expression) } else { Err(ConditionError::NotBool) }
}

/// Brackets in text and comments do not count, and one closes only its own kind.
fn deepest_brackets(source: &str) -> usize {
    let (mut rest, mut open, mut deepest, mut is_raw) = (source.as_bytes(), Vec::new(), 0, false);
    while let Some((&byte, after)) = rest.split_first() {
        let quote = [&b"\"\"\""[..], b"'''", b"\"", b"'"].into_iter().find(|quote| rest.starts_with(quote));
        rest = match (byte, quote) {
            (_, Some(quote)) => after_text(&rest[quote.len()..], quote, is_raw).unwrap_or(after),
            (b'/', _) if after.starts_with(b"/") => after_text(after, b"\n", true).unwrap_or_default(),
            _ => after,
        };
        match byte {
            b'(' => open.push(b')'),
            b'[' => open.push(b']'),
            b'{' => open.push(b'}'),
            _ => _ = open.pop_if(|closer| *closer == byte),
        }
        (deepest, is_raw) = (deepest.max(open.len()), matches!(byte, b'r' | b'R'));
    }
    deepest
}

fn after_text<'a>(mut text: &'a [u8], end: &[u8], is_raw: bool) -> Option<&'a [u8]> {
    while !text.starts_with(end) {
        text = text.get(if !is_raw && text.starts_with(b"\\") { 2 } else { 1 }..)?;
    }
    text.get(end.len()..)
}

/// The arguments that a condition reads by name.
pub fn arguments(Expr(op, operands): &Expr) -> Vec<&str> {
    match (op, operands.as_slice()) {
        (Op::Field(name) | Op::Has(name), [Expr(Op::Args, _)]) => vec![name],
        _ => operands.iter().flat_map(arguments).collect(),
    }
}

fn may_be_bool(Expr(op, operands): &Expr) -> bool {
    match op {
        Op::Conditional => operands.iter().all(may_be_bool),
        Op::Null | Op::Number(_) | Op::Text(_) | Op::List | Op::Args | Op::Claims | Op::Map | Op::Filter => false,
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Remainder => false,
        Op::Size | Op::LowerAscii | Op::Split | Op::ToInt | Op::ToDouble | Op::ToText => false,
        _ => true,
    }
}

#[derive(Default)]
struct Lowering<'a> {
    source: &'a str,
    /// The variables of the enclosing macros, outermost first.
    locals: Vec<&'a str>,
    depth: usize,
}

impl<'a> Lowering<'a> {
    fn lower(&mut self, node: &'a IdedExpr) -> Result<Expr, ConditionError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH / 2 {
            return Err(ConditionError::TooDeep);
        }
        let lowered = match &node.expr {
            Cel::Literal(value) => self.apply(literal(value, self.source)?, []),
            Cel::Ident(name) => self.apply(self.variable(name)?, []),
            Cel::Select(select) => self.apply(Op::Field(select.field.clone()), [&*select.operand]),
            Cel::List(list) if list.optional_indices.is_empty() => self.apply(Op::List, &list.elements),
            Cel::Call(call) => self.call(call),
            _ => Err(ConditionError::MapLiteral),
        };
        self.depth -= 1;
        lowered
    }

    fn apply(&mut self, op: Op, operands: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Expr, ConditionError> {
        Ok(Expr(op, operands.into_iter().map(|operand| self.lower(operand)).collect::<Result<_, _>>()?))
    }

    fn variable(&self, name: &str) -> Result<Op, ConditionError> {
        match (self.locals.iter().rposition(|local| *local == name), name) {
            (Some(depth), _) => Ok(Op::Local(depth)),
            (None, "args") => Ok(Op::Args),
            (None, "claims") => Ok(Op::Claims),
            _ => Err(ConditionError::UnknownVariable(name.into())),
        }
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Expr, ConditionError> {
        let operands: Vec<&IdedExpr> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let name = call.func_name.as_str();
        let op = match (name, operands.as_slice()) {
            ("has", [IdedExpr { expr: Cel::Select(select), .. }]) => {
                return self.apply(Op::Has(select.field.clone()), [&*select.operand]);
            }
            ("matches", &[text, pattern]) => {
                let Cel::Literal(LiteralValue::String(pattern)) = &pattern.expr else {
                    return Err(ConditionError::PatternNotLiteral);
                };
                let pattern = Pattern::new(pattern.inner()).map_err(ConditionError::Pattern)?;
                return self.apply(Op::Matches(pattern), [text]);
            }
            (
                "all" | "exists" | "exists_one" | "map" | "filter",
                &[range, IdedExpr { expr: Cel::Ident(local), .. }, body],
            ) => {
                return self.comprehension(name, range, local, body);
            }
            ("_!=_", [_, _]) => return Ok(Expr(Op::Not, vec![self.apply(Op::Equals, operands)?])),
            ("_>_", &[left, right]) => return self.apply(Op::Less, [right, left]),
            ("_>=_", &[left, right]) => return self.apply(Op::LessOrEqual, [right, left]),
            ("-_", &[number]) => {
                return Ok(Expr(Op::Subtract, vec![Expr(Op::Number("0".into()), Vec::new()), self.lower(number)?]));
            }
            _ => operation(name, operands.len()).ok_or_else(|| ConditionError::UnknownFunction(name.into()))?,
        };
        let lowered = self.apply(op, operands)?;
        if matches!(lowered.0, Op::And | Op::Or | Op::Not) && !lowered.1.iter().all(may_be_bool) {
            return Err(ConditionError::OperandNotBool);
        }
        Ok(lowered)
    }

    fn comprehension(
        &mut self,
        name: &str,
        range: &'a IdedExpr,
        local: &'a str,
        body: &'a IdedExpr,
    ) -> Result<Expr, ConditionError> {
        let op = match name {
            "all" => Op::All,
            "exists" => Op::Exists,
            "exists_one" => Op::ExistsOne,
            "map" => Op::Map,
            _ => Op::Filter,
        };
        let range = self.lower(range)?;
        self.locals.push(local);
        let body = self.lower(body)?;
        self.locals.pop();
        Ok(Expr(op, vec![range, body]))
    }
}

fn operation(name: &str, operands: usize) -> Option<Op> {
    Some(match (name, operands) {
        ("_?_:_", 3) => Op::Conditional,
        ("_&&_", _) => Op::And,
        ("_||_", _) => Op::Or,
        ("!_", 1) => Op::Not,
        ("_==_", 2) => Op::Equals,
        ("_<_", 2) => Op::Less,
        ("_<=_", 2) => Op::LessOrEqual,
        ("@in", 2) => Op::In,
        ("_[_]", 2) => Op::Index,
        ("_+_", 2) => Op::Add,
        ("_-_", 2) => Op::Subtract,
        ("_*_", 2) => Op::Multiply,
        ("_/_", 2) => Op::Divide,
        ("_%_", 2) => Op::Remainder,
        ("size", 1) => Op::Size,
        ("int", 1) => Op::ToInt,
        ("double", 1) => Op::ToDouble,
        ("string", 1) => Op::ToText,
        ("lowerAscii", 1) => Op::LowerAscii,
        ("startsWith", 2) => Op::StartsWith,
        ("endsWith", 2) => Op::EndsWith,
        ("contains", 2) => Op::Contains,
        ("split", 2) => Op::Split,
        _ => return None,
    })
}

fn literal(value: &LiteralValue, source: &str) -> Result<Op, ConditionError> {
    Ok(match value {
        LiteralValue::Null => Op::Null,
        LiteralValue::Boolean(truth) => Op::Bool(*truth.inner()),
        LiteralValue::Int(number) => Op::Number(number.inner().to_string()),
        LiteralValue::UInt(number) => Op::Number(number.inner().to_string()),
        LiteralValue::Double(number) if number.inner().is_finite() => {
            Op::Number(numbers::as_written(source, *number.inner())?)
        }
        LiteralValue::String(text) => Op::Text(text.inner().to_owned()),
        LiteralValue::Double(_) | LiteralValue::Bytes(_) => return Err(ConditionError::LiteralNotJson),
    })
}
