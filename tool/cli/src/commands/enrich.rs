use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use toolweir_compiler::Project;
use toolweir_compiler::config::HttpUrl;
use toolweir_openapi::Service;

use crate::enrich::chat::Chat;
use crate::enrich::overlay::Overlay;
use crate::enrich::{Gap, INSTRUCTIONS};
use crate::files::Files;
use crate::project::Source;
use crate::wording::counted;

const EXAMPLES: &str = "\
OPENAI_API_KEY is sent as a bearer token if it is set. The same command resumes an interrupted run.

Example:
  toolweir enrich openapi.yaml --base-url http://localhost:11434/v1 --model qwen3";

/// Ask a language model for missing descriptions and keywords, and write them to an Overlay file
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// An OpenAI-compatible API: the part of its URL before /chat/completions
    #[arg(long, env = "OPENAI_BASE_URL", value_name = "URL")]
    base_url: HttpUrl,
    /// The model's name on that server
    #[arg(long)]
    model: String,
    /// The Overlay file to write, or to add to
    #[arg(long, default_value = "enriched.overlay.yaml")]
    out: PathBuf,
    /// The backend to enrich, if the config has several OpenAPI documents
    #[arg(long)]
    backend: Option<String>,
    /// Requests in flight at once
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let project = args.source.load(&Files::default())?;
    let tools = &service(&project, args.backend.as_deref())?.tools;
    let mut overlay = Overlay::open(&args.out)?;
    let gaps: Vec<Gap<'_>> = tools.iter().filter(|tool| !overlay.covers(tool)).filter_map(Gap::of).collect();
    let key = std::env::var("OPENAI_API_KEY").ok().filter(|key| !key.is_empty());
    let chat =
        &Chat { agent: toolweir_search_model::agent(), base_url: args.base_url.to_string(), model: args.model, key };

    let (bar, mut skipped) = (ProgressBar::new(gaps.len() as u64), 0);
    for batch in gaps.chunks(args.jobs.get()) {
        let replies: Vec<_> = thread::scope(|scope| {
            let asking: Vec<_> =
                batch.iter().map(|gap| scope.spawn(|| chat.ask(INSTRUCTIONS, &gap.prompt()))).collect();
            asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
        });
        // Answers that were paid for are kept, even if another request of the batch failed.
        for (gap, reply) in batch.iter().zip(&replies) {
            match reply.as_ref().map(|reply| gap.update(reply)) {
                Ok(Ok(update)) => overlay.add(gap.tool, &update)?,
                Ok(Err(cause)) => {
                    bar.suspend(|| eprintln!("warning: {}: {cause}", gap.tool.name));
                    skipped += 1;
                }
                Err(_) => {}
            }
        }
        replies.into_iter().try_for_each(|reply| reply.map(drop)).context("stopped; the same command resumes")?;
        bar.inc(batch.len() as u64);
    }
    bar.finish_and_clear();
    match gaps.len() - skipped {
        0 if skipped == 0 => eprintln!("Nothing is missing."),
        0 => {}
        added => eprintln!(
            "Added {} to {}. Review it, then list it under the backend's `overlays`.",
            counted(added, "tool"),
            args.out.display()
        ),
    }
    anyhow::ensure!(skipped == 0, "{} got no usable answer; the same command asks again", counted(skipped, "tool"));
    Ok(ExitCode::SUCCESS)
}

fn service<'a>(project: &'a Project, wanted: Option<&str>) -> Result<&'a Service> {
    let backends = project.config.backends.keys().zip(&project.services);
    let services: Vec<(&str, _)> =
        backends.filter_map(|(name, service)| Some((&*name.value, service.as_ref()?))).collect();
    let names = services.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    match (services.as_slice(), services.iter().find(|(name, _)| Some(*name) == wanted)) {
        (_, Some((_, service))) => Ok(service),
        ([(_, only)], None) if wanted.is_none() => Ok(only),
        ([], None) => bail!("an overlay changes an OpenAPI document, and this config has none"),
        _ => bail!("an overlay is for one document; give --backend one of: {names}"),
    }
}
