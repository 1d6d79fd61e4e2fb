//! Commands run, with every URL turned to a mock's. One that has no output below it must succeed.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::{fs, iter};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use toolweir_testkit::KEY;
use toolweir_testkit::net::{Process, free_address, toolweir};
use toolweir_toolchain::envoy;

use super::folder::Files;
use super::mocks::Mocks;
use super::pages::{Block, Page, ensure_shown};
use super::rust;

/// These take minutes, so only their arguments are checked here. `calling`, `cost` and `playground` run them.
const SLOW: [&str; 2] = ["bench", "playground"];

pub fn runs(page: &Page, block: &Block, mocks: &Mocks) -> Result<()> {
    let folder = Files::for_block(page, block).write(|text| mocks.redirect(text))?;
    let mut shell = Shell { folder: folder.path().into(), listen: free_address() };
    let text = format!("\n{}", block.text.replace("\\\n", " "));
    for step in text.split(if block.kind == "console" { "\n$ " } else { "\n" }) {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        for words in commands(&mocks.redirect(line))? {
            shell.run(&words, shown.trim()).with_context(|| format!("`{line}`"))?;
        }
    }
    Ok(())
}

/// The words of each command on a line.
pub fn commands(line: &str) -> Result<Vec<Vec<String>>> {
    let words = shlex::split(line).context("a quote is not closed")?;
    Ok(words.split(|word| word == "&&").filter(|words| !words.is_empty()).map(<[_]>::to_vec).collect())
}

/// `words` begin with the program's name.
pub fn parses(words: &[impl AsRef<str>]) -> Result<()> {
    toolweir::Cli::try_parse_from(words.iter().map(AsRef::as_ref).take_while(|word| !matches!(*word, "<" | ">")))?;
    Ok(())
}

struct Shell {
    folder: PathBuf,
    /// In place of the usual port, which may be taken.
    listen: SocketAddr,
}

impl Shell {
    fn run(&mut self, words: &[String], shown: &str) -> Result<()> {
        let variables: Vec<_> = words.iter().map_while(|word| word.split_once('=')).collect();
        let words: Vec<&str> = words[variables.len()..].iter().map(String::as_str).collect();
        match words[..] {
            ["cd", folder] => self.folder.push(folder),
            ["cargo", ref arguments @ ..] => rust::names_what_exists(arguments)?,
            ["envoy", ref arguments @ ..] => self.start_envoy(arguments)?,
            ["toolweir", name, ..] if SLOW.contains(&name) => parses(&words)?,
            ["toolweir", ref arguments @ ..] => self.toolweir(toolweir().envs(variables), arguments, shown)?,
            _ => bail!("no rule in {} runs this program", file!()),
        }
        Ok(())
    }

    fn start_envoy(&self, arguments: &[&str]) -> Result<()> {
        let mut command = toolweir_system::envoy::command(&envoy::install(envoy::CURRENT)?, 1, "info");
        command.args(arguments);
        Process::spawn(command.env("TOOLWEIR_KEY", KEY).current_dir(&self.folder)).wait_for_port(self.listen);
        Ok(())
    }

    fn toolweir(&self, command: &mut Command, arguments: &[&str], shown: &str) -> Result<()> {
        let (arguments, saved) = match arguments {
            [arguments @ .., ">", file] => (arguments, Some(self.folder.join(file))),
            [arguments @ .., "<", "/dev/null"] | arguments => (arguments, None),
        };
        for (before, word) in iter::once(&"").chain(arguments).zip(arguments) {
            let is_address = matches!(*before, "--listen" | "--admin");
            command.arg(if is_address { free_address().to_string() } else { word.to_string() });
        }
        command.current_dir(&self.folder);
        let is_for_cluster = arguments.windows(2).any(|pair| pair[0] == "--for" && pair[1] != "envoy");
        if matches!(arguments[0], "run" | "build") && !is_for_cluster && !arguments.contains(&"--listen") {
            command.args(["--listen", &self.listen.to_string()]);
        }
        if arguments[0] == "run" {
            return serves(command, shown);
        }

        let Output { status, stdout, stderr } = command.output()?;
        saved.map(|path| fs::write(path, &stdout)).transpose()?;
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if shown.is_empty() {
            ensure!(status.success(), "{status}:\n{stdout}{stderr}");
            return Ok(());
        }
        // A page may leave out standard error.
        ensure_shown(shown, &stdout).or_else(|_| ensure_shown(shown, &[stdout, stderr].concat()))
    }
}

fn serves(command: &mut Command, shown: &str) -> Result<()> {
    envoy::install(envoy::CURRENT)?;
    let mut process = Process::spawn(command);
    process.ready_url();
    if shown.is_empty() {
        return Ok(());
    }
    let printed = |process: &Process| process.stdout() + &process.stderr();
    process.wait_until("it has printed", |process| printed(process).matches('\n').count() >= shown.lines().count());
    ensure_shown(shown, &printed(&process))
}
