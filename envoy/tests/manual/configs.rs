//! Configs, documents and overlays compile with no warning, and plugin configs start a module.

use std::fs;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use toolweir_compiler::config::Mcp;
use toolweir_compiler::module::{Kind, bake};
use toolweir_compiler::{Host, Location, Project, Sources};
use toolweir_host_test::{Filter, Module};
use toolweir_settings::names::KEY_VARIABLE;
use toolweir_testkit::KEY;
use toolweir_testkit::net::toolweir;

use super::folder::{CONFIG, Files};
use super::pages::{Block, Page};
use crate::support::stdout_of;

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

/// No Envoy Gateway runs here, so the page can only be held to the comment that `build` writes.
pub fn is_what_build_advises(page: &Page, block: &Block) -> Result<()> {
    let folder = Files::for_block(page, block).write(str::to_owned)?;
    stdout_of(toolweir().args(["build", CONFIG, "--for", "envoy-gateway", "--out", "."]).current_dir(&folder));
    let built = fs::read_to_string(folder.path().join("envoy-gateway.yaml"))?;
    let lines = built.lines().skip_while(|line| !line.ends_with("filterOrder:"));
    let advice = lines.map_while(|line| line.strip_prefix("#   ")).collect::<Vec<_>>().join("\n");
    let [shown, advised] = [&block.text, &advice].map(|text| serde_saphyr::from_str::<Value>(text));
    ensure!(shown?["spec"] == advised?, "`build` advises\n{advice}");
    Ok(())
}
