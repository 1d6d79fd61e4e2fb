//! The requests that one process has yet to answer, and the lines that it has yet to read.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, mpsc};
use toolweir_json::{Value, scan_reply_text};
use toolweir_mcp::method;

use crate::failure::{Cause, Failure};
use crate::lines::{Line, MAX_LINE, answered_id};
use crate::message;

/// How much may wait for a server that does not read.
const MAX_UNWRITTEN: usize = MAX_LINE;
/// How much progress may wait for a client that does not read. Later reports are dropped; an answer never is.
const MAX_UNREAD_PROGRESS: usize = 16 << 20;

/// What becomes of a request. Messages already have the client's own id or token.
pub enum Event {
    Progress(String),
    Answer(String),
    /// `id` is the client's, as JSON.
    Failed {
        id: String,
        failure: Failure,
    },
    /// Its client asked for that, and gets no answer.
    Cancelled,
}

/// Where the events of one HTTP request go.
#[derive(Clone)]
pub struct Listener {
    events: mpsc::UnboundedSender<Event>,
    unread_progress: Arc<AtomicUsize>,
}

pub struct Events {
    events: mpsc::UnboundedReceiver<Event>,
    unread_progress: Arc<AtomicUsize>,
}

/// The events end when the listener is dropped and each request that was sent with it is over.
pub fn events() -> (Listener, Events) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let unread_progress = Arc::<AtomicUsize>::default();
    let listener = Listener { events: sender, unread_progress: Arc::clone(&unread_progress) };
    (listener, Events { events: receiver, unread_progress })
}

impl Listener {
    pub fn tell(&self, event: Event) {
        if let Event::Progress(report) = &event {
            if self.unread_progress.load(Ordering::Relaxed) > MAX_UNREAD_PROGRESS {
                return;
            }
            self.unread_progress.fetch_add(report.len(), Ordering::Relaxed);
        }
        self.events.send(event).ok();
    }
}

impl Events {
    pub async fn next(&mut self) -> Option<Event> {
        let event = self.events.recv().await;
        if let Some(Event::Progress(report)) = &event {
            self.unread_progress.fetch_sub(report.len(), Ordering::Relaxed);
        }
        event
    }
}

#[derive(Default)]
pub struct Connection {
    state: Mutex<State>,
    has_input: Notify,
}

#[derive(Default)]
struct State {
    last_number: u64,
    /// By the number that the server knows them by.
    requests: HashMap<u64, Pending>,
    /// Lines for the server, each with its number if it is a request.
    unwritten: VecDeque<(Option<u64>, String)>,
    unwritten_bytes: usize,
    is_closed: bool,
}

struct Pending {
    session: Option<String>,
    /// The client's id and progress token, as JSON.
    id: String,
    token: Option<String>,
    /// Writing has begun, so the server may act on it.
    is_sent: bool,
    listener: Listener,
}

impl Pending {
    fn fail(self, cause: Cause) {
        let failure = if self.is_sent { Failure::Sent(cause) } else { Failure::Unsent(cause) };
        self.listener.tell(Event::Failed { id: self.id, failure });
    }
}

impl Connection {
    /// Sends a request under a number of our own, and returns the number.
    pub fn request(&self, request: Value<'_>, session: Option<&str>, listener: &Listener) -> u64 {
        let pending = Pending {
            session: session.map(str::to_owned),
            id: request.get("id").map_or("null", Value::raw).to_owned(),
            token: message::progress_token(request).map(|token| token.raw().to_owned()),
            is_sent: false,
            listener: listener.clone(),
        };
        let mut state = self.state();
        state.last_number += 1;
        let number = state.last_number;
        if state.is_closed {
            pending.fail(Cause::Ended);
        } else if state.unwritten_bytes > MAX_UNWRITTEN {
            pending.fail(Cause::NotReading);
        } else {
            state.requests.insert(number, pending);
            self.queue(&mut state, Some(number), message::numbered(request, number));
        }
        number
    }

    /// Sends a line that gets no answer.
    pub fn notify(&self, line: String) {
        let mut state = self.state();
        if !state.is_closed && state.unwritten_bytes <= MAX_UNWRITTEN {
            self.queue(&mut state, None, line);
        }
    }

    /// Passes on a client's `notifications/cancelled`, if it names a request of the same session.
    pub fn cancel(&self, notification: Value<'_>, session: &str) {
        let Some(id) = notification.path(&["params", "requestId"]) else { return };
        let is_named = |pending: &Pending| {
            let is_same = |own: Value<'_>| own.kind() == id.kind() && own.text() == id.text();
            pending.session.as_deref() == Some(session)
                && scan_reply_text(&pending.id, 0).is_ok_and(|own| is_same(own.root()))
        };
        let found = self.state().requests.iter().find(|(_, pending)| is_named(pending)).map(|(number, _)| *number);
        let Some(number) = found else { return };
        let line = || message::rewritten(notification, &[(id, &number.to_string())]);
        if let Some(pending) = self.withdraw(number, line) {
            pending.listener.tell(Event::Cancelled);
        }
    }

