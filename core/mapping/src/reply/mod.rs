//! From an HTTP reply to the members of a `CallToolResult`.

mod decode;
mod headers;
mod select;

use std::borrow::Cow;

use toolweir_catalogue::{ArchivedTool, Catalogue, Effect};
use toolweir_json::{Document, Object, scan_reply, scan_reply_text, write_escaped, write_string};
use toolweir_mcp::{Field, Headers};
use toolweir_redact::{Floor, Secrets};

use self::decode::Content;
use crate::Inputs;
use crate::check::Checker;
use crate::media::MediaType;
use crate::secrets;

/// An error page is mostly markup, and says what it has to say early.
const MOST_ERROR_BYTES: usize = 16 * 1024;

/// For the failure of a write that was repeated: a DELETE's 404 may be the first try's doing.
pub const FIRST_TRY_MAY_HAVE_RUN: &str = "This was the gateway's second try, and its first try may have run.";

/// What the service answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reply<'a> {
    pub status: u16,
    pub content_type: Option<&'a str>,
    pub content_encoding: Option<&'a str>,
    /// All of them. Only those that a list names are shown.
    pub headers: Option<&'a Headers>,
    pub body: &'a [u8],
    /// Whether the body was left unread, because it is over the limit.
    pub is_too_large: bool,
    /// Whether this answers the repeat of a write whose first try may have run.
    pub follows_unknown: bool,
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
    let written = match reply.status {
        200..300 => mapper.success(out),
        // RFC 9110, section 15.4.4: the request was carried out, and `Location` has its result.
        303 if mapper.is_write() => mapper.see_other(out),
        _ => Err(mapper.failure()),
    };
    match written {
        Ok(()) => Outcome::Success,
        Err(message) => {
            out.push_str(r#""content":[{"type":"text","text":"#);
            write_string(out, &message);
            out.push('}');
            mapper.end_content(out, Floor::Error, mapper.is_redirect());
            out.push_str(r#","isError":true"#);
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

/// A model that sees an error will try again unless it is told this.
fn did_run(problem: &str) -> String {
    format!("The call did run, but {problem}. Do not repeat it if it changes anything.")
}

fn looks_like_json(text: &str) -> bool {
    let text = text.trim_ascii_start();
    text.strip_prefix('[').unwrap_or(text).trim_ascii_start().starts_with("{\"")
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
        // Services mislabel JSON, so a tool that counts on it does not go by the label.
        let reads_json = plan.select.is_some() || plan.output.is_some();
        let mut content = decode::classify(media, &body);
        if let Content::Binary(bytes) = content
            && reads_json
            && let Ok(document) = scan_reply(bytes, 0)
        {
            content = Content::Text(document.root().raw().to_owned().into());
        }
        if let Content::Text(text) = &mut content
            && let Some(hidden) = self.without_secrets(text)
        {
            *text = hidden.into();
        }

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
            return Err(self.lacks_output());
        }
        match content {
            Content::Empty => {
                let status = self.reply.status;
                let location = self.location(Floor::Data);
                self.text(out, &format!("HTTP {status}: the call succeeded, with no content.{location}"));
            }
            // It may hold what `select` is there to leave out.
            Content::Text(ref text) if plan.select.is_some() && (media.is_json() || looks_like_json(text)) => {
                return Err(did_run("its reply is not valid JSON, so the tool's `select` cannot trim it"));
            }
            Content::Text(ref text) => self.text(out, text),
            Content::Binary(bytes) if self.repeats_secret(bytes) => {
                return Err(did_run("its reply is binary data that holds a secret of the gateway's"));
            }
            Content::Binary(bytes) => self.binary(out, media, bytes),
        }
        self.end_content(out, Floor::Data, matches!(content, Content::Empty));
        Ok(())
    }

    #[cold]
    fn see_other(&self, out: &mut String) -> Result<(), String> {
        if self.tool.plan.reply.output.is_some() {
            return Err(self.lacks_output() + &self.location(Floor::Error));
        }
        let location = self.location(Floor::Data);
        let mut text = format!("HTTP 303: the call succeeded, and its result is elsewhere.{location}");
        // RFC 9110 has a page with the link for a body, which says no more. A `select` was written for other data.
        if self.media_type().is_json() && self.tool.plan.reply.select.is_none() {
            self.append_body(&mut text, Floor::Data);
        }
        self.text(out, &text);
        self.end_content(out, Floor::Data, true);
        Ok(())
    }

    #[cold]
    fn lacks_output(&self) -> String {
        let status = self.reply.status;
        did_run(&format!("its reply (HTTP {status}) is not the JSON that the tool's outputSchema promises"))
    }

    /// Closes `content`, after a block for the reply's headers if any is to be shown.
    #[inline]
    fn end_content(&self, out: &mut String, floor: Floor, has_location: bool) {
        let is_shown = |&(name, _): &Field<'_>| {
            headers::is_shown(&self.tool.plan.reply, name) && !(has_location && name == b"location")
        };
        if let Some(all) = self.reply.headers
            && all.iter().any(|field| is_shown(&field))
        {
            out.push_str(r#",{"type":"text","text":"#);
            write_string(out, &headers::text(all.iter().filter(is_shown), &self.secrets(floor), floor));
            out.push('}');
        }
        out.push(']');
    }

    /// The text of a successful reply without what the call sent, if it repeats that.
    fn without_secrets(&self, text: &str) -> Option<String> {
        let secrets = self.secrets(Floor::Data);
        let Cow::Owned(hidden) = secrets.hide(text, Floor::Data) else { return None };
        let is_json = scan_reply_text(text, 0).is_ok();
        Some(if is_json { secrets.hide_in_json(text, Floor::Data).into_owned() } else { hidden })
    }

    /// Whether a file that is really text repeats what the call sent. A file with a part replaced would be damaged.
    fn repeats_secret(&self, bytes: &[u8]) -> bool {
        let secrets = self.secrets(Floor::Data);
        !secrets.is_empty()
            && simdutf8::basic::from_utf8(bytes)
                .is_ok_and(|text| matches!(secrets.hide(text, Floor::Data), Cow::Owned(_)))
    }

    fn json(&self, out: &mut String, document: &Document<'_>) -> Result<(), String> {
        let value = document.root();
        if let Some(check) = self.tool.plan.reply.output.as_ref() {
            Checker::new(self.catalogue.checks(self.tool)).check(check.get(), value).map_err(|mismatch| {
                let cause = mismatch.explain(value, "field", "reply", &self.secrets(Floor::Error));
                format!("{} {cause}", did_run("its reply does not match the tool's outputSchema"))
            })?;
        }
        let json = value.raw();
        // Twice the text, its escapes, and the end of the caller's envelope.
        out.reserve(json.len() * 5 / 2 + 256);
        self.text(out, json);
        self.end_content(out, Floor::Data, false);
        if value.is_object() || !self.options.legacy {
            out.push_str(r#","structuredContent":"#);
            out.push_str(&document.well_formed());
        }
        Ok(())
    }

    /// Opens `content` with a text block.
    fn text(&self, out: &mut String, text: &str) {
        let plan = &self.tool.plan.reply;
        out.push_str(r#""content":[{"type":"text","text":""#);
        for piece in [&plan.prepend, text, &plan.append].into_iter().filter(|piece| !piece.is_empty()) {
            write_escaped(out, piece);
        }
        out.push_str(r#""}"#);
    }

    /// Opens `content` with a block of binary data.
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
    }

    #[cold]
    fn failure(&self) -> String {
        let status = self.reply.status;
        let redirect = if self.is_redirect() { ", a redirect, which was not followed" } else { "" };
        let mut message = format!("The service answered HTTP {status}{redirect}.");
        if self.reply.follows_unknown {
            message.extend([" ", FIRST_TRY_MAY_HAVE_RUN]);
        }
        // A proxy answers 502 to 504 when the service behind it goes silent, and Cloudflare 520 or 524. Many services
        // answer 302 where 303 is due.
        if self.reply.follows_unknown || (self.is_write() && matches!(status, 302 | 502..=504 | 520 | 524)) {
            message.push_str(
                " The outcome is unknown: read the current state to see whether the call took effect before you \
                repeat it.",
            );
        }
        if self.is_redirect() {
            message.push_str(&self.location(Floor::Error));
        }
        self.append_body(&mut message, Floor::Error);
        message
    }

    /// Secrets go before the text is cut, since half of one would not be found.
    fn append_body(&self, message: &mut String, floor: Floor) {
        let body = match decode::decompress(self.reply, self.options.limit) {
            Ok(body) => body,
            Err(error) => return message.push_str(&format!(" Its body is not shown: {error}.")),
        };
        match decode::classify(self.media_type(), &body) {
            Content::Empty => {}
            Content::Binary(bytes) => message.push_str(&format!(" Its body is {} bytes of binary data.", bytes.len())),
            Content::Text(text) => {
                let text = self.secrets(floor).hide(text.trim_ascii(), floor);
                let (shown, cut) =
                    text.split_at_checked(text.floor_char_boundary(MOST_ERROR_BYTES)).unwrap_or_default();
                message.extend(["\n", shown, if cut.is_empty() { "" } else { "… (cut short)" }]);
            }
        }
    }

    fn is_write(&self) -> bool {
        self.tool.effect.get() != Effect::Read
    }

    fn is_redirect(&self) -> bool {
        (300..400).contains(&self.reply.status) && self.header("location").is_some()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.reply.headers?.get(name)
    }

    /// A line with the `location` header, if there is one.
    fn location(&self, floor: Floor) -> String {
        let Some(location) = self.header("location").map(String::from_utf8_lossy) else { return String::new() };
        format!("\nLocation: {}", self.secrets(floor).hide(&location, floor))
    }

    fn media_type(&self) -> MediaType<'_> {
        MediaType::parse(self.reply.content_type.unwrap_or_default())
    }

    #[inline]
    fn secrets(&self, floor: Floor) -> Secrets<'_> {
        match floor {
            Floor::Data => secrets::sent(&self.tool.plan, self.options.inputs),
            Floor::Error => secrets::known(self.catalogue, &self.tool.plan, self.options.inputs),
        }
    }
}
