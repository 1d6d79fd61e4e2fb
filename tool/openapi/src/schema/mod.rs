//! One model for the schemas of every OpenAPI version, from which both definitions and checks are made.
//!
//! Schemas form a graph. Each is read once however often it is referred to, and `allOf` is merged away. Where the
//! model cannot say what a document says, it is laxer than the document, never stricter.

mod checks;
mod flatten;
mod graph;
mod keywords;
mod layout;
mod merge;
mod one_way;
mod pattern;
mod subtypes;
mod tag;
mod write;

use std::borrow::Cow;
use std::sync::Arc;

pub use checks::CheckTable;
pub use flatten::Flattened;
pub use graph::{Direction, Graph};
pub use keywords::fit;
use toolweir_catalogue::Types;
pub use write::Root;

use crate::document::{BYTES_PER_STEP, Map, Node, Set};

/// A position in a [`Graph`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SchemaId(usize);

impl SchemaId {
    pub const ANYTHING: Self = Self(0);
    pub const NOTHING: Self = Self(1);
}

/// A schema in one place, with what that place adds. Keeping the two apart lets places share a schema.
#[derive(Debug, Clone, Copy, Default)]
pub struct Use<'a> {
    pub id: SchemaId,
    pub nullable: bool,
    pub description: Option<&'a str>,
    pub default: Option<&'a Node>,
    pub deprecated: bool,
    /// The value of `x-mcp-header`.
    pub header: Option<&'a Node>,
    /// For a required parameter, the types whose empty values would put nothing in the request.
    pub unsent_if_empty: Option<Types>,
    /// For a parameter that is an object, the types whose empty values would leave one of its members out.
    pub unsent_members: Option<Types>,
}

impl From<SchemaId> for Use<'_> {
    fn from(id: SchemaId) -> Self {
        Self { id, ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub struct Schema<'a> {
    /// What to call it under `$defs`.
    pub name: &'a str,
    pub types: Types,
    pub description: Option<&'a str>,
    pub default: Option<&'a Node>,
    pub example: Option<&'a Node>,
    pub format: Option<&'a str>,
    /// Whether a string stands for bytes, which arguments give in base64.
    pub binary: bool,
    /// `enum` or `const`, as JSON texts.
    pub values: Option<Set<String>>,
    pub limits: Vec<(Limit, Cow<'a, str>)>,
    /// A string must match all of these.
    pub patterns: Vec<Pattern<'a>>,
    pub unique_items: bool,
    pub prefix_items: Vec<Use<'a>>,
    pub items: Option<Use<'a>>,
    pub properties: Map<&'a str, Use<'a>>,
    /// Whether the document gives properties, even if none of them travels in this direction.
    pub declares_properties: bool,
    /// The properties that do not travel in this direction.
    pub left_out: Set<&'a str>,
    pub required: Set<&'a str>,
    /// `additionalProperties`, if the document says anything of them.
    pub others: Option<Use<'a>>,
    /// Each `oneOf` and `anyOf`. A value must match at least one branch of each.
    pub choices: Vec<Vec<Use<'a>>>,
}

/// A keyword whose value is a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Minimum,
    ExclusiveMinimum,
    Maximum,
    ExclusiveMaximum,
    MultipleOf,
    MinLength,
    MaxLength,
    MinItems,
    MaxItems,
    MinProperties,
    MaxProperties,
}

#[derive(Debug, Clone)]
pub struct Pattern<'a> {
    pub text: &'a str,
    /// Whether every common engine reads it alike. Clients get any other only in the description.
    pub portable: bool,
    /// None if the filter cannot check it.
    pub compiled: Option<Arc<toolweir_catalogue::Pattern>>,
}

impl<'a> Schema<'a> {
    pub fn of(types: Types) -> Self {
        Self {
            name: "",
            types,
            description: None,
            default: None,
            example: None,
            format: None,
            binary: false,
            values: None,
            limits: Vec::new(),
            patterns: Vec::new(),
            unique_items: false,
            prefix_items: Vec::new(),
            items: None,
            properties: Map::default(),
            declares_properties: false,
            left_out: Set::default(),
            required: Set::default(),
            others: None,
            choices: Vec::new(),
        }
    }

    /// Whether every value but null has one of `types`.
    pub fn is(&self, types: Types) -> bool {
        (types | Types::NULL).contains(self.types) && !Types::NULL.contains(self.types)
    }

    /// In steps of the budget.
    fn size(&self) -> usize {
        let values = self.values.iter().flatten().map(|value| 1 + value.len() / BYTES_PER_STEP).sum::<usize>();
        let patterns = self.patterns.iter().map(|pattern| pattern.text.len() / BYTES_PER_STEP).sum::<usize>();
        4 + self.children().count() + self.required.len() + self.left_out.len() + values + patterns
    }

    fn children(&self) -> impl Iterator<Item = &Use<'a>> {
        let of_arrays = self.prefix_items.iter().chain(&self.items);
        self.properties.values().chain(&self.others).chain(of_arrays).chain(self.choices.iter().flatten())
    }
}

impl Limit {
    const ALL: [(Self, &'static str); 11] = [
        (Self::Minimum, "minimum"),
        (Self::ExclusiveMinimum, "exclusiveMinimum"),
        (Self::Maximum, "maximum"),
        (Self::ExclusiveMaximum, "exclusiveMaximum"),
        (Self::MultipleOf, "multipleOf"),
        (Self::MinLength, "minLength"),
        (Self::MaxLength, "maxLength"),
        (Self::MinItems, "minItems"),
        (Self::MaxItems, "maxItems"),
        (Self::MinProperties, "minProperties"),
        (Self::MaxProperties, "maxProperties"),
    ];

    fn keyword(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// JSON Schema's type names. `number` comes before the `integer` that it includes.
const TYPE_NAMES: [(Types, &str); 7] = [
    (Types::STRING, "string"),
    (Types::NUMBER, "number"),
    (Types::INTEGER, "integer"),
    (Types::BOOLEAN, "boolean"),
    (Types::ARRAY, "array"),
    (Types::OBJECT, "object"),
    (Types::NULL, "null"),
];
