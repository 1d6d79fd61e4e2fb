//! A config, `%%`, and the file `other.yaml`, which it may include or take for a key set or a PEM file.

use crate::fixture::{DOCUMENT, link, try_tools};
use crate::halves;

pub fn check(input: &[u8]) {
    let (config, other) = halves(input);
    match link(config, &[("openapi.yaml", DOCUMENT), ("other.yaml", other)]) {
        Ok(gateway) => {
            // What the compiler writes, the filter must be able to read.
            let written = serde_json::to_string(&gateway.settings).unwrap();
            let read: toolweir_settings::Settings = serde_json::from_str(&written).unwrap();
            if let Some(policy) = &read.policy {
                policy.read::<toolweir_policy::Policy>().unwrap();
            }
            if let Some(state) = &read.state {
                state.read::<toolweir_state::Settings>().unwrap();
            }
            try_tools(&gateway);
        }
        Err(error) => assert!(!error.cause.is_empty() && !error.cause.contains(char::is_control), "{error:?}"),
    }
}
