//! The scheduler and clock calls that std lacks.
#![allow(unsafe_code)]

use std::time::Duration;
use std::{io, mem};

/// Pins this thread and its future children to one core, with no wake-up preemption.
///
/// Envoy then always finds a whole wave of requests waiting, so that it batches every variant's work alike.
pub fn share_one_core() -> io::Result<()> {
    // SAFETY: both structures are plain integers, for which zero is valid, and they outlive the calls that read them.
    unsafe {
        let mut cores: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(check(libc::sched_getcpu())?, &mut cores);
        check(libc::sched_setaffinity(0, mem::size_of_val(&cores), &cores))?;
        check(libc::sched_setscheduler(0, libc::SCHED_BATCH, &mem::zeroed()))?;
    }
    Ok(())
}

/// User and system time of all the process's threads.
pub fn cpu_time(process: u32) -> io::Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the calls write only to the two locals.
    match unsafe { libc::clock_getcpuclockid(process.cast_signed(), &mut clock) } {
        0 => check(unsafe { libc::clock_gettime(clock, &mut time) })?,
        code => return Err(io::Error::from_raw_os_error(code)),
    };
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

fn check(returned: libc::c_int) -> io::Result<usize> {
    returned.try_into().map_err(|_| io::Error::last_os_error())
}
