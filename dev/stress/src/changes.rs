//! Changes to a gateway under load, in which no call may fail.

use serde_json::json;
use toolweir_testkit::net::Connection;
use toolweir_testkit::{KEY, MODERN, eventually};

use crate::load::{Target, during, let_run};
use crate::mix;
use crate::proxy::Proxy;
use crate::rig::Rig;
use crate::user::{User, keyed};

const NEW_KEY: &str = "YSBzZWNvbmQgdGVzdCBrZXksIG5vdCBhIHNlY3JldCE=";

/// A new module and new routes, with the memory ledger and the sessions carried over.
pub fn reload(rig: &Rig) {
    let hub = Proxy::start(rig, "hub", mix::hub(rig));
    let newcomer = || User::new(rig, &Connection::to(hub.endpoint()), MODERN, Some("ann".into()));
    during(rig, &[Target::hub([&hub; 2])], || {
        for version in 1..=1 + rig.size.calls / 400_000 {
            let_run(rig, rig.size.calls / 200);
            let nonce = rig.nonce();
            newcomer().ask("tools/call", keyed("writeNote", nonce), nonce).echoed();

            let (mut config, words) = (mix::hub(rig), format!("Version {version}."));
            config["instructions"] = words.clone().into();
            config["backends"]["notes"]["timeout"] = format!("{}m", 5 + version).into();
            hub.rebuild(config);
            eventually("the new module serves", || {
                newcomer().ask("server/discover", json!({}), rig.nonce()).result()["instructions"] == words
            });

            newcomer().ask("tools/call", keyed("writeNote", nonce), nonce).echoed();
        }
        let_run(rig, rig.size.calls / 200 + 300);
    });
    hub.assert_comes_to_rest();
}

/// Replicas are replaced one by one, so at each stage two that differ serve the same clients.
pub fn rotate_keys(rig: &Rig) {
    let _etcd = rig.backends.start_etcd();
    let mut hub = mix::hub(rig);
    hub["ledger"] = json!({ "etcd": rig.backends.url("hub", "etcd") });
    let start = |keys: &[&str]| {
        [("hub", hub.clone()), ("modern", mix::single(rig, "modern"))]
            .map(|(name, config)| Proxy::with(rig, name, config, &keys.join(","), rig.size.workers))
    };
    let mut earlier = start(&[KEY]);
    for keys in [[KEY, NEW_KEY], [NEW_KEY, KEY]] {
        let later = start(&keys);
        let mut targets = [Target::hub([&earlier[0], &later[0]]), Target::server([&earlier[1], &later[1]])];
        targets[0].jobs = [&mix::SEALED[..], &[("a call", 4, mix::COMMON[0].2)]].concat();
        targets[1].jobs = vec![mix::SESSION];
        during(rig, &targets, || let_run(rig, rig.size.calls / 200 + 300));
        earlier = later;
    }
}
