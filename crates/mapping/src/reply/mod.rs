//! From an HTTP reply to the members of a `CallToolResult`.

mod decode;
mod select;

use std::borrow::Cow;

use toolweir_catalogue::{ArchivedTool, Catalogue, Effect};
use toolweir_json::{Document, Object, scan_reply_text, write_escaped, write_string};
use toolweir_redact::{Floor, Secrets};

use self::decode::{Content, Undecodable};
use crate::Inputs;
use crate::check::Checker;
use crate::media::MediaType;
use crate::secrets;

/// An error page is mostly markup, and says what it has to say early.
const MOST_ERROR_BYTES: usize = 16 * 1024;

/// What the service answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reply<'a> {
    pub status: u16,
    pub content_type: Option<&'a str>,
    pub content_encoding: Option<&'a str>,
    pub location: Option<&'a str>,
    pub body: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct ResultOptions<'a> {
    /// Whether the client speaks a version before 2026-07-28, where `structuredContent` must be an object.
    pub legacy: bool,
    /// The most bytes of a body, before and after it is decompressed.
    pub limit: usize,
    /// Asked only for the secrets to keep out of the result.
    pub inputs: &'a dyn Inputs,
}

/// Whether a result has `isError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Success,
    Failure,
}

/// Appends the members of the tool's result, with no braces around them.
pub fn result(
    catalogue: Catalogue<'_>,
    tool: &ArchivedTool,
    reply: &Reply<'_>,
    options: &ResultOptions<'_>,
    out: &mut String,
) -> Outcome {
    let mapper = Mapper { catalogue, tool, reply, options };
    let written = if (200..300).contains(&reply.status) { mapper.success(out) } else { Err(mapper.failure()) };
    match written {
        Ok(()) => Outcome::Success,
        Err(message) => {
            tool_error(out, &message);
            Outcome::Failure
        }
    }
}

