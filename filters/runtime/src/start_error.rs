//! Why a module cannot start.

use toolweir_settings::names::KEY_VARIABLE;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the environment variable {0} is not set; list it under the module's host_env_keys")]
    MissingVariable(String),
    #[error("the environment variable {0} holds characters that a header cannot")]
    UnfitVariable(String),
    #[error("{KEY_VARIABLE}: {0}")]
    Key(#[from] toolweir_seal::KeyError),
    #[error("the host gives no random bytes")]
    NoRandomness,
    #[error(transparent)]
    Catalogue(#[from] toolweir_catalogue::OpenError),
    #[error("the settings under `{0}` are not valid: {1}")]
    Section(&'static str, String),
    #[error("{0}")]
    Unsuited(&'static str),
}
