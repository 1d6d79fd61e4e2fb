//! Every cluster that a build makes closes its unused connections early.

use std::collections::BTreeMap;

use serde_json::json;
use toolweir_compiler::render::{self, ControlPlane, DEFAULT_CA_BUNDLE, Deployment, Standalone};
use toolweir_compiler::{Host, Location, Project};

fn rendered(host: Host, control_plane: Option<ControlPlane<'_>>) -> String {
    let config = json!({
        "backends": {
            "usual": { "mcp": "http://usual/mcp", "prefix": "a_" },
            "patient": { "mcp": "http://patient/mcp", "prefix": "b_", "idle_timeout": "50s" },
        },
        "ledger": { "etcd": "http://etcd:2379" },
    });
    let files = BTreeMap::<String, String>::new();
    let project = Project::load(Location::File("toolweir.yaml".into()), config.to_string().into(), None, &files);
    let topology = project.unwrap().link(host).unwrap().topology;
    let ca_bundle = DEFAULT_CA_BUNDLE;
    let mut files = match control_plane {
        None => render::envoy(&topology, &Standalone { ca_bundle, revision: None }),
        Some(control_plane) => {
            let deployment = Deployment { namespace: "n", hostname: "h", image: "i", ca_bundle, control_plane };
            render::kubernetes(&topology, &deployment)
        }
    };
    files.remove(0).1
}

#[test]
fn the_timeout_is_one_second_on_every_host_unless_a_backend_sets_its_own() {
    let envoy_gateway = ControlPlane::EnvoyGateway { gateway: "g", section: "s", xds_listener: "l", xds_routes: "r" };
    let hosts = [
        (Host::Envoy, None),
        (Host::Higress, Some(ControlPlane::Higress)),
        (Host::Istio, Some(ControlPlane::Istio { gateway: "g", selector: ("a", "b") })),
        (Host::EnvoyGateway, Some(envoy_gateway)),
    ];
    for (host, control_plane) in hosts {
        let text = rendered(host, control_plane);
        let with = |timeout| text.matches(&format!(r#"protocol_options: {{idle_timeout: "{timeout}"}}"#)).count();

        assert_eq!((with("50s"), with("1s")), (1, text.matches("load_assignment:").count() - 1), "{host}");
        assert!(with("1s") >= 2, "{host}");
    }
}
