use toolweir_catalogue::Catalogue;
use toolweir_compiler::Host;
use toolweir_compiler::module::Kind;
use toolweir_search::{Baked, rank};

use crate::{gateway, link};

const PETS: &str = "backends: {pets: {openapi: pets.yaml}}\nsearch_model: none\n";

#[test]
fn the_index_is_baked_in_the_order_of_the_catalogue() {
    let gateway = gateway(&format!("{PETS}search: add\ntools: {{putPhoto: {{keywords: [img-*]}}}}"));
    let catalogue = Catalogue::open(&gateway.catalogue).unwrap();
    let baked = Baked::open(catalogue.search_index()).unwrap();
    let found = rank("img-12", baked.table, &[&baked.segment]).map(|at| catalogue.tools()[at].name.as_str());
    assert_eq!((gateway.module, found.collect::<Vec<_>>()), (Kind::Gateway, vec!["putPhoto"]));
}

#[test]
fn a_lone_mcp_server_is_not_transparent_under_search() {
    let config = "{backends: {notes: {mcp: 'http://notes/mcp'}}, search: only, search_model: none, pinned: [add], \
                  tools: {'get_*': {keywords: [note-*]}}}";
    let gateway = gateway(config);
    assert!(gateway.module == Kind::Gateway && gateway.settings.transparent_backend().is_none());
    let search = gateway.settings.search.unwrap();
    assert_eq!((search.only, search.pinned), (true, vec!["add".to_owned()]));
    assert_eq!(search.keywords, [("get_*".to_owned(), vec!["note-*".to_owned()])]);
}

#[test]
fn a_config_that_cannot_work_says_why() {
    let notes = "backends: {notes: {mcp: 'http://notes/mcp', prefix: notes_}}\n";
    let cases = [
        (format!("{PETS}search: only\npinned: [listPet]"), "did you mean `listPets`?"),
        (format!("{PETS}pinned: [listPets]"), "without `search: only`"),
        (format!("{PETS}search: true"), "add, only"),
        (format!("{PETS}search: only\ntools: {{addPet: {{name: call_tool}}}}"), "search adds a tool `call_tool`"),
        (format!("{notes}search: only\npinned: [add]"), "`add` matches no tool"),
        (format!("{notes}search: only\ntools: {{add: {{keywords: [x]}}}}"), "`add` matches no tool"),
        (format!("{notes}search: only"), "`search_model: none`"),
    ];
    for (config, cause) in cases {
        let error = link(&config, Host::Envoy).unwrap_err();
        assert!(error.cause.contains(cause) && error.position.is_some(), "{config}: {error}");
    }
}
