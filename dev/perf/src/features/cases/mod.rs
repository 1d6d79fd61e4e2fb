//! A workload for each feature of the gateway, at any size.

mod data;
mod mapping;
mod servers;
mod stages;

use serde_json::{Value, json};
use toolweir_bench::workload::{Answer, Backend, Message};

pub struct Feature {
    pub name: String,
    /// The size that is usual, and what it counts.
    pub usual: (usize, &'static str),
    make: Box<dyn Fn(usize) -> Case>,
}

impl Feature {
    fn new(name: &str, usual: (usize, &'static str), make: impl Fn(usize) -> Case + 'static) -> Self {
        Self { name: name.into(), usual, make: Box::new(make) }
    }

    pub fn at(&self, size: usize) -> Case {
        (self.make)(size)
    }
}

pub fn all() -> Vec<Feature> {
    [mapping::features(), servers::features(), stages::features()].into_iter().flatten().collect()
}

/// One feature at one size.
pub struct Case {
    pub gateway: Gateway,
    pub backend: Backend,
    pub calls: Calls,
    /// Texts that a right answer holds.
    pub holds: Vec<String>,
    /// Texts that it does not hold.
    pub lacks: Vec<String>,
    /// A text in the line or the body of the backend's request.
    pub sends: String,
    pub native: Option<Native>,
}

/// Envoy's own filters that can do the same work.
#[derive(Clone, Copy)]
pub enum Native {
    Check,
    CheckAndBridge,
}

impl Case {
    fn new(gateway: Gateway, backend: Backend, calls: impl Into<Calls>, holds: impl Into<String>) -> Self {
        let (holds, lacks) = (vec![holds.into()], vec![r#""isError":true"#.into()]);
        Self { gateway, backend, calls: calls.into(), holds, lacks, sends: String::new(), native: None }
    }

    fn holding(mut self, text: impl Into<String>) -> Self {
        self.holds.push(text.into());
        self
    }

    fn lacking(mut self, text: impl Into<String>) -> Self {
        self.lacks.push(text.into());
        self
    }

    fn sending(self, text: impl Into<String>) -> Self {
        Self { sends: text.into(), ..self }
    }

    fn beside(self, native: Native) -> Self {
        Self { native: Some(native), ..self }
    }
}

/// Makes a call from the opener's answer and a number that no other call has.
type MakeCall = Box<dyn Fn(&Answer, usize) -> Message>;

/// The requests that are timed.
pub struct Calls {
    /// Is sent first, and not timed.
    pub opener: Option<Message>,
    pub call: MakeCall,
    /// Whether each call must be made anew.
    pub single_use: bool,
}

impl Calls {
    fn after(opener: Message, call: impl Fn(&Answer, usize) -> Message + 'static) -> Self {
        Self { opener: Some(opener), call: Box::new(call), single_use: false }
    }
}

impl From<Message> for Calls {
    fn from(message: Message) -> Self {
        Self { opener: None, call: Box::new(move |_, _| message.clone()), single_use: false }
    }
}

/// A config. Cases whose gateways have one name share a running one, and so its caches.
pub struct Gateway {
    pub name: String,
    /// Its backends lack their address.
    config: Value,
    document: Option<Value>,
}

impl Gateway {
    fn rest(name: &str, document: Value) -> Self {
        let config = json!({ "backends": { name: { "openapi": format!("{name}-api.json") } } });
        Self { name: name.into(), config, document: Some(document) }
    }

    fn mcp(name: &str, era: &str) -> Self {
        Self { name: name.into(), config: json!({ "backends": { name: { "mcp": { era: null } } } }), document: None }
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.config[key] = value;
        self
    }

    /// The names and contents of its files, the config first, with every backend at `origin`.
    pub fn files(&self, origin: &str) -> Vec<(String, String)> {
        let mut config = self.config.clone();
        for backend in config["backends"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            match backend.get_mut("mcp").and_then(Value::as_object_mut) {
                Some(eras) => eras.values_mut().for_each(|url| *url = format!("{origin}/mcp").into()),
                None => backend["url"] = origin.into(),
            }
        }
        let document = self.document.iter().map(|document| (format!("{}-api.json", self.name), document.to_string()));
        [(format!("{}.json", self.name), config.to_string())].into_iter().chain(document).collect()
    }
}
