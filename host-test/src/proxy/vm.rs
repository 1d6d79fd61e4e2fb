//! One instance of a module, and the calls into it.

use std::mem;

use super::{Root, Timing, VmState, World};
use crate::module::Instance;
use crate::{Error, Module};

macro_rules! callbacks {
    ($($variant:ident = $export:literal,)*) => {
        /// An export that the host calls.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Callback {
            $(#[doc = concat!("`", $export, "`")] $variant,)*
        }

        impl Callback {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name under which a module exports it.
            pub fn export(self) -> &'static str {
                [$($export),*][self as usize]
            }
        }
    };
}

callbacks! {
    ContextCreate = "proxy_on_context_create",
    VmStart = "proxy_on_vm_start",
    Configure = "proxy_on_configure",
    RequestHeaders = "proxy_on_request_headers",
    RequestBody = "proxy_on_request_body",
    RequestTrailers = "proxy_on_request_trailers",
    CalloutResponse = "proxy_on_http_call_response",
    ResponseHeaders = "proxy_on_response_headers",
    ResponseBody = "proxy_on_response_body",
    ResponseTrailers = "proxy_on_response_trailers",
    Tick = "proxy_on_tick",
    QueueReady = "proxy_on_queue_ready",
    Log = "proxy_on_log",
    Done = "proxy_on_done",
    Delete = "proxy_on_delete",
}

pub(super) struct Vm {
    instance: Box<dyn Instance>,
    last_context: u32,
}

impl Vm {
    /// Instantiates a module and runs its initialiser, on behalf of `root`.
    pub fn start(module: &Module, root: Root, world: &mut Box<World>) -> Result<Self, Error> {
        Ok(Self { instance: module.code().start(root, world)?, last_context: 0 })
    }

    pub fn state(&mut self) -> &mut VmState {
        self.instance.state()
    }

    pub fn memory(&self) -> &[u8] {
        self.instance.memory()
    }

    pub fn next_context(&mut self) -> u32 {
        self.last_context = self.last_context.checked_add(1).unwrap_or(u32::from(u16::MAX));
        self.last_context
    }

    /// Runs a callback in a context. The answer is `None` if the module lacks it, and the error reports a trap.
    pub fn call(
        &mut self,
        world: &mut Box<World>,
        timings: Option<&mut Vec<Timing>>,
        callback: Callback,
        context: u32,
        args: &[u32],
    ) -> Result<Option<u32>, String> {
        let state = self.state();
        state.effective = state.contexts[&context];
        state.configuring = callback == Callback::Configure;
        mem::swap(world, &mut state.world);
        let answer = self.instance.call(callback, context, args, timings);
        mem::swap(world, &mut self.state().world);
        answer
    }
}
