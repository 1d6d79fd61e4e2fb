//! The line that Envoy's access log would have for a request.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use humantime_serde::re::humantime::format_rfc3339_millis;
use toolweir_settings::names::state;

pub fn line(filter_state: &BTreeMap<String, Vec<u8>>, status: u16, duration: Duration) -> Option<String> {
    let published = |key| filter_state.get(&format!("wasm.{key}")).map(|value| String::from_utf8_lossy(value));
    let (record, trace) = (published(state::ACCESS_RECORD)?, published(state::TRACE).unwrap_or_default());
    let (time, duration) = (format_rfc3339_millis(SystemTime::now() - duration), duration.as_millis());
    Some(format!(r#"{{"time":"{time}",{record},"trace_id":"{trace}","status":{status},"duration_ms":{duration}}}"#))
}
