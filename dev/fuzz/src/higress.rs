//! A Higress config: the files that an import writes compile, and have the tools that it says came over.

use toolweir_catalogue::Catalogue;
use toolweir_import::{DOCUMENT_FILE, from_higress};
use toolweir_openapi::Location;

use crate::fixture::{link, try_tools};

pub fn check(input: &[u8]) {
    let Ok(import) = from_higress(&Location::File("in.yaml".into()), input, Some("http://a.test")) else { return };
    let gateway = link(import.config.as_bytes(), &[(DOCUMENT_FILE, import.document.as_bytes())]);
    let gateway = gateway.unwrap_or_else(|error| panic!("{error}\n{}\n{}", import.config, import.document));
    try_tools(&gateway);

    let tools = Catalogue::open(&gateway.catalogue).unwrap().tools();
    assert!(tools.iter().all(|tool| import.imported.iter().any(|name| tool.name == *name)));
    assert!(tools.len() == import.imported.len() || import.config.contains("exclude"), "{}", import.document);
}
