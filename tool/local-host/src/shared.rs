//! What a host keeps across reloads: where its messages go, and what it is in the middle of.

use std::sync::OnceLock;

use tokio::sync::watch;

type Write = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub struct Shared {
    pub access_log: OnceLock<Write>,
    pub warnings: OnceLock<fn(&str)>,
    /// Turns true when the host stops. Each connection and each request to a backend holds a receiver until it is over.
    pub stopping: watch::Sender<bool>,
}

impl Shared {
    pub fn warn(&self, line: &str) {
        match self.warnings.get() {
            Some(write) => write(line),
            None => eprintln!("{line}"),
        }
    }
}

pub async fn until_stopping(stopping: &mut watch::Receiver<bool>) {
    stopping.wait_for(|is_stopping| *is_stopping).await.ok();
}
