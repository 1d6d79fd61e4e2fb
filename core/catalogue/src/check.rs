//! JSON Schema, compiled to nodes that all tools of a backend share.
//!
//! A check may be laxer than its schema, never stricter: a keyword with no [`Rule`] is left to the service.

use std::ops::BitOr;
use std::sync::Arc;

use rkyv::{Archive, Serialize};

use crate::named::has_name;
use crate::{Named, Pattern};

/// The checks of one backend.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq)]
pub struct Checks {
    pub(crate) nodes: Vec<Check>,
}

impl Default for Checks {
    fn default() -> Self {
        Self { nodes: vec![Types::ALL.into(), Types::NONE.into()] }
    }
}

impl Checks {
    pub fn add(&mut self, check: Check) -> CheckId {
        self.nodes.push(check);
        CheckId(self.nodes.len() as u32 - 1)
    }

    /// For a recursive schema: add a placeholder, compile the schema with its id, then put the result in its place.
    pub fn replace(&mut self, id: CheckId, check: Check) {
        if let Some(slot) = self.nodes.get_mut(id.0 as usize) {
            *slot = check;
        }
    }

    pub fn get(&self, id: CheckId) -> Option<&Check> {
        self.nodes.get(id.0 as usize)
    }
}

/// A position in a backend's [`Checks`].
#[derive(Archive, Serialize, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckId(pub u32);

impl CheckId {
    /// The schema `true`.
    pub const ANYTHING: Self = Self(0);
    /// The schema `false`.
    pub const NOTHING: Self = Self(1);
}

impl ArchivedCheckId {
    #[inline]
    pub fn get(&self) -> CheckId {
        CheckId(self.0.to_native())
    }
}

/// A set of JSON types, joined with `|`.
#[derive(Archive, Serialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Types(pub u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    /// Includes [`Self::INTEGER`].
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ArchivedTypes {
    #[inline]
    pub fn get(&self) -> Types {
        Types(self.0)
    }
}

/// A value passes if it has one of the types and keeps every rule.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub types: Types,
    pub rules: Vec<Rule>,
}

impl From<Types> for Check {
    fn from(types: Types) -> Self {
        Self { types, rules: Vec::new() }
    }
}

/// As in JSON Schema, a rule about one type says nothing of the others. Numbers are JSON text, to keep every digit.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// `enum` or `const`: each allowed value as compact JSON text.
    Enum(Named<String>),
    Minimum(String),
    ExclusiveMinimum(String),
    Maximum(String),
    ExclusiveMaximum(String),
    MinLength(u32),
    MaxLength(u32),
    /// Stored once, however many checks have it.
    Pattern(Arc<Pattern>),
    MinItems(u32),
    MaxItems(u32),
    UniqueItems,
    /// `prefixItems`, and `items` for the rest.
    Items {
        prefix: Vec<CheckId>,
        rest: CheckId,
    },
    MinProperties(u32),
    MaxProperties(u32),
    /// `properties` and `required`, and `additionalProperties` for the other members.
    Properties {
        declared: Named<Property>,
        others: CheckId,
    },
    /// For a required parameter: refuses a value that would put nothing in the request. That is one of these types,
    /// if it is null or empty, or holds only such values.
    NotEmpty(Types),
    /// Also `oneOf`, whose branches overlap in too many real documents for "exactly one" to be enforced.
    AnyOf {
        branches: Vec<CheckId>,
        tag: Option<Box<ChoiceTag>>,
    },
}

/// A property whose value rules out most branches of a choice, so that they need not be tried.
#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChoiceTag {
    pub name: String,
    pub values: Named<TagValue>,
    /// The branches that list no strings for it.
    pub untagged: Vec<CheckId>,
}

#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct TagValue {
    /// A JSON string, with its quotes.
    pub name: String,
    /// The branches that list it.
    pub branches: Vec<CheckId>,
}

has_name!(TagValue, ArchivedTagValue; expected if |_| false);

#[derive(Archive, Serialize, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Property {
    pub name: String,
    pub check: CheckId,
    pub required: bool,
}

has_name!(Property, ArchivedProperty; expected if |property| property.required);
