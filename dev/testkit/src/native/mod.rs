//! The filters as native code in the [proxy](crate::proxy), for stories that need no built module.

mod hostcalls;
mod instance;

use serde_json::Value;
use toolweir_host_test as host;
use toolweir_pipeline::{Gateway, Guard, Rest, Router};

use self::instance::Instance;
use crate::proxy::Filters;
pub use crate::proxy::{one_backend, pool, reply_of, request_of, response_of, seen};

pub type Proxy = crate::proxy::Proxy<Native>;

pub struct Native;

impl Filters for Native {
    fn filter(module: &str, settings: &Value) -> host::Filter {
        filter(module, settings)
    }
}

/// What the module with this name runs, with `settings` as its plugin config.
pub fn filter(module: &str, settings: &Value) -> host::Filter {
    let module = match module {
        "gateway" => host::Module::native(Instance::<Gateway>::new),
        "guard" => host::Module::native(Instance::<Guard>::new),
        "openapi" => host::Module::native(Instance::<Rest>::new),
        "router" => host::Module::native(Instance::<Router>::new),
        _ => panic!("there is no module called {module}"),
    };
    host::Filter::new(&module).configuration(settings.to_string()).allow_on_headers_stop_iteration()
}
