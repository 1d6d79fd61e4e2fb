//! A model with its cache: the table, the projection, and the vectors of passages read before.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use toolweir_search::{Table, Vector};

use crate::distil::distil;
use crate::error::{Result, at};
use crate::files::{self, CONFIG, POOLING, TOKENIZER, WEIGHTS};
use crate::projection::Projection;
use crate::{Transformer, progress};

/// Raise this with any change to what is distilled or to how it is stored.
const RECIPE: u32 = 1;
const TABLE: &str = "table";
const PROJECTION: &str = "projection";
/// Records of a passage's digest and its vector.
const PASSAGES: &str = "passages";
const RECORD_BYTES: usize = blake3::OUT_LEN + size_of::<Vector>();
/// An interrupted build loses at most this many passages.
const PASSAGES_PER_SAVE: usize = 512;

pub struct Model {
    folder: PathBuf,
    cache: PathBuf,
    table: Vec<u8>,
}

impl Model {
    /// Distils the transformer in `folder`, unless `cache` has the result.
    pub fn open(folder: &Path, cache: &Path) -> Result<Self> {
        let cache = cache.join("distilled").join(fingerprint(folder)?);
        let _lock = files::lock(&cache)?;
        let table = match fs::read(cache.join(TABLE)) {
            Ok(table) if Table::open(&table).is_some() => table,
            _ => {
                let transformer = Transformer::load(folder)?;
                let bar = progress::start("Distilling the search model (once)".to_owned(), 0);
                let (table, projection) = distil(&transformer, &bar);
                for (name, bytes) in [(PROJECTION, &projection.to_bytes()), (TABLE, &table)] {
                    files::write_whole(&cache.join(name), |file| file.write_all(bytes)).map_err(at(&cache))?;
                }
                table
            }
        };
        Ok(Self { folder: folder.to_owned(), cache, table })
    }

    /// An encoded [`Table`].
    pub fn into_table(self) -> Vec<u8> {
        self.table
    }

    /// What the transformer makes of each passage, in the table's space.
    pub fn read(&self, passages: &[String]) -> Result<Vec<Vector>> {
        let _lock = files::lock(&self.cache)?;
        let path = self.cache.join(PASSAGES);
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(&path).map_err(at(&path))?;
        let mut records = Vec::new();
        file.read_to_end(&mut records).map_err(at(&path))?;
        records.truncate(records.len() - records.len() % RECORD_BYTES);
        file.set_len(records.len() as u64).map_err(at(&path))?;

        let digests: Vec<_> = passages.iter().map(|passage| *blake3::hash(passage.as_bytes()).as_bytes()).collect();
        let known = by_digest(&records);
        let unread: Vec<_> = digests.iter().zip(passages).filter(|(digest, _)| !known.contains_key(digest)).collect();
        if !unread.is_empty() {
            let transformer = Transformer::load(&self.folder)?;
            let projection = self.projection(transformer.width())?;
            let bar = progress::start(format!("Reading {} tools for search", unread.len()), unread.len() as u64);
            for batch in unread.chunks(PASSAGES_PER_SAVE) {
                let ids: Vec<_> = batch.iter().map(|(_, passage)| transformer.tokenize(passage)).collect();
                let saved = records.len();
                for ((digest, _), vector) in batch.iter().zip(projection.apply(&transformer.embed(&ids, &bar))) {
                    records.extend(*digest);
                    records.extend(files::bytes(&vector));
                }
                file.write_all(&records[saved..]).map_err(at(&path))?;
            }
        }
        let known = by_digest(&records);
        Ok(digests.iter().map(|digest| files::floats(known[digest]).try_into().expect("records are whole")).collect())
    }

    fn projection(&self, width: usize) -> Result<Projection> {
        let path = self.cache.join(PROJECTION);
        let bytes = fs::read(&path).map_err(at(&path))?;
        Projection::from_bytes(&bytes, width).ok_or("it is damaged; delete its folder").map_err(at(&path))
    }
}

fn by_digest(records: &[u8]) -> HashMap<&[u8; blake3::OUT_LEN], &[u8]> {
    records.chunks(RECORD_BYTES).filter_map(<[u8]>::split_first_chunk).collect()
}

/// Changes when the model's files do, without reading them.
fn fingerprint(folder: &Path) -> Result<String> {
    let mut facts = format!("{RECIPE} {:?}", folder.canonicalize().map_err(at(folder))?);
    for name in [CONFIG, TOKENIZER, WEIGHTS, POOLING] {
        let path = folder.join(name);
        if name != POOLING || path.exists() {
            let metadata = fs::metadata(&path).map_err(at(&path))?;
            facts += &format!(" {} {:?}", metadata.len(), metadata.modified().ok());
        }
    }
    Ok(blake3::hash(facts.as_bytes()).to_hex()[..20].to_owned())
}
