//! Downloading a model from a Hugging Face hub.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::files::{self, CONFIG, POOLING, TOKENIZER, WEIGHTS};
use crate::progress;
use crate::transformer::Description;

const ATTEMPTS: usize = 3;

/// An HTTP client that trusts the system's certificates and follows the proxy variables.
pub fn agent() -> Agent {
    #[expect(deprecated, reason = "the alternative, AWS-LC, takes minutes to compile")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(cryptography);
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)))
        .timeout_recv_body(Some(Duration::from_secs(1800)))
        .build()
        .into()
}

pub struct Hub {
    pub endpoint: String,
    pub token: Option<String>,
}

impl Hub {
    /// Reads `HF_ENDPOINT` and `HF_TOKEN`, as the hub's own clients do.
    pub fn from_environment() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned()),
            token: variable("HF_TOKEN"),
        }
    }

    /// The folder under `cache` that holds `OWNER/MODEL[@REVISION]`. Only the first call uses the network.
    pub fn fetch(&self, name: &str, cache: &Path) -> Result<PathBuf> {
        let (repository, revision) = name.split_once('@').unwrap_or((name, "main"));
        let (owner, model) = repository.split_once('/').ok_or_else(|| Error::Name(name.to_owned()))?;
        if ![owner, model, revision].into_iter().all(is_plain_segment) {
            return Err(Error::Name(name.to_owned()));
        }
        let folder = cache.join("models").join(owner).join(model).join(revision);
        let _lock = files::lock(&folder)?;
        if folder.join(WEIGHTS).exists() {
            return Ok(folder);
        }
        let base = format!("{}/{repository}/resolve/{revision}", self.endpoint.trim_end_matches('/'));
        let agent = agent();
        for file in [CONFIG, TOKENIZER, POOLING, WEIGHTS] {
            if file == WEIGHTS {
                // Refuse a model that cannot be used before its one large file.
                Description::read(&folder)?;
            }
            let url = format!("{base}/{file}");
            let title = (file == WEIGHTS).then(|| format!("Downloading {name}"));
            match retrying(|| self.download(&agent, &url, &folder.join(file), title.clone())) {
                Err(ureq::Error::StatusCode(403 | 404)) if file == POOLING => {}
                outcome => outcome.map_err(|cause| Error::Download { url, cause: cause.to_string() })?,
            }
        }
        Ok(folder)
    }

    fn download(&self, agent: &Agent, url: &str, path: &Path, title: Option<String>) -> Outcome {
        let mut request = agent.get(url);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let body = request.call()?.into_body();
        let length = body.content_length().unwrap_or(0);
        let bar = title.map_or_else(indicatif::ProgressBar::hidden, |title| progress::start(title, length));
        Ok(files::write_whole(path, |file| io::copy(&mut bar.wrap_read(body.into_reader()), file).map(drop))?)
    }
}

type Outcome = std::result::Result<(), ureq::Error>;

fn retrying(attempt: impl Fn() -> Outcome) -> Outcome {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(ureq::Error::Io(_) | ureq::Error::StatusCode(500..)) => {}
            settled => return settled,
        }
    }
    attempt()
}

/// Safe in a URL and in a path.
fn is_plain_segment(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
