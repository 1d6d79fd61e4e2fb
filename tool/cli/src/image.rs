//! A module as an OCI image layout: one layer that holds `plugin.wasm`, which is the form that all the hosts read.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolweir_compiler::render::MODULE_FILE;

use crate::files;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Image {
    /// The manifest's digest, as `sha256:HEX`.
    pub digest: String,
    /// Names the image in the layout. It is part of the digest, so a registry never has one tag for two modules.
    pub tag: String,
}

/// The same module gives the same bytes: nothing here has a date or an owner.
pub fn write(folder: &Path, module: &[u8]) -> Result<Image> {
    let blob = |media_type: &str, bytes: &[u8]| -> Result<Value> {
        let digest = digest(bytes);
        files::write(&folder.join("blobs").join(digest.replace(':', "/")), bytes)?;
        Ok(json!({ "mediaType": media_type, "digest": digest, "size": bytes.len() }))
    };
    let archive = archive(module)?;
    let mut layer = GzEncoder::new(Vec::new(), Compression::default());
    layer.write_all(&archive)?;
    let rootfs = json!({ "type": "layers", "diff_ids": [digest(&archive)] });
    let config = json!({ "architecture": "amd64", "os": "linux", "config": {}, "rootfs": rootfs });
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": blob("application/vnd.oci.image.config.v1+json", config.to_string().as_bytes())?,
        "layers": [blob("application/vnd.oci.image.layer.v1.tar+gzip", &layer.finish()?)?],
    })
    .to_string();

    let digest = digest(manifest.as_bytes());
    let tag = digest["sha256:".len()..][..12].to_owned();
    let mut entry = blob(MANIFEST, manifest.as_bytes())?;
    entry["annotations"] = json!({ "org.opencontainers.image.ref.name": tag });
    files::write(&folder.join("index.json"), json!({ "schemaVersion": 2, "manifests": [entry] }).to_string())?;
    files::write(&folder.join("oci-layout"), json!({ "imageLayoutVersion": "1.0.0" }).to_string())?;
    Ok(Image { digest, tag })
}

fn archive(module: &[u8]) -> Result<Vec<u8>> {
    let mut header = tar::Header::new_ustar();
    header.set_size(module.len() as u64);
    header.set_mode(0o644);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, MODULE_FILE, module)?;
    Ok(archive.into_inner()?)
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}
