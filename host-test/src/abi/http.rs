//! Hostcalls on headers, bodies, streams and callouts.

use std::mem;

use super::guest::{Guest, Outcome, Status};
use crate::headers::encode_pairs;
use crate::proxy::hostcalls::Map;
use crate::proxy::{Direction, VmState};
use crate::{Headers, Request};

fn map_kind(map: u32) -> Outcome<Map> {
    Ok(match map {
        0 => Map::Headers(Direction::Request),
        1 => Map::Trailers(Direction::Request),
        2 => Map::Headers(Direction::Response),
        3 => Map::Trailers(Direction::Response),
        4 | 5 => Map::Grpc,
        6 => Map::CalloutHeaders,
        7 => Map::CalloutTrailers,
        _ => return Err(Status::BadArgument.into()),
    })
}

fn writable(state: &mut VmState, map: u32) -> Outcome<&mut Headers> {
    Ok(state.edit_map(map_kind(map)?).ok_or(Status::BadArgument)?)
}

pub fn get_header_map_pairs(guest: &mut Guest, map: u32, out: u32, out_size: u32) -> Outcome {
    let map = map_kind(map)?;
    let mut encoded = mem::take(&mut guest.0.data_mut().scratch);
    encoded.clear();
    if let Some(headers) = guest.state().map(map).filter(|headers| !headers.is_empty()) {
        encode_pairs(headers.iter(), &mut encoded);
    }
    let outcome = guest.give_bytes(out, out_size, &encoded);
    guest.0.data_mut().scratch = encoded;
    outcome
}

pub fn set_header_map_pairs(guest: &mut Guest, map: u32, pairs: u32, pairs_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    *writable(state, map)? = Headers::decode(memory.read(pairs, pairs_size)?);
    Ok(())
}

pub fn get_header_map_size(guest: &mut Guest, map: u32, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let headers = state.map(map_kind(map)?).ok_or(Status::BadArgument)?;
    memory.write_u32(out, headers.iter().map(|(name, value)| (name.len() + value.len()) as u32).sum())
}

pub fn get_header_map_value(guest: &mut Guest, map: u32, name: u32, size: u32, out: u32, out_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let in_access_log = state.stream().is_some_and(|stream| stream.logging);
    let absent = if in_access_log { Status::NotFound } else { Status::BadArgument };
    let headers = state.map(map_kind(map)?).ok_or(absent)?;
    let value = headers.get_bytes(memory.read(name, size)?).ok_or(Status::NotFound)?.to_vec();
    guest.give_bytes(out, out_size, &value)
}

pub fn add_header_map_value(guest: &mut Guest, map: u32, name: u32, name_size: u32, value: u32, size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    writable(state, map)?.add(memory.read(name, name_size)?, memory.read(value, size)?);
    Ok(())
}

pub fn replace_header_map_value(
    guest: &mut Guest,
    map: u32,
    name: u32,
    name_size: u32,
    value: u32,
    value_size: u32,
) -> Outcome {
    let (memory, state) = guest.parts()?;
    writable(state, map)?.set(memory.read(name, name_size)?, memory.read(value, value_size)?);
    Ok(())
}

pub fn remove_header_map_value(guest: &mut Guest, map: u32, name: u32, name_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    writable(state, map)?.remove(memory.read(name, name_size)?);
    Ok(())
}

/// Buffers and stream types number the two directions alike.
fn direction(number: u32) -> Option<Direction> {
    [Direction::Request, Direction::Response].get(number as usize).copied()
}

fn buffer_bytes(state: &VmState, buffer: u32) -> Outcome<&[u8]> {
    const CALLOUT_BODY: u32 = 4;
    const VM_CONFIGURATION: u32 = 6;
    const PLUGIN_CONFIGURATION: u32 = 7;
    if let Some(direction) = direction(buffer) {
        return Ok(state.body(direction));
    }
    match buffer {
        CALLOUT_BODY => Ok(state.callout_body().ok_or(Status::NotFound)?),
        VM_CONFIGURATION => Ok(&state.filter().vm_configuration),
        PLUGIN_CONFIGURATION => Ok(state.configuration().ok_or(Status::NotFound)?),
        ..=8 => Ok(&[]),
        _ => Err(Status::BadArgument.into()),
    }
}

pub fn get_buffer_bytes(guest: &mut Guest, buffer: u32, start: u32, length: u32, out: u32, out_size: u32) -> Outcome {
    guest.give(out, out_size, |state| {
        let rest = buffer_bytes(state, buffer)?.get(start as usize..).unwrap_or_default();
        Ok(&rest[..rest.len().min(length as usize)])
    })
}

pub fn get_buffer_status(guest: &mut Guest, buffer: u32, out_length: u32, out_flags: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    memory.write_u32(out_length, buffer_bytes(state, buffer)?.len() as u32)?;
    memory.write_u32(out_flags, 0)
}

/// Envoy can replace the start of a body or append to it, but not edit its middle.
pub fn set_buffer_bytes(guest: &mut Guest, buffer: u32, start: u32, length: u32, data: u32, size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let data = memory.read(data, size)?;
    let body = direction(buffer).and_then(|direction| state.edit_body(direction));
    let body = body.ok_or(Status::BadArgument)?;
    match start as usize {
        0 if length as usize >= body.len() => data.clone_into(body),
        0 => *body = [data, &body[length as usize..]].concat(),
        start if start >= body.len() => body.extend_from_slice(data),
        _ => return Err(Status::BadArgument.into()),
    }
    Ok(())
}

pub fn continue_stream(guest: &mut Guest, stream_type: u32) -> Outcome {
    guest.state().resume(direction(stream_type).ok_or(Status::BadArgument)?);
    Ok(())
}

pub fn close_stream(guest: &mut Guest, stream_type: u32) -> Outcome {
    direction(stream_type).ok_or(Status::BadArgument)?;
    guest.state().reset();
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the ABI's signature")]
pub fn send_local_response(
    guest: &mut Guest,
    status: u32,
    details: u32,
    details_size: u32,
    body: u32,
    body_size: u32,
    headers: u32,
    headers_size: u32,
    _grpc_status: u32,
) -> Outcome {
    let (memory, state) = guest.parts()?;
    let details = memory.text(details, details_size)?;
    let body = memory.read(body, body_size)?;
    state.reply(status as u16, Headers::decode(memory.read(headers, headers_size)?), body, &details);
    Ok(())
}

#[expect(clippy::too_many_arguments, reason = "the ABI's signature")]
pub fn http_call(
    guest: &mut Guest,
    cluster: u32,
    cluster_size: u32,
    headers: u32,
    headers_size: u32,
    body: u32,
    body_size: u32,
    trailers: u32,
    trailers_size: u32,
    timeout: i32,
    out: u32,
) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let cluster = memory.text(cluster, cluster_size)?;
    let mut request = Request::default();
    request.headers = Headers::decode(memory.read(headers, headers_size)?);
    request.trailers = Some(Headers::decode(memory.read(trailers, trailers_size)?)).filter(|map| !map.is_empty());
    if body_size > 0 {
        request = request.with_body(memory.read(body, body_size)?);
    }
    let token = state.http_call(cluster, request, timeout).ok_or(Status::BadArgument)?;
    memory.write_u32(out, token)
}
