//! The pages of the manual, taken apart.

use std::fs;

use anyhow::{Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex_lite::Regex;
use toolweir_toolchain::workspace;

#[derive(Default)]
pub struct Page {
    /// From the project's root.
    pub path: String,
    pub blocks: Vec<Block>,
    pub headings: Vec<String>,
    pub links: Vec<String>,
    pub code_spans: Vec<String>,
}

pub struct Block {
    /// The words after the opening fence.
    pub kind: String,
    pub text: String,
    pub line: usize,
    /// How many headings come before it.
    pub section: usize,
}

impl Page {
    /// The README comes first.
    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(workspace().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut paths: Vec<_> = names.map(|name| format!("docs/{}", name.display())).collect();
        paths.push("README.md".into());
        paths.sort();
        paths.into_iter().filter(|path| path.ends_with(".md")).map(Self::read).collect()
    }

    fn read(path: String) -> Self {
        let source = fs::read_to_string(workspace().join(&path)).unwrap();
        let (mut page, mut text, mut kind) = (Self { path, ..Self::default() }, String::new(), String::new());
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(words))) => (kind, text) = (words.into(), "".into()),
                Event::Start(Tag::CodeBlock(_) | Tag::Heading { .. }) => (kind, text) = Default::default(),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into())
                }
                Event::Html(html) => page.links.extend(html.split("src=\"").skip(1).filter_map(up_to_quote)),
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.code_spans.push(span.into());
                }
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    kind: kind.clone(),
                    text: text.clone(),
                    line: source[..range.start].lines().count() + 1,
                    section: page.headings.len(),
                }),
                _ => {}
            }
        }
        page
    }
}

fn up_to_quote(text: &str) -> Option<String> {
    Some(text.split_once('"')?.0.into())
}

impl Block {
    /// A YAML block that begins with a comment such as `# teams/billing.yaml` is that file for its whole page.
    pub fn file_name(&self) -> Option<&str> {
        let name = self.text.lines().next()?.strip_prefix("# ")?;
        (name.ends_with(".yaml") && !name.contains(' ')).then_some(name)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.text.lines().any(|line| line.split_once(':').is_some_and(|(first, _)| first == key))
    }

    pub fn is_config(&self) -> bool {
        matches!(&*self.kind, "yaml" | "yaml with-identity") && !self.has_key("overlay") && !self.has_key("openapi")
    }
}

/// Compares real output with a page's. Hosts and ports are left out, since those of the test are mocks'.
pub fn ensure_shown(shown: &str, actual: &str) -> Result<()> {
    let origin = Regex::new(super::mocks::ORIGIN)?;
    let [shown, actual] = [shown, actual].map(|text| origin.replace_all(text.trim(), "ORIGIN"));
    let pattern = Regex::new(&format!("(?s)^{}$", regex_lite::escape(&shown).replace('…', ".*")))?;
    ensure!(pattern.is_match(&actual), "the page shows\n{shown}\nbut there came\n{actual}");
    Ok(())
}
