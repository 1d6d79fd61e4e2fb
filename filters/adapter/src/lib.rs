//! The one layer that speaks proxy-wasm: hostcalls as a [`Host`](toolweir_pipeline::Host), and
//! callbacks into a [`Filter`](toolweir_pipeline::Filter).
//!
//! It is written on the ABI itself. Each exported callback costs about 0.6 µs a request whether it
//! is needed or not, and a callout's reply must be able to outlive the request that made it.
#![cfg(target_arch = "wasm32")]
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]
#![allow(unsafe_code, reason = "the ABI passes pointers")]

mod abi;
mod config;
mod heap;
mod higress;
mod host;
mod pairs;
mod vm;

pub use abi::allocate;
pub use toolweir_pipeline as pipeline;
pub use vm::Vm;

/// Exports the callbacks of a module that runs the named service of `toolweir_pipeline`.
#[macro_export]
macro_rules! export_filter {
    ($service:ident) => {
        use $crate::pipeline::Side;

        thread_local!(static VM: $crate::Vm<$crate::pipeline::$service> = const { $crate::Vm::new() });

        $crate::export_filter! { @functions
            fn proxy_abi_version_0_2_1() {}
            fn proxy_on_memory_allocate(size: usize) -> *mut u8 { $crate::allocate(size) }
            fn proxy_on_context_create(id: u32, root: u32) { VM.with(|vm| vm.create(id, root)) }
            fn proxy_on_configure(root: u32, size: usize) -> u32 { VM.with(|vm| vm.configure(root, size)) }
            fn proxy_on_delete(id: u32) { VM.with(|vm| vm.delete(id)) }
            fn proxy_on_tick(root: u32) { VM.with(|vm| vm.tick(root)) }
            fn proxy_on_http_call_response(root: u32, token: u32, headers: usize, size: usize, _trailers: usize) {
                VM.with(|vm| vm.callout(root, token, headers, size))
            }
            fn proxy_on_request_headers(id: u32, _count: usize, ended: u32) -> u32 {
                VM.with(|vm| vm.request_headers(id, ended != 0))
            }
            fn proxy_on_request_body(id: u32, size: usize, ended: u32) -> u32 {
                VM.with(|vm| vm.stream(id, |filter| filter.on_body(id, Side::Request, size, ended != 0)))
            }
            fn proxy_on_request_trailers(id: u32, _count: usize) -> u32 {
                VM.with(|vm| vm.stream(id, |filter| filter.on_trailers(id, Side::Request)))
            }
            fn proxy_on_response_headers(id: u32, _count: usize, ended: u32) -> u32 {
                VM.with(|vm| vm.stream(id, |filter| filter.on_response_headers(id, ended != 0)))
            }
            fn proxy_on_response_body(id: u32, size: usize, ended: u32) -> u32 {
                VM.with(|vm| vm.stream(id, |filter| filter.on_body(id, Side::Response, size, ended != 0)))
            }
            fn proxy_on_response_trailers(id: u32, _count: usize) -> u32 {
                VM.with(|vm| vm.stream(id, |filter| filter.on_trailers(id, Side::Response)))
            }
        }
    };
    (@functions $(fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {
        $(
            #[allow(unsafe_code, reason = "the host finds callbacks by name")]
            #[unsafe(no_mangle)]
            pub extern "C" fn $name $parameters $(-> $result)? $body
        )*
    };
}
