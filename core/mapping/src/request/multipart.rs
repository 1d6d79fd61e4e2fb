//! `multipart/form-data` (RFC 7578), with the part types of OpenAPI 3.1.1's "Encoding Object".

use percent_encoding::{percent_decode_str, percent_encode_byte};
use toolweir_catalogue::{ArchivedField, ArchivedStyle};
use toolweir_json::{Kind, Value};

use super::body::{decode_file, is_json};
use super::style::{Location, MOST_BYTES, Unwritable, Writer, compact, scalar};
use super::{RequestError, invalid};

pub(super) fn encode(
    fields: &[ArchivedField],
    object: Value<'_>,
    boundary: &str,
    is_taken: &dyn Fn(&str) -> bool,
) -> Result<Vec<u8>, RequestError> {
    let mut parts = Parts { out: Vec::with_capacity(object.span().len()), boundary };
    for (key, value) in object.members().filter(|(_, value)| !value.is_null()) {
        let name = key.text();
        let field = fields.iter().find(|field| field.name == *name);
        match field {
            Some(field) if !field.file && is_json(field) => {
                parts.add(&name, false, declared_type(field), compact(value).as_bytes())?;
            }
            Some(field) if !field.file && matches!(field.encoding.style, ArchivedStyle::DeepObject) => {
                parts.deep(&name, value, is_taken)?;
            }
            Some(field)
                if !field.file && !field.encoding.explode && matches!(value.kind(), Kind::Array | Kind::Object) =>
            {
                parts.add(
                    &name,
                    false,
                    declared_type(field),
                    joined(&name, &field.encoding.style, value)?.as_bytes(),
                )?;
            }
            _ if value.kind() == Kind::Array => {
                value.items().filter(|item| !item.is_null()).try_for_each(|item| parts.value(&name, field, item))?;
            }
            _ => parts.value(&name, field, value)?,
        }
    }
    parts.write(&["--", boundary, "--\r\n"]);
    Ok(parts.out)
}

struct Parts<'a> {
    out: Vec<u8>,
    boundary: &'a str,
}

impl Parts<'_> {
    fn value(&mut self, name: &str, field: Option<&ArchivedField>, value: Value<'_>) -> Result<(), RequestError> {
        let declared = field.and_then(declared_type);
        if field.is_some_and(|field| field.file) {
            return self.add(name, true, declared.or(Some("application/octet-stream")), &decode_file(name, value)?);
        }
        let json = matches!(value.kind(), Kind::Array | Kind::Object).then_some("application/json");
        self.add(name, false, json.or(declared), scalar(value).as_bytes())
    }

    /// A part for each pair that the value would be in a query, with nothing percent-encoded.
    fn deep(&mut self, name: &str, value: Value<'_>, is_taken: &dyn Fn(&str) -> bool) -> Result<(), RequestError> {
        let mut query = String::new();
        let mut writer =
            Writer { style: &ArchivedStyle::DeepObject, ..Writer::form(&mut query, Location::Query, name) };
        writer.value(value, is_taken).map_err(|unwritable| invalid(name, &unwritable.explain()))?;
        query.split('&').filter_map(|pair| pair.split_once('=')).try_for_each(|pair| {
            let [name, text] = <[_; 2]>::from(pair).map(|text| percent_decode_str(text).decode_utf8_lossy());
            self.add(&name, false, None, text.as_bytes())
        })
    }

    fn add(
        &mut self,
        name: &str,
        is_file: bool,
        content_type: Option<&str>,
        content: &[u8],
    ) -> Result<(), RequestError> {
        if memchr::memmem::find(content, self.boundary.as_bytes()).is_some() {
            return Err(invalid(name, "it holds the multipart boundary; call again"));
        }
        if self.out.len() > MOST_BYTES {
            return Err(invalid(name, &Unwritable::TooLong.explain()));
        }
        let name = quotable(name);
        self.write(&["--", self.boundary, "\r\nContent-Disposition: form-data; name=\"", &name, "\""]);
        if is_file {
            // Without a file name, most frameworks take the part for text.
            self.write(&["; filename=\"", &name, "\""]);
        }
        if let Some(content_type) = content_type {
            self.write(&["\r\nContent-Type: ", content_type]);
        }
        self.write(&["\r\n\r\n"]);
        self.out.extend_from_slice(content);
        self.write(&["\r\n"]);
        Ok(())
    }

    fn write(&mut self, pieces: &[&str]) {
        pieces.iter().for_each(|piece| self.out.extend_from_slice(piece.as_bytes()));
    }
}

/// A document may list several types, or ranges such as `image/*`. Only a concrete one can be sent.
fn declared_type(field: &ArchivedField) -> Option<&str> {
    field.content_type.as_ref()?.split(',').map(str::trim_ascii).find(|candidate| !candidate.contains('*'))
}

fn joined(name: &str, style: &ArchivedStyle, array: Value<'_>) -> Result<String, RequestError> {
    let mut out = String::new();
    let mut writer = Writer { style, explode: false, ..Writer::form(&mut out, Location::Header, name) };
    writer.value(array, &|_| false).map_err(|unwritable| invalid(name, &unwritable.explain()))?;
    Ok(out)
}

/// As browsers do, escapes only what would end the quoted string or its line.
fn quotable(name: &str) -> String {
    let mut quotable = String::with_capacity(name.len());
    for character in name.chars() {
        match character {
            '"' | '\\' | '\0'..' ' => quotable.push_str(percent_encode_byte(character as u8)),
            _ => quotable.push(character),
        }
    }
    quotable
}
