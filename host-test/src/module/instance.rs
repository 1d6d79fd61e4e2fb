//! A built module in wasmtime, and the calls into it.

use std::fmt::Write;
use std::mem;
use std::time::{Duration, Instant};

use wasmtime::{InstancePre, Store, StoreLimitsBuilder, Trap, TypedFunc, Val, WasmBacktrace};

use super::code::{EPOCH, engine};
use super::image::Image;
use super::{Code, Instance};
use crate::Error;
use crate::abi::GuestState;
use crate::proxy::{Callback, Root, Timing, VmState, World};

/// Envoy's limit on a module's memory.
const MAX_MEMORY: usize = 1 << 30;

pub(super) struct Compiled {
    pub linked: InstancePre<GuestState>,
    pub image: Option<Image>,
}

struct Running {
    store: Store<GuestState>,
    /// In the order of [`Callback::ALL`].
    callbacks: Vec<Option<Export>>,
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

impl Code for Compiled {
    fn start(&self, root: Root, world: &mut Box<World>) -> Result<Box<dyn Instance>, Error> {
        let state = GuestState {
            vm: VmState::new(root),
            exports: None,
            limits: StoreLimitsBuilder::new().memory_size(MAX_MEMORY).build(),
            hostcalls: 0,
            scratch: Vec::new(),
        };
        let mut store = Store::new(engine(), state);
        store.limiter(|state| &mut state.limits);
        let filter = world.config.filters[root.filter].name.clone();
        let limit = world.config.callback_limit;
        let trap = |error| Error::Trap { filter: filter.clone(), callback: "start-up", report: report(&error, limit) };

        let instance = lend(&mut store, world, |store| self.linked.instantiate(store)).map_err(trap)?;
        let missing = |what| Error::Misfit(format!("it exports no {what}"));
        let memory = instance.get_memory(&mut store, "memory").ok_or_else(|| missing("memory"))?;
        let allocator = ["malloc", "proxy_on_memory_allocate"]
            .into_iter()
            .find_map(|name| instance.get_typed_func(&mut store, name).ok())
            .ok_or_else(|| missing("proxy_on_memory_allocate or malloc"))?;
        store.data_mut().exports = Some((memory, allocator));
        let found = Callback::ALL.iter().map(|&callback| find_export(&mut store, instance, callback));
        let callbacks = found.collect::<Result<_, _>>()?;
        if let Some(image) = &self.image {
            image.restore(&mut store, memory).map_err(trap)?;
        }
        lend(&mut store, world, |store| initialise(store, instance)).map_err(trap)?;
        Ok(Box::new(Running { store, callbacks }))
    }
}

impl Instance for Running {
    fn state(&mut self) -> &mut VmState {
        &mut self.store.data_mut().vm
    }

    fn memory(&self) -> &[u8] {
        self.store.data().exports.as_ref().map_or(&[], |(memory, _)| memory.data(&self.store))
    }

    fn call(
        &mut self,
        callback: Callback,
        context: u32,
        args: &[u32],
        timings: Option<&mut Vec<Timing>>,
    ) -> Result<Option<u32>, String> {
        let Self { store, callbacks } = self;
        let Some(export) = &callbacks[callback as usize] else { return Ok(None) };
        let limit = store.data().vm.world.config.callback_limit;
        set_deadline(store, limit);
        store.data_mut().hostcalls = 0;
        let began = timings.is_some().then(Instant::now);
        let answer = match export {
            Export::Tell1(func) => func.call(&mut *store, context).map(|()| 0),
            Export::Tell2(func) => func.call(&mut *store, (context, args[0])).map(|()| 0),
            Export::Tell5(func) => func.call(&mut *store, (context, args[0], args[1], args[2], args[3])).map(|()| 0),
            Export::Ask1(func) => func.call(&mut *store, context),
            Export::Ask2(func) => func.call(&mut *store, (context, args[0])),
            Export::Ask3(func) => func.call(&mut *store, (context, args[0], args[1])),
        };
        if let Some((began, timings)) = began.zip(timings) {
            timings.push(Timing { elapsed: began.elapsed(), callback, hostcalls: store.data().hostcalls });
        }
        answer.map(Some).map_err(|error| report(&error, limit))
    }
}

fn find_export(
    store: &mut Store<GuestState>,
    instance: wasmtime::Instance,
    callback: Callback,
) -> Result<Option<Export>, Error> {
    let name = callback.export();
    let Some(func) = instance.get_func(&mut *store, name) else { return Ok(None) };
    let export = match callback {
        Callback::ContextCreate | Callback::QueueReady => func.typed(store).map(Export::Tell2),
        Callback::VmStart | Callback::Configure | Callback::RequestTrailers | Callback::ResponseTrailers => {
            func.typed(store).map(Export::Ask2)
        }
        Callback::RequestHeaders | Callback::RequestBody | Callback::ResponseHeaders | Callback::ResponseBody => {
            func.typed(store).map(Export::Ask3)
        }
        Callback::CalloutResponse => func.typed(store).map(Export::Tell5),
        Callback::Tick | Callback::Log | Callback::Delete => func.typed(store).map(Export::Tell1),
        Callback::Done => func.typed(store).map(Export::Ask1),
    };
    export.map(Some).map_err(|error| Error::Misfit(format!("{name} has the wrong type: {error:#}")))
}

fn set_deadline(store: &mut Store<GuestState>, limit: Duration) {
    store.set_epoch_deadline(limit.div_duration_f32(EPOCH) as u64 + 1);
}

/// Runs start-up code, which may make hostcalls too.
fn lend<T>(store: &mut Store<GuestState>, world: &mut Box<World>, run: impl FnOnce(&mut Store<GuestState>) -> T) -> T {
    set_deadline(store, world.config.callback_limit);
    mem::swap(world, &mut store.data_mut().vm.world);
    let result = run(store);
    mem::swap(world, &mut store.data_mut().vm.world);
    result
}

/// A WASI reactor has `_initialize` and perhaps `main`; a command has `_start`.
fn initialise(store: &mut Store<GuestState>, instance: wasmtime::Instance) -> wasmtime::Result<()> {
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
fn report(error: &wasmtime::Error, limit: Duration) -> String {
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
