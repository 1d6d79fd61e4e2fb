//! Keeps a server available: the next request starts one that has ended, after a pause if it keeps ending.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::watch;

use crate::Warn;
use crate::connection::Connection;
use crate::failure::Cause;
use crate::process::{Launch, Process};

/// A server that ends after serving for this long is not one that keeps ending.
const STEADY_AFTER: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Server {
    pub launch: Launch,
    /// From the first handshake, so that opening a session never waits for the server.
    pub hello: String,
    warn: Warn,
    phase: watch::Sender<Phase>,
    order: watch::Sender<Order>,
}

#[derive(Clone)]
enum Phase {
    Up(Arc<Connection>),
    Down { until: Instant },
    Starting,
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Serve,
    NoRestart,
    Stop,
}

impl Server {
    pub async fn start(launch: Launch, warn: Warn) -> Result<Arc<Self>> {
        let (process, hello) = start(&launch, warn).await?;
        let phase = watch::Sender::new(Phase::Up(Arc::clone(&process.connection)));
        let server = Arc::new(Self { launch, hello, warn, phase, order: watch::Sender::new(Order::Serve) });
        tokio::spawn(Arc::clone(&server).supervise(process));
        Ok(server)
    }

    /// The process that is running now, if one is.
    pub fn current(&self) -> Option<Arc<Connection>> {
        match &*self.phase.borrow() {
            Phase::Up(connection) => Some(Arc::clone(connection)),
            Phase::Down { .. } | Phase::Starting | Phase::Stopped => None,
        }
    }

    /// The running process, which is started first if it has ended and its pause is over.
    pub async fn connection(&self) -> Result<Arc<Connection>, Cause> {
        self.phase.send_if_modified(|phase| {
            let is_due = matches!(phase, Phase::Down { until } if *until <= Instant::now());
            if is_due {
                *phase = Phase::Starting;
            }
            is_due
        });
        match self.wait_for(|phase| !matches!(phase, Phase::Starting)).await {
            Phase::Up(connection) => Ok(connection),
            Phase::Down { until } => Err(Cause::Down(until.saturating_duration_since(Instant::now()))),
            Phase::Starting | Phase::Stopped => Err(Cause::Stopping),
        }
    }

    pub fn is_idle(&self) -> bool {
        match &*self.phase.borrow() {
            Phase::Up(connection) => connection.is_idle(),
            Phase::Starting => false,
            Phase::Down { .. } | Phase::Stopped => true,
        }
    }

    pub fn stop_restarting(&self) {
        self.order.send_modify(|order| *order = Order::NoRestart.max(*order));
    }

    pub fn begin_to_stop(&self) {
        self.order.send_replace(Order::Stop);
    }

    pub async fn stopped(&self) {
        self.wait_for(|phase| matches!(phase, Phase::Stopped)).await;
    }

    async fn supervise(self: Arc<Self>, mut process: Process) {
        let mut pause = Duration::ZERO;
        loop {
            let began = Instant::now();
            tokio::select! {
                () = process.ended() => {}
                () = self.ordered(Order::Stop) => break process.stop().await,
            }
            if began.elapsed() >= STEADY_AFTER {
                pause = Duration::ZERO;
            }
            let outlook = self.go_down(&mut pause);
            process.connection.close();
            let status = process.status().await;
            drop(process);
            (self.warn)(&format!("warning: `{}` has ended ({status}); {outlook}", self.launch.program.display()));
            process = tokio::select! {
                biased;
                () = self.ordered(Order::NoRestart) => break,
                next = self.restart(&mut pause) => next,
            };
            self.phase.send_replace(Phase::Up(Arc::clone(&process.connection)));
        }
        self.phase.send_replace(Phase::Stopped);
    }

    /// Tries each time that a request asks for it, until a process has shaken hands.
    async fn restart(&self, pause: &mut Duration) -> Process {
        loop {
            self.wait_for(|phase| matches!(phase, Phase::Starting)).await;
            match start(&self.launch, self.warn).await {
                Ok((process, _)) => return process,
                Err(cause) => (self.warn)(&format!("warning: {cause:#}; {}", self.go_down(pause))),
            }
        }
    }

    /// Refuses requests for this pause, doubles the next one, and says what will happen.
    fn go_down(&self, pause: &mut Duration) -> String {
        let now = std::mem::replace(pause, (*pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE));
        self.phase.send_replace(Phase::Down { until: Instant::now() + now });
        if now.is_zero() {
            return "the next request starts it again".to_owned();
        }
        format!("the first request after {now:?} starts it again")
    }

    async fn wait_for(&self, holds: impl FnMut(&Phase) -> bool) -> Phase {
        self.phase.subscribe().wait_for(holds).await.expect("we hold the sender").clone()
    }

    async fn ordered(&self, least: Order) {
        self.order.subscribe().wait_for(|order| *order >= least).await.ok();
    }
}

async fn start(launch: &Launch, warn: Warn) -> Result<(Process, String)> {
    let mut process = Process::spawn(launch, warn)?;
    let hello = process.shake_hands().await?;
    Ok((process, hello))
}
