use toolweir_catalogue::{Catalogue, Definition, Draft, OpenError, Tool};

fn encode(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<u8> {
    let mut draft = Draft::default();
    for name in names {
        let name = name.into();
        let legacy = (name == "odd").then(|| "\"old\"".to_owned());
        let definition = Definition { modern: format!("{name:?}"), legacy };
        draft.tools.push((Tool { name, ..Tool::default() }, definition));
    }
    draft.encode().unwrap()
}

#[test]
fn every_tool_is_found_by_its_name_and_by_no_other() {
    let names: Vec<_> = (0..10_000).map(|n| format!("{}{n}{}", "a".repeat(n % 11), "z".repeat(n % 13))).collect();
    let bytes = encode(&names);
    let catalogue = Catalogue::open(&bytes).unwrap();
    for (position, name) in names.iter().enumerate() {
        assert_eq!(catalogue.find(name).map(|(position, _)| position), Some(position));
        assert!(catalogue.find(&format!("{name}_")).is_none());
    }
    assert!(catalogue.find("").is_none());
}

#[test]
fn every_byte_of_a_name_counts() {
    for length in 1..40 {
        let bytes = encode(["a".repeat(length)]);
        let catalogue = Catalogue::open(&bytes).unwrap();
        for (at, other) in (0..length).flat_map(|at| ('b'..='z').map(move |other| (at, other))) {
            let name = format!("{}{other}{}", "a".repeat(at), "a".repeat(length - at - 1));
            assert!(catalogue.find(&name).is_none(), "{name}");
        }
    }
}

#[test]
fn a_page_of_definitions_is_one_slice() {
    let bytes = encode(["a", "odd", "c"]);
    let catalogue = Catalogue::open(&bytes).unwrap();
    assert_eq!(catalogue.definitions(0..3, false), r#""a","odd","c""#);
    assert_eq!(catalogue.definitions(1..99, true), r#""old","c""#);
    assert_eq!(catalogue.definition(0, true), r#""a""#);
    for empty in [0..0, 1..1, 3..9] {
        assert_eq!(catalogue.definitions(empty, false), "");
    }
}

#[test]
fn the_digest_follows_the_contents() {
    let digest = |name| Catalogue::open(&encode([name])).unwrap().digest().to_owned();
    assert_eq!(digest("a"), digest("a"));
    assert_ne!(digest("a"), digest("b"));
}

#[test]
fn it_opens_at_any_alignment() {
    let shifted = [&[0][..], &encode(["a"])].concat();
    assert!(Catalogue::open(&shifted[1..]).unwrap().find("a").is_some());
}

#[test]
fn foreign_newer_and_cut_bytes_are_refused() {
    let mut bytes = encode(["a tool with a long name"]);
    assert_eq!(Catalogue::open(b"{}").err(), Some(OpenError::NotACatalogue));
    assert_eq!(Catalogue::open(&bytes[..bytes.len() - 9]).err(), Some(OpenError::Damaged));
    bytes[8] = 200;
    assert_eq!(Catalogue::open(&bytes).err(), Some(OpenError::Version(200)));
}
