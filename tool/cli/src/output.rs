//! Standard output and standard error for a gateway that must go on, and must stop, whether or not they are read.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Condvar, Mutex, MutexGuard, Once};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Lines past this are dropped, and their number is reported once the reader is back.
const MAX_WAITING_BYTES: usize = 16 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub static STDOUT: Output = Output::new("standard output", |line| io::stdout().write_all(line));
pub static STDERR: Output = Output::new("standard error", |line| io::stderr().write_all(line));

/// Prints a line on standard error without waiting.
pub fn warn(line: &str) {
    STDERR.print(line);
}

/// Hands each line of `source` to `show` as it comes, until it ends.
pub fn follow(source: impl Read + Send + 'static, show: impl Fn(&str) + Send + 'static) -> JoinHandle<()> {
    let lines = BufReader::new(source).split(b'\n').map_while(Result::ok);
    thread::spawn(move || lines.for_each(|line| show(&String::from_utf8_lossy(&line))))
}

/// A queue of lines, which a thread of its own writes.
pub struct Output {
    name: &'static str,
    write: fn(&[u8]) -> io::Result<()>,
    writer: Once,
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    lines: VecDeque<String>,
    /// Of `lines`, and of the one that is being written.
    bytes: usize,
    dropped: u64,
}

impl Output {
    const fn new(name: &'static str, write: fn(&[u8]) -> io::Result<()>) -> Self {
        let queue = Mutex::new(Queue { lines: VecDeque::new(), bytes: 0, dropped: 0 });
        Self { name, write, writer: Once::new(), queue, changed: Condvar::new() }
    }

    pub fn print(&'static self, line: &str) {
        self.writer.call_once(|| drop(thread::spawn(|| self.keep_writing())));
        let mut queue = self.queue();
        if queue.bytes > MAX_WAITING_BYTES {
            queue.dropped += 1;
            return;
        }
        queue.bytes += line.len() + 1;
        queue.lines.push_back(format!("{line}\n"));
        self.changed.notify_all();
    }

    /// Waits until all is written, but not for a reader that has stopped.
    pub fn flush(&self) {
        drop(self.changed.wait_timeout_while(self.queue(), FLUSH_TIMEOUT, |queue| queue.bytes > 0));
    }

    fn keep_writing(&self) {
        loop {
            let waited = self.changed.wait_while(self.queue(), |queue| queue.lines.is_empty());
            let line = waited.expect("no holder panics").lines.pop_front().unwrap_or_default();
            // The gateway goes on when its output has been closed.
            (self.write)(line.as_bytes()).ok();
            let mut queue = self.queue();
            queue.bytes -= line.len();
            let dropped = if queue.bytes < MAX_WAITING_BYTES / 2 { std::mem::take(&mut queue.dropped) } else { 0 };
            drop(queue);
            self.changed.notify_all();
            if dropped > 0 {
                warn(&format!("warning: {dropped} lines were dropped, because {} was not read", self.name));
            }
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no holder panics")
    }
}
