//! Settings that only the `gateway` module reads.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// JSON that is kept as text, so that the small modules do not link the code that reads it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Section(Box<RawValue>);

impl Section {
    pub fn of(content: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(content).map(Self)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        serde_json::from_str(self.0.get()).map_err(|error| error.to_string())
    }
}

impl PartialEq for Section {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}