    /// Cancels a request whose client has gone. One that is over already is left alone.
    pub fn abandon(&self, number: u64) {
        self.withdraw(number, || message::cancellation(number, "The client left or timed out"));
    }

    /// Cancels a request, and fails it.
    pub fn give_up(&self, number: u64, cause: Cause) {
        if let Some(pending) = self.withdraw(number, || message::cancellation(number, "Timed out")) {
            pending.fail(cause);
        }
    }

    /// A request that has not been written is simply taken back. For any other, the server gets the `cancellation`.
    fn withdraw(&self, number: u64, cancellation: impl FnOnce() -> String) -> Option<Pending> {
        let mut state = self.state();
        let pending = state.requests.remove(&number)?;
        if pending.is_sent {
            self.queue(&mut state, None, cancellation());
        } else if let Some(at) = state.unwritten.iter().position(|(other, _)| *other == Some(number)) {
            let (_, line) = state.unwritten.remove(at)?;
            state.unwritten_bytes -= line.len();
        }
        Some(pending)
    }

    fn queue(&self, state: &mut State, number: Option<u64>, mut line: String) {
        line.push('\n');
        state.unwritten_bytes += line.len();
        state.unwritten.push_back((number, line));
        self.has_input.notify_one();
    }

    /// Waits for the next line to write.
    pub async fn next_input(&self) -> String {
        loop {
            if let Some(line) = self.take_input() {
                return line;
            }
            self.has_input.notified().await;
        }
    }

    fn take_input(&self) -> Option<String> {
        let mut state = self.state();
        let (number, line) = state.unwritten.pop_front()?;
        state.unwritten_bytes -= line.len();
        if let Some(pending) = number.and_then(|number| state.requests.get_mut(&number)) {
            pending.is_sent = true;
        }
        Some(line)
    }

    /// Acts on a line of the server's output, and says whether it was JSON-RPC that we can use.
    pub fn receive(&self, line: &Line) -> bool {
        let (number, cause) = match line {
            Line::TooLong { answers } => (*answers, Cause::TooLong),
            Line::Text(text) => match scan_reply_text(text, if text.starts_with('[') { 3 } else { 2 }) {
                Ok(document) => return message::each(document.root()).filter(|one| self.dispatch(*one)).count() > 0,
                Err(_) => (answered_id(text.as_bytes()), Cause::NotJson),
            },
        };
        if let Some(pending) = number.and_then(|number| self.take_sent(number)) {
            pending.fail(cause);
        }
        false
    }

    fn dispatch(&self, said: Value<'_>) -> bool {
        let is_answer = said.get("result").or_else(|| said.get("error")).is_some();
        match (said.get("method").and_then(Value::as_str), said.get("id").filter(|id| !id.is_null())) {
            (Some(method), Some(id)) => self.notify(message::own_answer(id.raw(), &method)),
            (Some(method), None) if method == method::PROGRESS => self.report_progress(said),
            // Nothing says which client any other notification is for.
            (Some(_), None) => {}
            (None, Some(id)) if is_answer => {
                if let Some(pending) = message::number(id).and_then(|number| self.take_sent(number)) {
                    pending.listener.tell(Event::Answer(message::rewritten(said, &[(id, &pending.id)])));
                }
            }
            (None, _) => return false,
        }
        true
    }

    fn report_progress(&self, report: Value<'_>) {
        let Some(token) = report.path(&["params", "progressToken"]) else { return };
        let state = self.state();
        if let Some(pending) = message::number(token).and_then(|number| state.requests.get(&number))
            && let Some(own) = &pending.token
        {
            pending.listener.tell(Event::Progress(message::rewritten(report, &[(token, own)])));
        }
    }

    /// A request that the server has not seen cannot be the one that it answers.
    fn take_sent(&self, number: u64) -> Option<Pending> {
        let mut state = self.state();
        state.requests.get(&number).filter(|pending| pending.is_sent)?;
        state.requests.remove(&number)
    }

    /// Fails every request, and all later ones.
    pub fn close(&self) {
        let mut state = self.state();
        let requests = std::mem::take(&mut state.requests);
        *state = State { is_closed: true, ..State::default() };
        for pending in requests.into_values() {
            pending.fail(Cause::Ended);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.state().requests.is_empty()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
