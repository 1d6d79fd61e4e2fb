//! A JSON pointer, `%%`, and JSON: swapping ids and handles, and the other readers of the state stage.

use toolweir_json::{Kind, scan, scan_reply};
use toolweir_state::bucket::Bucket;
use toolweir_state::handles::Substitution;
use toolweir_state::task::{Accepted, Argument, Task};
use toolweir_state::{Pointer, Scalar, Spot, etcd};

use crate::{assert_json, halves};

pub fn check(input: &[u8]) {
    let (pointer, json) = halves(input);
    let bucket = Bucket::decode(input);
    assert_eq!(Bucket::decode(&bucket.encode()), bucket);
    let _ = (etcd::stored(json), etcd::lease(json), etcd::complaint(json));

    let Ok(text) = str::from_utf8(pointer) else { return };
    check_location(text);
    let Ok(at) = text.parse::<Pointer>() else { return };
    assert_eq!(at.to_string(), text);
    let spots = [Spot { handle: 0, at, scalar: Scalar::Any }];
    if let Ok(arguments) = scan(json) {
        let revealed = Substitution::default().reveal(arguments.root(), &spots, |_, _| Ok::<_, ()>(b"77".into()));
        let revealed = revealed.unwrap();
        let revealed = scan(revealed.as_bytes()).unwrap();
        assert!(spots[0].at.find(revealed.root()).iter().all(|id| id.raw() == "77"));
    }
    if let Ok(response) = scan(json) {
        let concealed = Substitution::default().conceal(response.root(), &spots, |_, _| "HANDLE".into());
        let concealed = scan_reply(concealed.as_bytes(), usize::MAX).unwrap();
        let data = concealed.root().path(&["result", "structuredContent"]);
        for id in data.into_iter().flat_map(|data| spots[0].at.find(data)) {
            assert!(id.is_text("HANDLE") || !matches!(id.kind(), Kind::String | Kind::Number));
        }
    }
}

fn check_location(location: &str) {
    let argument = |name: &str| Argument { name: name.into(), in_query: Some(name.into()), ..Argument::default() };
    let task = Task { path: "/jobs/j{0}/{}".into(), arguments: vec![argument("id"), argument("v")], ..Task::default() };
    assert_json(&task.status_arguments(Accepted { location: Some(location), ..Accepted::default() }).unwrap());
}
