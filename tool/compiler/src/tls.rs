//! Reads a backend's `tls`. Certificates are public and go into the proxy's config; a key is only named there.

use std::io;
use std::path::Path;

use pem::{EncodeConfig, LineEnding, Pem, PemError};
use toolweir_openapi::{Location, Sources};

use crate::config::{self, HttpUrl, Variable};
use crate::topology::{ClientCertificate, PrivateKey, Tls};

/// `key` is the one under `tls` that names the file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TlsError {
    #[error("`tls.{key}`: {place}: {cause}")]
    Unreadable { key: &'static str, place: Location, cause: io::Error },
    #[error("`tls.{key}`: {place}: {cause}")]
    NotPem { key: &'static str, place: Location, cause: PemError },
    #[error("`tls.{key}`: {place} holds no unencrypted {} in PEM form", .label.to_lowercase())]
    NoBlock { key: &'static str, place: Location, label: &'static str },
    #[error("`tls.key` takes a path or `{{env: NAME}}`")]
    InlineKey,
    #[error("`tls.cert` and `tls.key` go together")]
    HalfAPair,
    #[error("`tls.server_name`: `{0}` is not a host name")]
    ServerName(String),
}

pub(crate) fn compile(written: &config::Tls, folder: &Path, sources: &dyn Sources) -> Result<Tls, TlsError> {
    let read = |key: &'static str, path: &str, label: &'static str| {
        let place = Location::File(folder.join(path));
        let bytes = sources.read(&place).map_err(|cause| TlsError::Unreadable { key, place: place.clone(), cause })?;
        let mut blocks =
            pem::parse_many(bytes).map_err(|cause| TlsError::NotPem { key, place: place.clone(), cause })?;
        // A file may hold both a certificate and its key.
        blocks.retain(|block| block.tag().ends_with(label) && !block.tag().starts_with("ENCRYPTED"));
        if blocks.is_empty() {
            return Err(TlsError::NoBlock { key, place, label });
        }
        Ok::<Vec<Pem>, _>(blocks)
    };
    let certificates = |key, path: &String| {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        read(key, path, "CERTIFICATE").map(|blocks| pem::encode_many_config(&blocks, config))
    };
    let private_key = |key: &Variable| match key {
        Variable::Secret { env } => Ok(PrivateKey::Variable(env.clone())),
        // What stands there is the key itself, so it is not repeated.
        Variable::Text(text) if text.contains("-----") => Err(TlsError::InlineKey),
        // It may exist only where the proxy runs.
        Variable::Text(path) if Path::new(path).has_root() => Ok(PrivateKey::File(path.into())),
        Variable::Text(path) => read("key", path, "PRIVATE KEY").map(|_| PrivateKey::File(folder.join(path))),
    };
    let client = match (&written.cert, &written.key) {
        (Some(cert), Some(key)) => {
            Some(ClientCertificate { chain: certificates("cert", cert)?, key: private_key(key)? })
        }
        (None, None) => None,
        _ => return Err(TlsError::HalfAPair),
    };
    let host = |name: &String| {
        let url = format!("https://{name}")
            .parse::<HttpUrl>()
            .ok()
            .filter(|url| url.endpoint.host.eq_ignore_ascii_case(name));
        url.map(|url| url.endpoint.host).ok_or_else(|| TlsError::ServerName(name.clone()))
    };
    Ok(Tls {
        authorities: written.ca.as_ref().map(|ca| certificates("ca", ca)).transpose()?,
        server_name: written.server_name.as_ref().map(host).transpose()?,
        client,
    })
}
