//! Configs, documents and overlays compile with no warning, and plugin configs start a module.

use anyhow::{Result, bail};
use toolweir_compiler::config::Mcp;
use toolweir_compiler::module::{Kind, bake};
use toolweir_compiler::{Host, Location, Project, Sources};
use toolweir_host_test::{Filter, Module};
use toolweir_settings::names::KEY_VARIABLE;
use toolweir_testkit::KEY;

use super::folder::{CONFIG, Files};
use super::pages::{Block, Page};

fn load(files: &Files, path: &str) -> Result<Project> {
    let location = Location::File(path.into());
    let project = Project::load(location.clone(), files.0.read(&location)?, None, &files.0)?;
    if let Some(warning) = project.warnings().next() {
        bail!("warning: {warning}");
    }
    Ok(project)
}

pub fn compiles(page: &Page, block: &Block) -> Result<()> {
    let mut files = Files::for_block(page, block);
    if !block.is_config() {
        let source = if block.has_key("overlay") { "openapi.yaml, overlays: [block.yaml]" } else { "block.yaml" };
        files.0.insert("block.yaml".into(), block.text.clone());
        files.add_config(CONFIG, format!("backends: {{ shop: {{ url: 'http://shop', openapi: {source} }} }}"));
    }
    let mut project = load(&files, block.file_name().filter(|_| block.is_config()).unwrap_or(CONFIG))?;
    // The search model has tests of its own, and no example's program is started.
    project.config.search_model = Some("none".into());
    for backend in project.config.backends.values_mut().filter(|backend| matches!(backend.mcp, Some(Mcp::Command(_)))) {
        backend.mcp = Some(Mcp::legacy_at("http://stdio.invalid".parse().unwrap()));
    }
    project.link(Host::Envoy)?;
    Ok(())
}

/// The guard has nothing baked in, and any other module the section's config.
pub fn starts_a_module(page: &Page, block: &Block, kind: Kind) -> Result<()> {
    let mut wasm = toolweir::modules::unbaked(kind).to_vec();
    if kind != Kind::Guard {
        let gateway = load(&Files::for_block(page, block), CONFIG)?.link(Host::Envoy)?;
        wasm = bake(&wasm, &gateway.settings, &gateway.catalogue)?;
    }
    let module = Module::cached(&wasm, toolweir_toolchain::cache_dir()?.join("machine-code"))?;
    toolweir_host_test::Host::new(Filter::new(&module).env(KEY_VARIABLE, KEY).configuration(&*block.text))?;
    Ok(())
}
