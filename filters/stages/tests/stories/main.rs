//! Stages, run natively between mock clients and mock servers.

mod policy;
mod search;
mod state;
mod toolsets;

use toolweir_testkit::{native as proxy, scripted};
