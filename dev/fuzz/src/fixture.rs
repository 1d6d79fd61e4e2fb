//! The files, the catalogue and the secrets that the checks share.

use std::io;
use std::sync::LazyLock;

use toolweir_catalogue::{ArchivedTool, Catalogue};
use toolweir_compiler::{Diagnostic, Gateway, Host, Location, Project, Sources};
use toolweir_json::scan;
use toolweir_mapping::{Inputs, RequestError, RestRequest};
use toolweir_sample::Fill;

use crate::assert_json;

pub const DOCUMENT: &[u8] = include_bytes!("../shop/openapi.yaml");
pub const SECRET: &str = "s3cr3t+of/the=gateway";

/// The compiled `shop` folder, whose operations use every style and kind of body.
pub static SHOP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let gateway = link(include_bytes!("../shop/toolweir.yaml"), &[("openapi.yaml", DOCUMENT)]);
    gateway.unwrap().catalogue
});

pub fn shop() -> Catalogue<'static> {
    static OPENED: LazyLock<Catalogue> = LazyLock::new(|| Catalogue::open(&SHOP).unwrap());
    *OPENED
}

/// Pairs of a name and its content. Nothing else can be read, so no input reaches a disk or a network.
pub struct Files<'a>(pub &'a [(&'a str, &'a [u8])]);

impl Sources for Files<'_> {
    fn read(&self, location: &Location) -> io::Result<Vec<u8>> {
        let found = self.0.iter().find(|(name, _)| *name == location.to_string());
        found.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }
}

pub fn link(config: &[u8], files: &[(&str, &[u8])]) -> Result<Gateway, Diagnostic> {
    Project::load(Location::File("toolweir.yaml".into()), config.into(), None, &Files(files))?.link(Host::Envoy)
}

pub struct World;

impl Inputs for World {
    fn secret(&self, _: &str) -> Option<&str> {
        Some(SECRET)
    }

    fn oauth_token(&self) -> Option<&str> {
        Some(SECRET)
    }

    fn random(&self) -> [u8; 16] {
        [0xab; 16]
    }
}

/// A request that is made has a target and headers that HTTP can carry.
pub fn call<'a>(catalogue: Catalogue<'a>, tool: &'a ArchivedTool, arguments: &[u8]) -> Option<RestRequest<'a>> {
    let arguments = scan(arguments).ok()?;
    let request = match toolweir_mapping::request(catalogue, tool, Some(arguments.root()), &World) {
        Ok(request) => request,
        Err(RequestError::Arguments(text) | RequestError::Setup(text)) => {
            assert!(!text.contains(SECRET) || arguments.root().raw().contains("s3cr3t"), "{text}");
            return None;
        }
    };
    let is_sendable = |byte: u8| byte.is_ascii_graphic() && byte != b'#';
    assert!(request.path.starts_with('/') && request.path.bytes().all(is_sendable), "{request:?}");
    for (name, value) in &request.headers {
        assert!(toolweir_mcp::mirror::is_token(name) && !toolweir_openapi::is_proxy_header(name), "{request:?}");
        assert!(!value.contains(|one: char| one.is_ascii_control() && one != '\t'), "{request:?}");
    }
    Some(request)
}

/// Each tool has a definition in JSON, and can be called with arguments that are made up from it.
pub fn try_tools(gateway: &Gateway) {
    let Ok(catalogue) = Catalogue::open(&gateway.catalogue) else { return assert!(gateway.catalogue.is_empty()) };
    for (position, tool) in catalogue.tools().iter().enumerate().take(8) {
        let definition = catalogue.definition(position, false);
        assert_json(definition);
        assert_eq!(catalogue.find(&tool.name).map(|(found, _)| found), Some(position));
        let Ok(definition) = serde_json::from_str::<serde_json::Value>(definition) else { continue };
        call(catalogue, tool, toolweir_sample::arguments(&definition["inputSchema"], Fill::All).to_string().as_bytes());
    }
}
