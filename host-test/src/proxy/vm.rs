//! One instance of a module, and the calls into it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::mem;
use std::time::{Duration, Instant};

use wasmtime::{Instance, Store, StoreLimitsBuilder, Trap, TypedFunc, Val, WasmBacktrace};

use super::{Root, Timing, World};
use crate::abi::{Context, VmState};
use crate::module::{EPOCH, engine};
use crate::{Error, Module};

/// Envoy's limit on a module's memory.
const MAX_MEMORY: usize = 1 << 30;

macro_rules! callbacks {
    ($($variant:ident = $export:literal: $shape:ident,)*) => {
        /// An export that the host calls.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Callback {
            $(#[doc = concat!("`", $export, "`")] $variant,)*
        }

        impl Callback {
            /// The name under which a module exports it.
            pub fn export(self) -> &'static str {
                [$($export),*][self as usize]
            }
        }

        fn find_callbacks(store: &mut Store<VmState>, instance: Instance) -> Result<Vec<Option<Export>>, Error> {
            Ok(vec![$(
                instance
                    .get_func(&mut *store, $export)
                    .map(|func| func.typed(&*store).map(Export::$shape))
                    .transpose()
                    .map_err(|error| Error::Misfit(format!("{} has the wrong type: {error:#}", $export)))?
            ),*])
        }
    };
}

callbacks! {
    ContextCreate = "proxy_on_context_create": Tell2,
    VmStart = "proxy_on_vm_start": Ask2,
    Configure = "proxy_on_configure": Ask2,
    RequestHeaders = "proxy_on_request_headers": Ask3,
    RequestBody = "proxy_on_request_body": Ask3,
    RequestTrailers = "proxy_on_request_trailers": Ask2,
    CalloutResponse = "proxy_on_http_call_response": Tell5,
    ResponseHeaders = "proxy_on_response_headers": Ask3,
    ResponseBody = "proxy_on_response_body": Ask3,
    ResponseTrailers = "proxy_on_response_trailers": Ask2,
    Tick = "proxy_on_tick": Tell1,
    QueueReady = "proxy_on_queue_ready": Tell2,
    Log = "proxy_on_log": Tell1,
    Done = "proxy_on_done": Ask1,
    Delete = "proxy_on_delete": Tell1,
}

/// A callback by its number of arguments, and by whether it answers.
enum Export {
    Tell1(TypedFunc<u32, ()>),
    Tell2(TypedFunc<(u32, u32), ()>),
    Tell5(TypedFunc<(u32, u32, u32, u32, u32), ()>),
    Ask1(TypedFunc<u32, u32>),
    Ask2(TypedFunc<(u32, u32), u32>),
    Ask3(TypedFunc<(u32, u32, u32), u32>),
}

pub(super) struct Vm {
    store: Store<VmState>,
    callbacks: Vec<Option<Export>>,
    last_context: u32,
}

impl Vm {
    /// Instantiates a module and runs its initialiser, on behalf of `root`.
    pub fn start(module: &Module, root: Root, world: &mut Box<World>) -> Result<Self, Error> {
        let state = VmState {
            world: Box::default(),
            exports: None,
            limits: StoreLimitsBuilder::new().memory_size(MAX_MEMORY).build(),
            contexts: BTreeMap::new(),
            effective: Context { root, stream: None },
            deferred: Vec::new(),
            replied: false,
            configuring: false,
            callout_reply: None,
            hostcalls: 0,
            scratch: Vec::new(),
        };
        let mut vm = Self { store: Store::new(engine(), state), callbacks: Vec::new(), last_context: 0 };
        vm.store.limiter(|state| &mut state.limits);
        let (filter, limit) = (world.config.filters[root.filter].name.clone(), world.config.callback_limit);
        let trap = |error| Error::Trap { filter: filter.clone(), callback: "start-up", report: report(&error, limit) };

        let instance = vm.lend(world, |vm| module.linked().instantiate(&mut vm.store)).map_err(trap)?;
        let missing = |what| Error::Misfit(format!("it exports no {what}"));
        let memory = instance.get_memory(&mut vm.store, "memory").ok_or_else(|| missing("memory"))?;
        let allocator = ["malloc", "proxy_on_memory_allocate"]
            .into_iter()
            .find_map(|name| instance.get_typed_func(&mut vm.store, name).ok())
            .ok_or_else(|| missing("proxy_on_memory_allocate or malloc"))?;
        vm.state().exports = Some((memory, allocator));
        vm.callbacks = find_callbacks(&mut vm.store, instance)?;
        module.image().map(|image| image.restore(&mut vm.store, memory)).transpose().map_err(trap)?;
        vm.lend(world, |vm| initialise(&mut vm.store, instance)).map_err(trap)?;
        Ok(vm)
    }

