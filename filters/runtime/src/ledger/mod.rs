//! Where the gateway notes what may happen only once. Everything else that it knows is sealed into tokens.

mod any;
mod etcd;
mod etcd_client;
mod interface;
mod memory;

pub use self::any::AnyLedger;
pub use self::etcd::Etcd;
pub use self::interface::{Claim, Entry, Ledger, LedgerError};
pub use self::memory::Memory;
