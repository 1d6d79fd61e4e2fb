mod dry_run;
mod rounds;
mod simulated_caller;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use toolweir_compiler::config::suggestion;
use toolweir_host_test::{Request, Response};
use toolweir_json::Value;
use toolweir_local_host::Embedded;
use toolweir_openapi::Effect;

use self::rounds::Consent;
use self::simulated_caller::SimulatedCaller;
use crate::files::Files;
use crate::project::Source;
use crate::wording::printable;
use crate::{client, embedded, listing, stdio};

const EXAMPLES: &str = r#"Examples:
  toolweir call openapi.yaml getPet '{"id": 7}' --url http://localhost:3000
  toolweir call toolweir.yaml closeAccount '{"owner": "ann"}' --yes
  toolweir call toolweir.yaml addPet - --dry-run < pet.json
  toolweir call toolweir.yaml listPets --as '{"sub": "ann", "scope": "pets.read"}' --dry-run

The result is printed as JSON. The exit status is 1 if the call or the tool failed."#;

const ARGUMENTS: &str = r#"the arguments must be a JSON object, such as '{"id": 7}'"#;

/// Call one tool through the gateway's module, with no proxy
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The tool's name
    tool: String,
    /// The arguments as a JSON object, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the upstream request and send nothing; secrets appear as their variables' names
    #[arg(long)]
    dry_run: bool,
    /// Confirm an irreversible tool, instead of being asked
    #[arg(short, long)]
    yes: bool,
    /// Make the dry run as a caller with these claims, and say which access rule decides it
    #[arg(long = "as", value_name = "CLAIMS", requires = "dry_run")]
    claims: Option<String>,
    /// Add a header to the MCP request, such as the caller's credentials
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = client::header)]
    headers: Vec<(String, String)>,
    /// Call through this one of the config's `endpoints` [default: one that has every tool]
    #[arg(long, value_name = "PATH")]
    endpoint: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = match args.arguments.as_str() {
        "-" => io::read_to_string(io::stdin()).context("cannot read the arguments")?,
        text => text.to_owned(),
    };
    let arguments = toolweir_json::scan(text.trim_start_matches('\u{feff}').as_bytes()).context(ARGUMENTS)?;
    ensure!(arguments.root().is_object(), ARGUMENTS);

    let mut project = args.source.load(&Files::default())?;
    project.keep_endpoint(args.endpoint.as_deref())?;
    let caller = args.claims.as_deref().map(|claims| SimulatedCaller::new(claims, &mut project)).transpose()?;
    let definition = project.tools().find(|tool| tool.name == args.tool).map(|tool| tool.definition.clone());
    let hint = suggestion(&args.tool, project.tools().map(|tool| tool.name.as_str())).filter(|_| definition.is_none());
    let consent = match project.config.tools.values().any(|tool| tool.effect == Some(Effect::Irreversible)) {
        false => Consent::Unneeded,
        true if args.yes || args.dry_run => Consent::Given,
        true => Consent::Ask,
    };
    if args.dry_run {
        stdio::leave_unstarted(&mut project);
        // The request to show is the backend's, not one to etcd.
        project.config.ledger = None;
    }
    let _servers = stdio::Servers::default().start_for(&mut project)?;
    let mut gateway = crate::project::link_in_process(project)?;
    if !std::mem::take(&mut gateway.topology.issuers).is_empty() && caller.is_none() {
        eprintln!("note: only Envoy verifies tokens; here, name a caller with --as CLAIMS --dry-run");
    }

    let path = &gateway.topology.path;
    let call = |definition: Option<String>| {
        client::call(path, &args.tool, definition.as_deref(), arguments.root()).map(|call| args.with_headers(call))
    };
    let reply = if args.dry_run {
        let mut call = call(definition)?;
        if let Some(caller) = &caller {
            call = caller.authenticate(call, &gateway);
        }
        dry_run::rehearse(&gateway, &call, consent)?
    } else {
        let host = Embedded::start(embedded::live(&gateway)?, &gateway.topology)?;
        let call = call(definition.or_else(|| args.listed_definition(&host, path)))?;
        rounds::complete(&call, consent, |request| host.send(&request).map(Some))?
    };
    let succeeded = reply.as_ref().map_or(Ok(true), print_reply)?;
    if let Some(hint) = hint.filter(|_| !succeeded) {
        eprintln!("{hint}");
    }
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Args {
    fn with_headers(&self, request: Request) -> Request {
        self.headers.iter().fold(request, |request, (name, value)| request.with_header(name, value))
    }

    /// An MCP backend's tools are known only by asking. If that fails, the call will say why.
    fn listed_definition(&self, host: &Embedded, path: &str) -> Option<String> {
        let is_ours =
            |text: &String| serde_json::from_str(text).is_ok_and(|tool: serde_json::Value| tool["name"] == self.tool);
        listing::definitions(path, |request| host.send(&self.with_headers(request))).ok()?.into_iter().find(is_ours)
    }
}

/// Prints the result as it came, so that numbers keep their digits, and says whether the tool succeeded.
fn print_reply(reply: &Response) -> Result<bool> {
    let message = client::message(reply)?;
    let unexpected =
        || format!("the gateway answered HTTP {}: {:.200}", reply.status(), reply.text().escape_debug().to_string());
    let document = toolweir_json::scan_reply(&message, 2).ok().with_context(unexpected)?;
    if let Some(error) = document.root().get("error") {
        let part = |key| error.get(key).map(Value::text).unwrap_or_default();
        eprintln!("error: {} (code {})", printable(&part("message")), part("code").escape_debug());
        return Ok(false);
    }
    let result = document.root().get("result").with_context(unexpected)?;
    writeln!(io::stdout(), "{}", result.raw())?;
    Ok(result.get("isError").and_then(Value::as_bool) != Some(true))
}
