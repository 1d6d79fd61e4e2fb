use anyhow::Result;
use minijinja::{Environment, context};

use crate::{Run, charts};

impl Run {
    /// One HTML page that needs no other file and no script.
    pub fn page(&self) -> Result<String> {
        let (costs, distributions) = (charts::costs(self)?, charts::distributions(self)?);
        let values = context! { method => self.method(), lines => self.cells(), costs, distributions };
        // The name turns escaping on.
        Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), values)?)
    }
}
