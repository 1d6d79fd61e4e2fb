//! Hostcalls on everything but HTTP messages: logs, time, properties, shared data, queues and metrics.

use super::guest::{Guest, Outcome, Status};
use crate::{LogLevel, Metric};

pub fn log(guest: &mut Guest, level: u32, message: u32, size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let level = *LogLevel::ALL.get(level as usize).ok_or(Status::BadArgument)?;
    state.log(level, memory.text(message, size)?);
    Ok(())
}

pub fn get_log_level(guest: &mut Guest, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    memory.write_u32(out, state.world.config.log_level as u32)
}

pub fn get_status(guest: &mut Guest, out_code: u32, out: u32, out_size: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let failed = state.callout_reply.as_ref().is_some_and(|reply| reply.headers.is_empty());
    memory.write_u32(out_code, if failed { Status::BrokenConnection as u32 } else { 0 })?;
    guest.give(out, out_size, |_| Ok(if failed { b"reset" } else { b"" }))
}

pub fn get_current_time_nanoseconds(guest: &mut Guest, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    memory.write(out, &state.wall_nanoseconds().to_le_bytes())
}

pub fn set_tick_period_milliseconds(guest: &mut Guest, period: u32) -> Outcome {
    guest.state().set_tick(period);
    Ok(())
}

pub fn set_effective_context(guest: &mut Guest, context: u32) -> Outcome {
    Ok(guest.state().set_context(context).ok_or(Status::BadArgument)?)
}

/// Only a root context that is shutting down can be done, and this host never shuts one down.
pub fn done(_: &mut Guest) -> Outcome {
    Err(Status::NotFound.into())
}

pub fn get_property(guest: &mut Guest, path: u32, path_size: u32, out: u32, out_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let path = str::from_utf8(memory.read(path, path_size)?).map_err(|_| Status::NotFound)?;
    let value = state.property(path).ok_or(Status::NotFound)?;
    guest.give_bytes(out, out_size, &value)
}

pub fn set_property(guest: &mut Guest, path: u32, path_size: u32, value: u32, value_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let key = String::from_utf8_lossy(memory.read(path, path_size)?);
    Ok(state.set_property(&key, memory.read(value, value_size)?).ok_or(Status::NotFound)?)
}

pub fn get_shared_data(guest: &mut Guest, key: u32, key_size: u32, out: u32, out_size: u32, out_cas: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let (value, cas) = state.shared_data(memory.read(key, key_size)?).ok_or(Status::NotFound)?;
    memory.write_u32(out_cas, cas)?;
    guest.give_bytes(out, out_size, &value)
}

pub fn set_shared_data(guest: &mut Guest, key: u32, key_size: u32, value: u32, value_size: u32, cas: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    let written = state.set_shared_data(memory.read(key, key_size)?, memory.read(value, value_size)?, cas);
    Ok(written.then_some(()).ok_or(Status::CasMismatch)?)
}

pub fn register_shared_queue(guest: &mut Guest, name: u32, name_size: u32, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let vm_id = state.filter().vm_id.clone();
    let queue = state.world.shared.register_queue(vm_id, memory.text(name, name_size)?, state.effective.root);
    memory.write_u32(out, queue)
}

pub fn resolve_shared_queue(guest: &mut Guest, vm_id: u32, vm_id_size: u32, name: u32, size: u32, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let vm_id = if vm_id_size == 0 { state.filter().vm_id.clone() } else { memory.text(vm_id, vm_id_size)? };
    let queue = state.world.shared.resolve_queue(&vm_id, &memory.text(name, size)?).ok_or(Status::NotFound)?;
    memory.write_u32(out, queue)
}

pub fn enqueue_shared_queue(guest: &mut Guest, queue: u32, item: u32, item_size: u32) -> Outcome {
    let (memory, state) = guest.parts()?;
    Ok(state.world.shared.enqueue(queue, memory.read(item, item_size)?).ok_or(Status::NotFound)?)
}

pub fn dequeue_shared_queue(guest: &mut Guest, queue: u32, out: u32, out_size: u32) -> Outcome {
    let state = guest.state();
    let item = state.world.shared.items(queue).ok_or(Status::NotFound)?.pop_front().ok_or(Status::Empty)?;
    guest.give_bytes(out, out_size, &item)
}

pub fn define_metric(guest: &mut Guest, kind: u32, name: u32, name_size: u32, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    let empty = match kind {
        0 => Metric::Counter(0),
        1 => Metric::Gauge(0),
        2 => Metric::Histogram(Vec::new()),
        _ => return Err(Status::BadArgument.into()),
    };
    let metric = state.define_metric(memory.text(name, name_size)?, empty);
    memory.write_u32(out, metric)
}

pub fn increment_metric(guest: &mut Guest, metric: u32, offset: i64) -> Outcome {
    match guest.state().metric_mut(metric).ok_or(Status::NotFound)? {
        Metric::Counter(value) if offset > 0 => *value = value.wrapping_add_signed(offset),
        Metric::Gauge(value) => *value = value.wrapping_add_signed(offset),
        Metric::Counter(_) | Metric::Histogram(_) => return Err(Status::BadArgument.into()),
    }
    Ok(())
}

pub fn record_metric(guest: &mut Guest, metric: u32, value: u64) -> Outcome {
    match guest.state().metric_mut(metric).ok_or(Status::NotFound)? {
        Metric::Counter(total) => *total = total.wrapping_add(value),
        Metric::Gauge(current) => *current = value,
        Metric::Histogram(values) => values.push(value),
    }
    Ok(())
}

pub fn get_metric(guest: &mut Guest, metric: u32, out: u32) -> Outcome {
    let (mut memory, state) = guest.parts()?;
    match state.metric_mut(metric).ok_or(Status::NotFound)? {
        Metric::Counter(value) | Metric::Gauge(value) => memory.write(out, &value.to_le_bytes()),
        Metric::Histogram(_) => Err(Status::BadArgument.into()),
    }
}

pub fn call_foreign_function(
    guest: &mut Guest,
    name: u32,
    name_size: u32,
    argument: u32,
    argument_size: u32,
    out: u32,
    out_size: u32,
) -> Outcome {
    let (memory, state) = guest.parts()?;
    let name = memory.read(name, name_size)?;
    let result = if name == b"clear_route_cache" {
        state.stream_mut().into_iter().for_each(|stream| stream.route_stale = true);
        Vec::new()
    } else {
        let function = state.world.config.foreign_functions.get(name).ok_or(Status::NotFound)?;
        function(memory.read(argument, argument_size)?).ok_or(Status::BadArgument)?
    };
    if out == 0 { Ok(()) } else { guest.give_bytes(out, out_size, &result) }
}
