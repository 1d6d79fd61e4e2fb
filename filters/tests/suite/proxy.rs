//! The built modules in the test kit's proxy.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use toolweir_compiler::module::bake;
use toolweir_compiler::{Location, Project};
use toolweir_host_test as host;
use toolweir_settings::{Host, Settings};
use toolweir_testkit::proxy::Filters;
pub use toolweir_testkit::proxy::{one_backend, reply_of, request_of, response_of, seen};
use toolweir_toolchain::modules::{Modules, Profile};

pub type Proxy = toolweir_testkit::proxy::Proxy<Built>;

pub struct Built;

impl Filters for Built {
    fn filter(module: &str, settings: &Value) -> host::Filter {
        filter(module, settings)
    }
}

/// When it is set, every test gets the Higress module in place of Envoy's.
pub const HIGRESS_VARIABLE: &str = "TOOLWEIR_TEST_HIGRESS";

pub fn filter(module: &str, settings: &Value) -> host::Filter {
    match std::env::var_os(HIGRESS_VARIABLE) {
        Some(_) => filter_for_higress(module, settings),
        None => load(&built(module), settings).allow_on_headers_stop_iteration(),
    }
}

pub fn filter_for_higress(module: &str, settings: &Value) -> host::Filter {
    let on_higress = Settings { host: Host::Higress, ..Settings::default() };
    load(&bake(&built(module), &on_higress, &[]).unwrap(), settings)
}

fn built(module: &str) -> Vec<u8> {
    static MODULES: LazyLock<Modules> = LazyLock::new(|| Modules::get(Profile::Dev).unwrap());
    std::fs::read(MODULES.path(module)).unwrap()
}

fn load(module: &[u8], settings: &Value) -> host::Filter {
    let module = host::Module::cached(module, env!("CARGO_TARGET_TMPDIR")).unwrap();
    host::Filter::new(&module).configuration(settings.to_string())
}

/// The module that `config` leads to, with its settings and catalogue baked in as a build would.
/// `document` is the file `api.json`, and the cluster of a backend is `toolweir/NAME`.
pub fn baked(config: &Value, document: &Value, plugin_config: &Value) -> Proxy {
    let files = BTreeMap::from([("api.json".to_owned(), document.to_string())]);
    let project = Project::load(Location::File("toolweir.yaml".into()), config.to_string().into(), None, &files);
    let mut gateway = project.unwrap().link(toolweir_compiler::Host::Envoy).unwrap();
    if std::env::var_os(HIGRESS_VARIABLE).is_some() {
        gateway.settings.host = Host::Higress;
    }
    let module = bake(&built(gateway.module.name()), &gateway.settings, &gateway.catalogue).unwrap();
    let routes: Vec<_> = gateway.topology.routes.iter().map(|route| (&*route.name, &*route.action.cluster)).collect();
    Proxy::with_routes(load(&module, plugin_config).allow_on_headers_stop_iteration(), &routes)
}