/// Appends the members of a result that tells the model of a failure.
pub fn tool_error(out: &mut String, message: &str) {
    out.push_str(r#""content":[{"type":"text","text":"#);
    write_string(out, message);
    out.push_str(r#"}],"isError":true"#);
}

/// The tool error for a reply that was not read to its end.
pub fn reply_too_large(out: &mut String, limit: usize) {
    tool_error(out, &did_run(&Undecodable::TooLarge(limit).to_string()));
}

/// A model that sees an error will try again unless it is told this.
fn did_run(problem: &str) -> String {
    format!("The call did run, but {problem}. Do not repeat it if it changes anything.")
}

struct Mapper<'a> {
    catalogue: Catalogue<'a>,
    tool: &'a ArchivedTool,
    reply: &'a Reply<'a>,
    options: &'a ResultOptions<'a>,
}

impl Mapper<'_> {
    /// Writes nothing if it fails.
    fn success(&self, out: &mut String) -> Result<(), String> {
        let plan = &self.tool.plan.reply;
        let body = decode::decompress(self.reply, self.options.limit).map_err(|error| did_run(&error.to_string()))?;
        let media = self.media_type();
        let mut content = decode::classify(media, &body);
        if let Content::Text(text) = &mut content
            && let Some(hidden) = self.without_secrets(text)
        {
            *text = hidden.into();
        }

        // Services mislabel JSON, so a tool that counts on it does not go by the label.
        let reads_json = plan.select.is_some() || plan.output.is_some();
        if let Content::Text(text) = &content
            && (reads_json || media.is_json() || media.essence.is_empty())
            && let Ok(document) = scan_reply_text(text, if reads_json { usize::MAX } else { 0 })
        {
            let Some(expression) = plan.select.as_ref() else { return self.json(out, &document) };
            let unfit = |cause: String| did_run(&format!("its reply does not fit the tool's `select`: {cause}"));
            let selected = select::select(expression, document.root()).map_err(unfit)?;
            let selected = scan_reply_text(&selected, if plan.output.is_some() { usize::MAX } else { 0 });
            return self.json(out, &selected.map_err(|error| unfit(error.to_string()))?);
        }
        if plan.output.is_some() {
            let status = self.reply.status;
            return Err(did_run(&format!(
                "its reply (HTTP {status}) is not the JSON that the tool's outputSchema promises"
            )));
        }
        match content {
            Content::Empty => self.text(
                out,
                &format!("HTTP {}: the call succeeded, with no content.{}", self.reply.status, self.location()),
            ),
            Content::Text(text) => self.text(out, &text),
            Content::Binary(bytes) => self.binary(out, media, bytes),
        }
        Ok(())
    }

    /// The text of a successful reply without what the call sent, if it repeats that.
    fn without_secrets(&self, text: &str) -> Option<String> {
        let secrets = secrets::sent(&self.tool.plan, self.options.inputs);
        let Cow::Owned(hidden) = secrets.hide(text, Floor::Data) else { return None };
        let is_json = scan_reply_text(text, 0).is_ok();
        Some(if is_json { secrets.hide_in_json(text, Floor::Data).into_owned() } else { hidden })
    }

    fn json(&self, out: &mut String, document: &Document<'_>) -> Result<(), String> {
        let value = document.root();
        if let Some(check) = self.tool.plan.reply.output.as_ref() {
            Checker::new(self.catalogue.checks(self.tool)).check(check.get(), value).map_err(|mismatch| {
                let cause = mismatch.explain(value, "field", "reply", &self.secrets());
                format!("{} {cause}", did_run("its reply does not match the tool's outputSchema"))
            })?;
        }
        let json = value.raw();
        // Twice the text, its escapes, and the end of the caller's envelope.
        out.reserve(json.len() * 5 / 2 + 256);
        self.text(out, json);
        if value.is_object() || !self.options.legacy {
            out.push_str(r#","structuredContent":"#);
            out.push_str(&document.well_formed());
        }
        Ok(())
    }

    fn text(&self, out: &mut String, text: &str) {
        let plan = &self.tool.plan.reply;
        out.push_str(r#""content":[{"type":"text","text":""#);
        for piece in [&plan.prepend, text, &plan.append].into_iter().filter(|piece| !piece.is_empty()) {
            write_escaped(out, piece);
        }
        out.push_str(r#""}]"#);
    }

    fn binary(&self, out: &mut String, media: MediaType<'_>, bytes: &[u8]) {
        let essence = if media.essence.is_empty() { "application/octet-stream" } else { media.essence };
        let payload = |object: &mut Object<'_>, key| {
            let out = object.string("mimeType", &essence.to_ascii_lowercase()).key(key);
            out.reserve(bytes.len().div_ceil(3) * 4 + 256);
            out.push('"');
            base64_simd::STANDARD.encode_append(bytes, out);
            out.push('"');
        };
        out.push_str(r#""content":["#);
        Object::write(out, |block| {
            if media.starts_with("image/") {
                payload(block.string("type", "image"), "data");
            } else if media.starts_with("audio/") {
                payload(block.string("type", "audio"), "data");
            } else {
                let uri = ["toolweir://reply/", &self.tool.name].concat();
                block.string("type", "resource").object("resource", |file| payload(file.string("uri", &uri), "blob"));
            }
        });
        out.push(']');
    }

    fn failure(&self) -> String {
        let status = self.reply.status;
        let mut message = match self.reply.location {
            Some(_) if (300..400).contains(&status) => {
                format!("The service answered HTTP {status}, a redirect, which was not followed.{}", self.location())
            }
            // These come from a proxy before the service, which may have gone on without it.
            _ if matches!(status, 502 | 504)
                && matches!(self.tool.effect.get(), Effect::Write | Effect::Irreversible) =>
            {
                format!(
                    "The service answered HTTP {status}, so the outcome is unknown: read the current state to see \
                        whether the call took effect before you repeat it."
                )
            }
            _ => format!("The service answered HTTP {status}."),
        };
        match decode::decompress(self.reply, self.options.limit) {
            Err(error) => message.push_str(&format!(" The call did run, but {error}.")),
            Ok(body) => match decode::classify(self.media_type(), &body) {
                Content::Empty => {}
                Content::Binary(bytes) => {
                    message.push_str(&format!(" Its body is {} bytes of binary data.", bytes.len()))
                }
                Content::Text(text) => {
                    let text = self.secrets().hide(text.trim_ascii(), Floor::Error);
                    let (shown, cut) =
                        text.split_at_checked(text.floor_char_boundary(MOST_ERROR_BYTES)).unwrap_or_default();
                    message.extend(["\n", shown, if cut.is_empty() { "" } else { "… (cut short)" }]);
                }
            },
        }
        message
    }

    /// A line with the `location` header, if there is one.
    fn location(&self) -> String {
        self.reply
            .location
            .map(|location| format!("\nLocation: {}", self.secrets().hide(location, Floor::Error)))
            .unwrap_or_default()
    }

    fn media_type(&self) -> MediaType<'_> {
        MediaType::parse(self.reply.content_type.unwrap_or_default())
    }

    fn secrets(&self) -> Secrets<'_> {
        secrets::known(self.catalogue, &self.tool.plan, self.options.inputs)
    }
}
