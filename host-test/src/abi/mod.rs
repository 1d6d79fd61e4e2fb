//! The functions that a module imports. Results and status codes follow `src/exports.cc` of
//! proxy-wasm-cpp-host and Envoy's `source/extensions/common/wasm/context.cc`.

mod guest;
mod http;
mod services;
mod wasi;

use wasmtime::{Caller, ExternType, InstancePre, Linker, Module, Val, ValType};

pub(crate) use self::guest::GuestState;
use self::guest::{Fault, Guest, Status};
use crate::module::engine;
use crate::{Abi, Error};

const WASI_MODULES: [&str; 2] = ["wasi_snapshot_preview1", "wasi_unstable"];

/// The real proxies provide these, so a module that imports them loads. Calling one gives `Unimplemented`.
const GRPC: &[&str] = &["grpc_call", "grpc_stream", "grpc_send", "grpc_cancel", "grpc_close"];
const HIGRESS_ONLY: &[&str] = &[
    "redis_init",
    "redis_call",
    "inject_encoded_data_to_filter_chain",
    "set_upstream_override_host",
    "get_upstream_hosts",
];

macro_rules! define {
    ($linker:ident, $module:expr, $prefix:literal, $file:ident: $($name:ident($($arg:ident $(: $type:ty)?),*);)*) => {$(
        $linker.func_wrap(
            $module,
            concat!($prefix, stringify!($name)),
            |mut caller: Caller<'_, GuestState>, $($arg $(: $type)?),*| {
                caller.data_mut().hostcalls += 1;
                match $file::$name(&mut Guest(caller), $($arg),*) {
                    Ok(()) => Ok(0),
                    Err(Fault::Status(status)) => Ok(status as u32),
                    Err(Fault::Trap(trap)) => Err(trap),
                }
            },
        )?;
    )*};
}

pub(crate) fn link(module: &Module, abi: Abi) -> Result<InstancePre<GuestState>, Error> {
    let misfit = |error| Error::Misfit(format!("{error:#}"));
    let mut linker = Linker::new(engine());
    linker.allow_shadowing(true);
    define_hostcalls(&mut linker, abi).map_err(misfit)?;
    for import in module.imports() {
        if let (Some(answer), ExternType::Func(ty)) = (fixed_answer(import.module(), import.name(), abi), import.ty())
            && ty.results().all(|result| matches!(result, ValType::I32))
        {
            let stub = move |_: Caller<'_, GuestState>, _: &[Val], results: &mut [Val]| {
                results.fill(Val::I32(answer as i32));
                Ok(())
            };
            linker.func_new(import.module(), import.name(), ty, stub).map_err(misfit)?;
        }
    }
    linker.instantiate_pre(module).map_err(|error| match error.downcast_ref::<wasmtime::UnknownImportError>() {
        Some(import) => Error::UnknownImport(format!("{}.{}", import.module(), import.name())),
        None => misfit(error),
    })
}

fn fixed_answer(module: &str, name: &str, abi: Abi) -> Option<u32> {
    if WASI_MODULES.contains(&module) {
        return wasi::fixed_answer(name);
    }
    let name = name.strip_prefix("proxy_").filter(|_| module == "env")?;
    let provided = GRPC.contains(&name) || (abi == Abi::Higress && HIGRESS_ONLY.contains(&name));
    provided.then_some(Status::Unimplemented as u32)
}

fn define_hostcalls(linker: &mut Linker<GuestState>, abi: Abi) -> wasmtime::Result<()> {
    define! { linker, "env", "proxy_", http:
        get_header_map_pairs(map, out, out_size);
        set_header_map_pairs(map, pairs, pairs_size);
        get_header_map_size(map, out);
        get_header_map_value(map, name, name_size, out, out_size);
        add_header_map_value(map, name, name_size, value, value_size);
        replace_header_map_value(map, name, name_size, value, value_size);
        remove_header_map_value(map, name, name_size);
        get_buffer_bytes(buffer, start, length, out, out_size);
        get_buffer_status(buffer, out_length, out_flags);
        set_buffer_bytes(buffer, start, length, data, data_size);
        continue_stream(stream_type);
        close_stream(stream_type);
        send_local_response(status, details, details_size, body, body_size, headers, headers_size, grpc_status);
        http_call(cluster, cluster_size, headers, headers_size, body, body_size, trailers, trailers_size, timeout, out);
    }
    define! { linker, "env", "proxy_", services:
        log(level, message, message_size);
        get_status(out_code, out, out_size);
        get_current_time_nanoseconds(out);
        set_tick_period_milliseconds(period);
        set_effective_context(context);
        done();
        get_property(path, path_size, out, out_size);
        set_property(path, path_size, value, value_size);
        get_shared_data(key, key_size, out, out_size, out_cas);
        set_shared_data(key, key_size, value, value_size, cas);
        register_shared_queue(name, name_size, out);
        resolve_shared_queue(vm_id, vm_id_size, name, name_size, out);
        enqueue_shared_queue(queue, item, item_size);
        dequeue_shared_queue(queue, out, out_size);
        define_metric(kind, name, name_size, out);
        increment_metric(metric, offset: i64);
        record_metric(metric, value: u64);
        get_metric(metric, out);
        call_foreign_function(name, name_size, argument, argument_size, out, out_size);
    }
    if abi != Abi::V0_2_0 {
        define! { linker, "env", "proxy_", services: get_log_level(out); }
    }
    for module in WASI_MODULES {
        define! { linker, module, "", wasi:
            fd_write(fd, vectors, count, out);
            fd_fdstat_get(fd, out);
            environ_sizes_get(out_count, out_size);
            environ_get(out_pointers, out);
            args_sizes_get(out_count, out_size);
            clock_time_get(clock, precision: u64, out);
            clock_res_get(clock, out);
            random_get(out, size);
            poll_oneoff(subscriptions, events, count, out);
        }
        linker.func_wrap(module, "proc_exit", |code: u32| -> wasmtime::Result<()> {
            wasmtime::bail!("the module exited with code {code}")
        })?;
    }
    linker.func_wrap("env", "emscripten_notify_memory_growth", |_: u32| {})?;
    linker.func_wrap("env", "pthread_equal", |left: u32, right: u32| u32::from(left == right))?;
    Ok(())
}
