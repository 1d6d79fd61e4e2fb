//! A filter's code, which the proxy starts once on each worker.

#[cfg(feature = "wasm")]
mod code;
#[cfg(feature = "wasm")]
mod image;
#[cfg(feature = "wasm")]
mod instance;
#[cfg(feature = "wasm")]
mod load;

use std::sync::Arc;

#[cfg(feature = "wasm")]
pub(crate) use self::code::engine;
use crate::Error;
use crate::proxy::{Callback, Root, Timing, VmState, World};

/// The ABI that a module's marker export names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// proxy-wasm 0.2.0.
    V0_2_0,
    /// proxy-wasm 0.2.1.
    V0_2_1,
    /// 0.2.100. The host then behaves as Higress's fork of Envoy does.
    Higress,
}

/// A compiled proxy-wasm module, or a [native](crate::native) filter in its place. Cloning is cheap.
#[derive(Clone)]
pub struct Module {
    abi: Abi,
    code: Arc<dyn Code>,
}

pub(crate) trait Code: Send + Sync {
    /// Makes an instance and runs its initialiser, on behalf of `root`.
    fn start(&self, root: Root, world: &mut Box<World>) -> Result<Box<dyn Instance>, Error>;
}

pub(crate) trait Instance: Send + Sync {
    fn state(&mut self) -> &mut VmState;

    fn memory(&self) -> &[u8];

    /// The answer is `None` if the filter lacks the callback, and the error is the report of a trap.
    fn call(
        &mut self,
        callback: Callback,
        context: u32,
        args: &[u32],
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Option<u32>, String>;
}

impl Module {
    pub(crate) fn of(abi: Abi, code: impl Code + 'static) -> Self {
        Self { abi, code: Arc::new(code) }
    }

    /// The ABI that the module asks for.
    pub fn abi(&self) -> Abi {
        self.abi
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.code, &other.code)
    }

    pub(crate) fn code(&self) -> &dyn Code {
        &*self.code
    }
}
