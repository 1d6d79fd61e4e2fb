//! The headers of a reply that a model needs: whether there is more, where a result lies, and when to ask again.

use toolweir_catalogue::ArchivedReplyPlan;
use toolweir_mcp::Field;
use toolweir_redact::{Floor, Secrets};

const HEADING: &str = "Response headers:";
const MOST_BYTES: usize = 8 * 1024;

#[inline]
pub(super) fn is_shown(plan: &ArchivedReplyPlan, name: &[u8]) -> bool {
    is_usual(name) || plan.headers.iter().any(|declared| declared.as_bytes() == name)
}

/// What services page with, whether or not their documents say so.
#[inline]
fn is_usual(name: &[u8]) -> bool {
    match name.strip_prefix(b"x-").unwrap_or(name) {
        b"link" | b"location" | b"operation-location" | b"retry-after" | b"content-range" | b"next-range" => true,
        b"total" | b"total-count" | b"totalcount" | b"total-items" | b"total-records" | b"total-results" => true,
        b"count" | b"result-count" | b"wp-total" | b"limit" | b"offset" | b"has-more" | b"hasmore" => true,
        b"page" | b"current-page" | b"next-page" | b"prev-page" | b"per-page" | b"perpage" | b"page-size" => true,
        b"pages" | b"page-count" | b"pagecount" | b"total-pages" | b"wp-totalpages" | b"next-link" => true,
        b"cursor" | b"next-cursor" | b"prev-cursor" | b"next-token" | b"next-page-token" | b"next-offset" => true,
        b"total-entries" | b"total-elements" | b"has-next" | b"has-next-page" | b"next" | b"next-url" => true,
        b"last-page" | b"page-number" | b"page-token" | b"cursor-next" | b"content-location" => true,
        b"continuation-token" | b"ms-continuation" | b"ms-continuationtoken" => true,
        other => other.starts_with(b"pagination") || other.starts_with(b"paging-"),
    }
}

/// A heading, and a `Name: value` line for each header. Half a cursor is of no use, so none is cut short.
pub(super) fn text<'a>(headers: impl Iterator<Item = Field<'a>>, secrets: &Secrets<'_>, floor: Floor) -> String {
    let mut text = String::from(HEADING);
    let mut left_out = 0;
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.trim_ascii());
        let value = secrets.hide(&value, floor);
        if text.len() + name.len() + value.len() > MOST_BYTES {
            left_out += 1;
            continue;
        }
        text.push('\n');
        let mut starts_word = true;
        for &byte in name {
            text.push(char::from(if starts_word { byte.to_ascii_uppercase() } else { byte }));
            starts_word = byte == b'-';
        }
        text.push_str(": ");
        text.push_str(&value);
    }
    if left_out > 0 {
        text.push_str(&format!("\n… ({left_out} more did not fit)"));
    }
    text
}
