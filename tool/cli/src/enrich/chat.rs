//! A client of OpenAI's chat completions API, which most model servers also speak.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::wording::printable;
const ATTEMPTS: u32 = 4;
const LONGEST_WAIT_SECONDS: u64 = 60;
/// A model on a laptop takes its time.
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Chat {
    pub agent: ureq::Agent,
    pub base_url: String,
    pub model: String,
    pub key: Option<String>,
}

impl Chat {
    /// The text of the model's reply. A server that is busy is asked again.
    pub fn ask(&self, instructions: &str, prompt: &str) -> Result<String> {
        let url = format!("{}/chat/completions", self.base_url.trim_end_matches('/'));
        let messages = json!([{ "role": "system", "content": instructions }, { "role": "user", "content": prompt }]);
        let body = json!({ "model": self.model, "messages": messages }).to_string();
        let mut attempt = 1;
        loop {
            let mut request = self.agent.post(&url).content_type("application/json");
            if let Some(key) = &self.key {
                request = request.header("authorization", format!("Bearer {key}"));
            }
            let request = request.config().http_status_as_error(false).timeout_recv_response(Some(TIMEOUT)).build();
            let mut response = request.send(&body).with_context(|| format!("cannot reach {url}"))?;
            let text = response.body_mut().read_to_string().with_context(|| format!("cannot read from {url}"))?;
            let reply: Value = serde_json::from_str(&text).unwrap_or_default();
            match response.status().as_u16() {
                200 => {
                    let message = reply.pointer("/choices/0/message");
                    let message = message.with_context(|| format!("{url} did not answer with a chat completion"))?;
                    return Ok(message["content"].as_str().unwrap_or_default().to_owned());
                }
                429 | 500.. if attempt < ATTEMPTS => {
                    let asked =
                        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                    thread::sleep(Duration::from_secs(asked.unwrap_or(1 << (attempt - 1)).min(LONGEST_WAIT_SECONDS)));
                    attempt += 1;
                }
                status => {
                    let said = reply["error"]["message"].as_str().unwrap_or(&text);
                    let said = self.key.as_ref().map_or(said.to_owned(), |key| said.replace(key, "***"));
                    bail!("{url} answered HTTP {status}: {:.300}", printable(&said));
                }
            }
        }
    }
}
