//! What only a built module can show, in the harness between mock clients and mock servers.

mod chunking;
mod flows;
mod front;
mod higress;
mod proxy;
mod simd;
mod wire;

use toolweir_testkit::scripted;