    pub fn state(&mut self) -> &mut VmState {
        self.store.data_mut()
    }

    pub fn memory(&self) -> &[u8] {
        self.store.data().exports.as_ref().map_or(&[], |(memory, _)| memory.data(&self.store))
    }

    pub fn next_context(&mut self) -> u32 {
        self.last_context = self.last_context.checked_add(1).unwrap_or(u32::from(u16::MAX));
        self.last_context
    }

    /// Runs a callback in a context. The answer is `None` if the module does not export it.
    pub fn call(
        &mut self,
        world: &mut Box<World>,
        timings: Option<&mut Vec<Timing>>,
        callback: Callback,
        context: u32,
        args: &[u32],
    ) -> wasmtime::Result<Option<u32>> {
        self.lend(world, |Self { store, callbacks, .. }| {
            let Some(export) = &callbacks[callback as usize] else { return Ok(None) };
            let state = store.data_mut();
            (state.effective, state.hostcalls) = (state.contexts[&context], 0);
            state.configuring = matches!(callback, Callback::Configure);
            let began = timings.is_some().then(Instant::now);
            let answer = match export {
                Export::Tell1(func) => func.call(&mut *store, context).map(|()| 0),
                Export::Tell2(func) => func.call(&mut *store, (context, args[0])).map(|()| 0),
                Export::Tell5(func) => {
                    func.call(&mut *store, (context, args[0], args[1], args[2], args[3])).map(|()| 0)
                }
                Export::Ask1(func) => func.call(&mut *store, context),
                Export::Ask2(func) => func.call(&mut *store, (context, args[0])),
                Export::Ask3(func) => func.call(&mut *store, (context, args[0], args[1])),
            };
            if let Some((began, timings)) = began.zip(timings) {
                timings.push(Timing { elapsed: began.elapsed(), callback, hostcalls: store.data().hostcalls });
            }
            answer.map(Some)
        })
    }

    fn lend<T>(&mut self, world: &mut Box<World>, run: impl FnOnce(&mut Self) -> T) -> T {
        self.store.set_epoch_deadline(world.config.callback_limit.div_duration_f32(EPOCH) as u64 + 1);
        mem::swap(world, &mut self.state().world);
        let result = run(self);
        mem::swap(world, &mut self.state().world);
        result
    }
}

/// A WASI reactor has `_initialize` and perhaps `main`; a command has `_start`.
fn initialise(store: &mut Store<VmState>, instance: Instance) -> wasmtime::Result<()> {
    let mut first = |names: &[&str]| names.iter().find_map(|name| instance.get_func(&mut *store, name));
    let entries = match first(&["_initialize"]) {
        Some(reactor) => [Some(reactor), first(&["main", "__main_void"])],
        None => [first(&["_start"]), None],
    };
    entries.into_iter().flatten().try_for_each(|entry| {
        let ty = entry.ty(&*store);
        let zeros = |count| vec![Val::I32(0); count];
        entry.call(&mut *store, &zeros(ty.params().len()), &mut zeros(ty.results().len()))
    })
}

/// The cause of a trap, and its backtrace.
pub(super) fn report(error: &wasmtime::Error, limit: Duration) -> String {
    let mut report = match error.downcast_ref::<Trap>() {
        Some(Trap::Interrupt) => format!("it was stopped after running for {limit:?}"),
        _ => error.root_cause().to_string(),
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    for (depth, frame) in frames.iter().enumerate() {
        let _ = match frame.func_name() {
            Some(name) => write!(report, "\n{depth:>4}: {:#}", rustc_demangle::demangle(name)),
            None => write!(report, "\n{depth:>4}: function {}", frame.func_index()),
        };
    }
    report
}
