//! An authenticated caller, read from its claims.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolweir_json::{Document, Kind, Value, scan};
use toolweir_seal::Digest;

use crate::Rejection;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub issuer: String,
    pub subject: String,
    pub tenant: Option<String>,
    /// Those that were granted, and those that they imply.
    pub scopes: Vec<String>,
    /// The JWT that the caller showed, if that is how it came in.
    pub token: Option<String>,
    claims: String,
    digest: Digest,
    claims_digest: Digest,
}

/// Where an issuer's tokens say who the caller is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClaimNames {
    /// `sub` if there is none.
    pub subject: Option<String>,
    pub tenant: Option<String>,
    /// `scope` and `scp` if there is none.
    pub scopes: Option<String>,
}

/// A claim by its name or, failing that, by a dotted path such as `realm_access.roles`.
pub fn claim<'a>(claims: Value<'a>, name: &str) -> Option<Value<'a>> {
    let nested = || name.split('.').try_fold(claims, Value::get);
    claims.get(name).or_else(nested).filter(|value| !value.is_null())
}

/// The items of a list, or any other value by itself.
pub(crate) fn one_or_many(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    value.items().chain((value.kind() != Kind::Array).then_some(value))
}

impl Caller {
    /// `implies` gives the scopes that each scope includes.
    pub(crate) fn new(
        issuer: &str,
        names: &ClaimNames,
        implies: &BTreeMap<String, Vec<String>>,
        claims: Value<'_>,
    ) -> Result<Self, Rejection> {
        let word = |name: &str| {
            let value = claim(claims, name).filter(|value| matches!(value.kind(), Kind::String | Kind::Number))?;
            Some(value.text().into_owned()).filter(|text| !text.is_empty())
        };
        let subject = word(names.subject.as_deref().unwrap_or("sub")).ok_or(Rejection::NoSubject)?;
        let tenant = names.tenant.as_deref().and_then(word);

        let holders = names.scopes.as_deref().map_or([Some("scope"), Some("scp")], |named| [Some(named), None]);
        let mut scopes = Vec::new();
        for granted in holders.into_iter().filter_map(|name| claim(claims, name?)).flat_map(one_or_many) {
            scopes.extend(granted.as_str().unwrap_or_default().split_ascii_whitespace().map(String::from));
        }
        let mut next = 0;
        while let Some(scope) = scopes.get(next) {
            for implied in implies.get(scope).into_iter().flatten() {
                if !scopes.contains(implied) {
                    scopes.push(implied.clone());
                }
            }
            next += 1;
        }
        Ok(Self {
            digest: Digest::of(&[issuer, &subject, tenant.as_deref().unwrap_or_default()].map(str::as_bytes)),
            claims_digest: Digest::of(&[issuer.as_bytes(), claims.raw().as_bytes()]),
            claims: claims.raw().to_owned(),
            issuer: issuer.to_owned(),
            subject,
            tenant,
            scopes,
            token: None,
        })
    }

    /// Names issuer, subject and tenant, so it outlasts a token.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Names all that an access rule can ask about the caller.
    pub(crate) fn claims_digest(&self) -> Digest {
        self.claims_digest
    }

    pub fn claims(&self) -> Option<Document<'_>> {
        scan(self.claims.as_bytes()).ok()
    }

    /// What `read` makes of one claim.
    pub fn claim<T>(&self, name: &str, read: impl FnOnce(Value<'_>) -> T) -> Option<T> {
        claim(self.claims()?.root(), name).map(read)
    }
}
