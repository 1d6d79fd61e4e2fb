//! A filter's settings and catalogue: what was baked into the module, under the host's plugin config.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use toolweir_json::{Value, object, scan};
use toolweir_settings::Settings;

use crate::higress::{self, Rule};

/// Offset and length of the baked settings, then of the baked catalogue. The compiler finds this
/// by its export and writes it.
#[unsafe(no_mangle)]
static mut TOOLWEIR_BAKED: [[usize; 2]; 2] = [[0; 2]; 2];

pub struct Config {
    pub settings: Settings,
    pub catalogue: Option<Cow<'static, [u8]>>,
    /// On Higress, the requests that this config is for.
    pub rule: Option<Rule>,
}

/// One config or, on Higress, one for each of the plugin's rules.
pub fn load(plugin_config: &[u8]) -> Result<Vec<Config>, String> {
    // SAFETY: the compiler points these at data segments, which nothing writes to or frees.
    let [baked_settings, baked_catalogue] =
        unsafe { (&raw const TOOLWEIR_BAKED).read_volatile() }.map(|[at, length]| {
            (length > 0).then(|| unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(at), length) })
        });
    let given = Some(plugin_config).filter(|text| !text.trim_ascii().is_empty());
    let [baked, given] = [baked_settings, given].map(|text| scan(text.unwrap_or(b"{}")));
    let not_json = |error| format!("the plugin config is not JSON: {error}");
    let baked = baked.map_err(not_json)?;
    let given = given.map_err(not_json)?;
    if !given.root().is_object() {
        return Err("the plugin config must be a JSON object".into());
    }
    let baked = baked.root();
    let given = given.root();
    if !baked.get("host").is_some_and(|host| host.is_text("higress")) {
        return Ok(vec![merge(baked, baked_catalogue, given, None)?]);
    }
    higress::rules(given)?.into_iter().map(|(rule, given)| merge(baked, baked_catalogue, given, Some(rule))).collect()
}

fn merge(
    baked: Value,
    baked_catalogue: Option<&'static [u8]>,
    given: Value,
    rule: Option<Rule>,
) -> Result<Config, String> {
    let merged = object(|merged| {
        merged.copy_if(Some(baked), &|key| given.get(key).is_none());
        merged.copy_if(Some(given), &|key| !(rule.is_some() && higress::is_own_key(key)));
    });
    let mut settings: Settings =
        serde_json::from_str(&merged).map_err(|error| format!("the plugin config is not valid: {error}"))?;
    let catalogue = match settings.catalogue.take() {
        Some(text) => {
            Some(STANDARD.decode(text.trim()).map_err(|_| "the plugin config's catalogue is not base64")?.into())
        }
        None => baked_catalogue.map(Cow::Borrowed),
    };
    Ok(Config { settings, catalogue, rule })
}
