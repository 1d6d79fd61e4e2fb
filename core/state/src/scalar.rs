//! Services give an id as a number and take it back as a string, or the other way round.

use serde::{Deserialize, Serialize};
use toolweir_json::{Kind, Value, quoted, scan_reply};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    #[default]
    Any,
    String,
    Number,
}

impl Scalar {
    /// An id as JSON of this type, if it can be that.
    pub fn fit(self, id: Value<'_>) -> String {
        match (self, id.kind()) {
            (Self::String, Kind::Number) | (Self::Number, Kind::String) => self.fit_text(&id.text()),
            _ => id.raw().to_owned(),
        }
    }

    pub(crate) fn fit_text(self, text: &str) -> String {
        let is_number = || scan_reply(text.as_bytes(), 0).is_ok_and(|document| document.root().kind() == Kind::Number);
        if self == Self::Number && is_number() { text.to_owned() } else { quoted(text) }
    }
}
