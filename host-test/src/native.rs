//! Filters that are compiled into the test, and run by the same proxy as a module.
//!
//! They need no wasm target and, with `default-features = false`, no wasmtime. A panic fails the test as any panic
//! does. Nothing limits or measures their time and memory.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::module::{Code, Instance};
pub use crate::proxy::hostcalls::{Map, VmState};
use crate::proxy::{Callback, Root, Timing, World};
use crate::{Abi, Error, Module};

/// One instance of a native filter.
pub trait NativeFilter: Send + Sync + 'static {
    /// Takes a callback with the ABI's arguments after the context, and gives the ABI's answer.
    /// `None` stands for a callback that a module would not export.
    fn call(&mut self, callback: Callback, context: u32, args: &[u32]) -> Option<u32>;
}

/// A native filter's way to make hostcalls.
#[derive(Clone, Default)]
pub struct Hostcalls(Arc<Mutex<Option<VmState>>>);

impl Hostcalls {
    /// Runs `hostcall` during a callback. At other times, as while the filter is dropped, it returns `None`.
    pub fn with<T>(&self, hostcall: impl FnOnce(&mut VmState) -> T) -> Option<T> {
        self.lock().as_mut().map(hostcall)
    }

    fn lock(&self) -> MutexGuard<'_, Option<VmState>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Module {
    /// A [native](crate::native) filter in place of a module. `start` makes its instance for each worker.
    pub fn native<F: NativeFilter>(start: impl Fn(Hostcalls) -> F + Send + Sync + 'static) -> Self {
        Self::of(Abi::V0_2_1, Start(start))
    }
}

struct Start<S>(S);

impl<F: NativeFilter, S: Fn(Hostcalls) -> F + Send + Sync> Code for Start<S> {
    fn start(&self, root: Root, _: &mut Box<World>) -> Result<Box<dyn Instance>, Error> {
        let hostcalls = Hostcalls::default();
        let filter = self.0(hostcalls.clone());
        Ok(Box::new(Running { filter, hostcalls, state: Some(VmState::new(root)) }))
    }
}

struct Running<F> {
    filter: F,
    hostcalls: Hostcalls,
    /// During a callback, `hostcalls` has it.
    state: Option<VmState>,
}

impl<F: NativeFilter> Instance for Running<F> {
    fn state(&mut self) -> &mut VmState {
        self.state.as_mut().expect("the filter has panicked")
    }

    fn memory(&self) -> &[u8] {
        &[]
    }

    fn call(
        &mut self,
        callback: Callback,
        context: u32,
        args: &[u32],
        _: Option<&mut Vec<Timing>>,
    ) -> Result<Option<u32>, String> {
        mem::swap(&mut self.state, &mut self.hostcalls.lock());
        let answer = self.filter.call(callback, context, args);
        mem::swap(&mut self.state, &mut self.hostcalls.lock());
        Ok(answer)
    }
}
