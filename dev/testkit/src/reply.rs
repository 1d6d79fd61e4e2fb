//! What a client gets back, read as JSON-RPC.

use std::fmt;

use serde_json::Value;

use crate::Headers;

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
    /// The stream was reset before its end.
    pub broke_off: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)
    }

    pub fn body_text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The JSON body, or each complete event of a stream.
    pub fn messages(&self) -> Vec<Value> {
        let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in {self:?}"));
        match self.header("content-type").unwrap_or_default() {
            kind if kind.starts_with("application/json") => vec![parse(&self.body_text())],
            kind if kind.starts_with("text/event-stream") => {
                event_data(&self.body_text()).iter().map(|data| parse(data)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The last message, which is the response.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Some(message) = self.messages().pop() else { panic!("expected a JSON-RPC message: {self:?}") };
        message
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        let result = self.json()["result"].take();
        assert!(self.status == 200 && result.is_object(), "expected a result: {self:?}");
        result
    }

    /// The text of a successful call.
    #[track_caller]
    pub fn text(&self) -> String {
        self.call_text(false)
    }

    /// The text of a result with `isError`.
    #[track_caller]
    pub fn tool_error(&self) -> String {
        self.call_text(true)
    }

    /// The HTTP status and the JSON-RPC code of an error.
    #[track_caller]
    pub fn refusal(&self) -> (u16, i64) {
        let Some(code) = self.json()["error"]["code"].as_i64() else { panic!("expected an error: {self:?}") };
        (self.status, code)
    }

    #[track_caller]
    pub fn error_message(&self) -> String {
        let message = self.json();
        let Some(text) = message["error"]["message"].as_str() else { panic!("expected an error: {self:?}") };
        text.to_owned()
    }

    #[track_caller]
    fn call_text(&self, is_error: bool) -> String {
        let result = self.result();
        assert!((result["isError"] == true) == is_error, "expected isError to be {is_error}: {self:?}");
        let Some(text) = result["content"][0]["text"].as_str() else { panic!("expected text: {self:?}") };
        text.to_owned()
    }
}

fn event_data(stream: &str) -> Vec<String> {
    let stream = stream.replace("\r\n", "\n");
    let complete = stream.rsplit_once("\n\n").map_or("", |(complete, _)| complete);
    let data_of =
        |event: &str| event.lines().filter_map(|line| line.strip_prefix("data:")).collect::<Vec<_>>().join("\n");
    complete.split("\n\n").map(data_of).filter(|data| !data.trim().is_empty()).collect()
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.broke_off { " (broke off)" } else { "" };
        write!(f, "HTTP {} {:?} {:.1000}{ending}", self.status, self.headers, self.body_text())
    }
}
