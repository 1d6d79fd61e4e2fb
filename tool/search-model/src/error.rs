use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is neither a folder nor a hub name of the form OWNER/MODEL")]
    Name(String),
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the model is not an uncased BERT with a WordPiece tokenizer: {0}")]
    Unsupported(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn at<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause: cause.to_string() }
}
