//! What the built modules ask of their host, and what they carry.

use std::sync::LazyLock;

use toolweir_toolchain::modules::{Modules, NAMES, Profile};
use wasmparser::{Parser, Payload, TypeRef, Validator, WasmFeatures};

/// The hostcalls of proxy-wasm ABI 0.2.1, less their `proxy_` prefix.
const ABI: &str = "\
    add_header_map_value call_foreign_function close_stream continue_stream define_metric dequeue_shared_queue done \
    enqueue_shared_queue get_buffer_bytes get_buffer_status get_current_time_nanoseconds get_header_map_pairs \
    get_header_map_size get_header_map_value get_log_level get_metric get_property get_shared_data get_status \
    grpc_call grpc_cancel grpc_close grpc_send grpc_stream http_call increment_metric log record_metric \
    register_shared_queue remove_header_map_value replace_header_map_value resolve_shared_queue send_local_response \
    set_buffer_bytes set_effective_context set_header_map_pairs set_property set_shared_data \
    set_tick_period_milliseconds";
const WASI: &str = "clock_time_get environ_get environ_sizes_get random_get";

fn modules() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    static MODULES: LazyLock<Modules> = LazyLock::new(|| Modules::get(Profile::Dev).unwrap());
    NAMES.into_iter().map(|name| (name, std::fs::read(MODULES.path(name)).unwrap()))
}

fn is_served(namespace: &str, function: &str) -> bool {
    match namespace {
        "env" => ABI.split(' ').any(|name| function.strip_prefix("proxy_") == Some(name)),
        "wasi_snapshot_preview1" => WASI.split(' ').any(|name| function == name),
        _ => false,
    }
}

#[test]
fn a_module_imports_only_what_envoy_serves() {
    for (name, bytes) in modules() {
        let section = Parser::new(0).parse_all(&bytes).find_map(|payload| match payload.unwrap() {
            Payload::ImportSection(section) => Some(section),
            _ => None,
        });
        for import in section.expect("a filter has imports").into_imports().map(Result::unwrap) {
            let served = matches!(import.ty, TypeRef::Func(_)) && is_served(import.module, import.name);
            assert!(served, "{name}.wasm imports {}::{}", import.module, import.name);
        }
    }
}

#[test]
fn a_module_is_built_with_simd() {
    for (name, bytes) in modules() {
        let is_valid = |features| Validator::new_with_features(features).validate_all(&bytes).is_ok();
        assert!(is_valid(WasmFeatures::WASM2), "{name}.wasm needs more than WebAssembly 2.0");
        assert!(!is_valid(WasmFeatures::WASM2 - WasmFeatures::SIMD), "{name}.wasm has no SIMD instruction");
    }
}

#[test]
fn a_module_holds_no_path_of_the_machine_that_built_it() {
    let [core, filters] = ["core", "filters"].map(|folder| toolweir_toolchain::workspace().join(folder));
    for (name, bytes) in modules() {
        let text = String::from_utf8_lossy(&bytes);
        for path in [core.to_str().unwrap(), filters.to_str().unwrap(), "/.cargo/", "/.rustup/", "/.cache/"] {
            assert!(!text.contains(path), "{name}.wasm holds {path}");
        }
    }
}
