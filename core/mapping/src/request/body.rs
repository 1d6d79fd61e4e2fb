//! The body of a request: its JSON value is put together first, then written in the operation's format.

use std::borrow::Cow;

use toolweir_catalogue::{
    ArchivedBody, ArchivedContent, ArchivedField, ArchivedFormat as Format, ArchivedSource, ArchivedStyle,
};
use toolweir_json::{Kind, Value};

use super::arguments::{Members, planned_members};
use super::source::{Call, rescan};
use super::style::{Location, Writer, compact, scalar, sends_nothing};
use super::{RequestError, empty_claim, invalid, multipart};
use crate::check::{Checker, excerpt};
use crate::media::MediaType;
use crate::secrets;

pub(super) struct Encoded<'a> {
    pub content_type: Cow<'a, str>,
    pub bytes: Vec<u8>,
}

/// Nothing, for an optional body that the call leaves out.
pub(super) fn encode<'p>(
    body: &'p ArchivedBody,
    call: &Call<'_>,
    members: Members,
) -> Result<Option<Encoded<'p>>, RequestError> {
    let Some(json) = assemble(body, call, members)? else { return Ok(None) };
    let mut content_type = Cow::Borrowed(body.content_type.as_str());
    if matches!(body.format, Format::Json) && body.check.is_none() {
        return Ok(Some(Encoded { content_type, bytes: json.into_bytes() }));
    }

    let document = rescan(&json)?;
    let value = document.root();
    if let Some(check) = body.check.as_ref() {
        let verdict = Checker::new(call.checks).check(check.get(), value);
        verdict.map_err(|mismatch| {
            let secrets = secrets::known(call.catalogue, call.plan, call.inputs);
            RequestError::Arguments(mismatch.explain(value, "argument", "arguments", &secrets))
        })?;
    }
    let name = match &body.content {
        ArchivedContent::Whole(source) => call.argument_in(source).map(|argument| argument.name.as_str()),
        ArchivedContent::Members(_) => None,
    };
    let name = name.unwrap_or("body");
    let bytes: Vec<u8> = match (&body.format, value.kind()) {
        (Format::Json, _) => value.raw().into(),
        (_, Kind::Null) => return Ok(None),
        (Format::Binary, _) => decode_file(name, value)?,
        (Format::Form(fields), Kind::Object) => form(call, fields, value)?.into(),
        (Format::Multipart(fields), Kind::Object) => {
            let boundary = uuid::Uuid::from_bytes(call.inputs.random()).to_string();
            content_type.to_mut().extend(["; boundary=", &boundary]);
            multipart::encode(fields, value, &boundary, &|key| is_taken(call, key))?
        }
        (Format::JsonLines, Kind::Array) => value.items().map(|item| compact(item) + "\n").collect::<String>().into(),
        (Format::JsonLines, Kind::Object) => (compact(value) + "\n").into(),
        (Format::Text | Format::JsonLines, _) | (Format::Form(_), Kind::String) => scalar(value).into_owned().into(),
        (Format::Form(_) | Format::Multipart(_), _) => return Err(invalid(name, "expected an object of fields")),
    };
    // Text is sent in UTF-8, whatever charset the document names.
    let media = MediaType::parse(&body.content_type);
    if matches!(body.format, Format::Text) && media.charset().is_some() && !bytes.is_ascii() {
        content_type = [media.essence, "; charset=utf-8"].concat().into();
    }
    Ok(Some(Encoded { content_type, bytes }))
}

fn assemble<'a>(body: &'a ArchivedBody, call: &Call<'a>, mut members: Members) -> Result<Option<String>, RequestError> {
    match &body.content {
        ArchivedContent::Whole(source) => Ok(call.resolve(source)?.map(|value| value.into_json().into_owned())),
        ArchivedContent::Members(planned) => {
            for member in planned.iter() {
                if let Some(value) = call.resolve(&member.source)? {
                    let json = value.into_json();
                    if matches!(member.source, ArchivedSource::Claim(_))
                        && matches!(body.format, Format::Form(_) | Format::Multipart(_))
                        && sends_nothing(rescan(&json)?.root(), &ArchivedStyle::Form)
                    {
                        return Err(empty_claim(&member.name));
                    }
                    members.key(&member.name).push_str(&json);
                }
            }
            Ok(members.finish().or_else(|| body.required.then(|| "{}".to_owned())))
        }
    }
}

/// Whether a field of this name is another argument's, or the plan's own.
fn is_taken(call: &Call<'_>, key: &str) -> bool {
    call.plan.arguments.find(key).is_some()
        || planned_members(call.plan).iter().any(|member| member.name.eq_ignore_ascii_case(key))
}

fn form(call: &Call<'_>, fields: &[ArchivedField], object: Value<'_>) -> Result<String, RequestError> {
    let mut form = String::with_capacity(object.span().len());
    for (key, value) in object.members() {
        let name = key.text();
        let mut writer = Writer::form(&mut form, Location::Query, &name);
        writer.integers = call.plan.arguments.find(&name).is_some_and(|(_, argument)| call.takes_integers(argument));
        if let Some(field) = fields.iter().find(|field| field.name == *name) {
            writer.style = if is_json(field) { &ArchivedStyle::Json } else { &field.encoding.style };
            (writer.explode, writer.allow_reserved) = (field.encoding.explode, field.encoding.allow_reserved);
        } else if value.is_object() {
            writer.style = &ArchivedStyle::Json;
        }
        writer.value(value, &|key| is_taken(call, key)).map_err(|unwritable| invalid(&name, &unwritable.explain()))?;
    }
    Ok(form)
}

pub(super) fn is_json(field: &ArchivedField) -> bool {
    field.content_type.as_ref().is_some_and(|content_type| MediaType::parse(content_type).is_json())
}

/// Base64, with or without padding and line breaks.
pub(super) fn decode_file(name: &str, value: Value<'_>) -> Result<Vec<u8>, RequestError> {
    let text = value.as_str().ok_or_else(|| invalid(name, "expected a file's content as a base64 string"))?;
    base64_simd::forgiving_decode_to_vec(text.as_bytes())
        .map_err(|_| invalid(name, &format!("expected a file's content in base64, got {}", excerpt(value.raw()))))
}
