//! Makes up arguments that fit a tool's input schema, for benchmarks and the playground. [`written`] reads the samples
//! that users write themselves.
//!
//! ```
//! use serde_json::json;
//! use toolweir_sample::{Fill, arguments};
//!
//! let schema = json!({
//!     "type": "object",
//!     "properties": { "id": { "type": "integer", "minimum": 7 }, "view": { "enum": ["full", "brief"] } },
//!     "required": ["id"],
//! });
//! assert_eq!(arguments(&schema, Fill::Required), json!({ "id": 7 }));
//! assert_eq!(arguments(&schema, Fill::All), json!({ "id": 7, "view": "full" }));
//! ```

mod facets;
mod number;
mod string;
pub mod written;

use serde_json::{Map, Value, json};

use crate::facets::Facets;

/// Which properties get a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Required,
    /// Every argument, and every property of an argument that is an object.
    All,
}

const FILLED_DEPTH: usize = 2;
const MOST_DEPTH: usize = 16;
/// Bounds the search through a schema that is recursive or cannot be met.
const MOST_STEPS: usize = 100_000;

/// The same schema gives the same arguments, or `{}` if none were found.
///
/// `not` and `if` are not read, and a `oneOf` is taken for an `anyOf`.
pub fn arguments(input_schema: &Value, fill: Fill) -> Value {
    let mut sampler = Sampler { root: input_schema, fill, steps: 0 };
    sampler.value(vec![input_schema], 0, 0).filter(Value::is_object).unwrap_or_else(|| json!({}))
}

struct Sampler<'a> {
    root: &'a Value,
    fill: Fill,
    steps: usize,
}

impl<'a> Sampler<'a> {
    /// A value that fits all of `schemas`. Each `variant` gives another value, where there is one.
    fn value(&mut self, schemas: Vec<&'a Value>, depth: usize, variant: usize) -> Option<Value> {
        (depth <= MOST_DEPTH).then(|| self.choose(Facets::default(), schemas, depth, variant))?
    }

    /// Adds `schemas` to `facets`, then tries the branches of each open choice in turn.
    fn choose(
        &mut self,
        mut facets: Facets<'a>,
        schemas: Vec<&'a Value>,
        depth: usize,
        variant: usize,
    ) -> Option<Value> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return None;
        }
        facets.add(self.root, schemas)?;
        let Some(branches) = facets.choices.pop() else { return self.plain(&facets, depth, variant) };
        let (null, others): (Vec<_>, Vec<_>) = branches.iter().partition(|branch| branch["type"] == "null");
        others.into_iter().chain(null).find_map(|branch| self.choose(facets.clone(), vec![branch], depth, variant))
    }

    fn plain(&mut self, facets: &Facets<'a>, depth: usize, variant: usize) -> Option<Value> {
        if let Some(listed) = facets.listed() {
            return listed.get(variant % listed.len().max(1)).copied().cloned();
        }
        facets.types().into_iter().find_map(|kind| match kind {
            "object" => self.object(facets, depth, variant),
            "array" => self.array(facets, depth),
            "string" => string::sample(facets, variant).map(Value::from),
            "integer" | "number" => number::sample(facets, kind == "integer", variant),
            "boolean" => Some(variant.is_multiple_of(2).into()),
            _ => Some(Value::Null),
        })
    }

    fn object(&mut self, facets: &Facets<'a>, depth: usize, variant: usize) -> Option<Value> {
        let mut object = Map::new();
        for name in facets.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str) {
            object.insert(name.to_owned(), self.value(facets.property(name), depth + 1, variant)?);
        }
        let (least, most) = facets.sizes("minProperties", "maxProperties");
        let fills = self.fill == Fill::All && depth < FILLED_DEPTH;
        let declared = facets.all("properties").filter_map(Value::as_object).flat_map(Map::keys);
        let optional = declared.map(|name| (name.clone(), fills));
        let invented = (1..=least.min(MOST_STEPS)).map(|count| (format!("key{count}"), false));
        for (name, wanted) in optional.chain(invented) {
            if (wanted || object.len() < least) && object.len() < most && !object.contains_key(&name) {
                object.extend(self.value(facets.property(&name), depth + 1, variant).map(|value| (name, value)));
            }
        }
        (least..=most).contains(&object.len()).then_some(object.into())
    }

    fn array(&mut self, facets: &Facets<'a>, depth: usize) -> Option<Value> {
        let (least, most) = facets.sizes("minItems", "maxItems");
        let shown = usize::from(depth <= FILLED_DEPTH);
        let wanted = least.max(shown).min(most);
        let items: Vec<_> = (0..wanted).map_while(|at| self.value(facets.item(at), depth + 1, at)).collect();
        (items.len() >= least).then_some(items.into())
    }
}
