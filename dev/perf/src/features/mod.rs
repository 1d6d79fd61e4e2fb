//! Times every feature in every host, at its usual size and at a multiple of that.

mod cases;
mod hosts;
mod table;

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use toolweir_bench::envoy::Rig;
use toolweir_bench::envoy::client::CONNECTIONS;
use toolweir_bench::envoy::load::Samples;
use toolweir_bench::envoy::upstream::Upstream;
use toolweir_bench::envoy::variants::Variant;
use toolweir_bench::workload::{Answer, Backend, Message, Reply};

use self::cases::{Case, Native};
use self::hosts::{Host, Hosts};
use self::table::{Costs, Table};

/// A wave has as many requests as take about this long, and at least one.
const WAVE_TIME: Duration = Duration::from_millis(5);
/// After this long, a case gets no more than [`FEWEST_ROUNDS`].
const CASE_TIME: Duration = Duration::from_millis(600);
const FEWEST_ROUNDS: usize = 3;
/// A request that takes longer gains nothing from one before it.
const WARMED_BELOW: Duration = Duration::from_millis(15);

pub struct Features<'a> {
    /// Keeps the features whose names contain it.
    pub only: &'a str,
    /// The larger size is this many times the usual one. With 1 there is none.
    pub scale: usize,
}

impl Features<'_> {
    pub async fn run(&self, rig: &Rig<'_>, out: &mut dyn Write) -> Result<()> {
        let chosen: Vec<_> = cases::all().into_iter().filter(|feature| feature.name.contains(self.only)).collect();
        ensure!(!chosen.is_empty(), "no feature has `{}` in its name", self.only);
        let scales = if self.scale == 1 { vec![1] } else { vec![1, self.scale] };
        let cases: Vec<Vec<_>> = chosen
            .iter()
            .map(|feature| scales.iter().map(|scale| feature.at(feature.usual.0 * scale)).collect())
            .collect();
        let hosts = Hosts::start(rig, cases.iter().flatten().map(|case| &case.gateway)).await?;

        let mut timer = Timer { hosts, upstream: &rig.upstream, rounds: rig.options.rounds.get(), serial: 0 };
        let mut table = Table::begin(self.scale, out)?;
        for (feature, cases) in chosen.iter().zip(&cases) {
            let mut costs = Vec::new();
            for case in cases {
                costs.push(timer.measure(case).await.with_context(|| feature.name.clone())?);
            }
            table.row(feature, &costs, out)?;
        }
        Ok(table.end(out)?)
    }
}

struct Timer<'a> {
    hosts: Hosts<'a>,
    upstream: &'a Upstream,
    rounds: usize,
    serial: usize,
}

/// A case in one host.
struct Lane {
    host: Host,
    backend: Backend,
    call: Message,
    /// Whether it is toolweir that answers.
    is_own: bool,
    samples: Samples,
}

/// What a lane's first calls showed.
struct Trial {
    answer: Answer,
    spent: Duration,
    forwarded: bool,
}

impl Timer<'_> {
    async fn measure(&mut self, case: &Case) -> Result<Costs> {
        let listener = self.hosts.switch_to(&case.gateway)?;
        let (own, trial) = self.own_lane(Host::Envoy(listener), case).await?;
        let (embedded, Trial { spent, .. }) = self.own_lane(Host::Embedded, case).await?;
        // Where the gateway forwards nothing, it is compared with relaying the list that it fetches, or else its answer.
        let fetches = matches!(&case.backend, Backend::Mcp(server) if server.changes);
        let (backend, call) = match trial.forwarded {
            _ if fetches => (case.backend.clone(), Message::list()),
            true => (case.backend.clone(), own.call.clone()),
            false => (Backend::Rest(Reply::json(trial.answer.body)), own.call.clone()),
        };
        let reference = |variant| {
            let (host, backend, call) = (Host::Envoy(variant), backend.clone(), call.clone());
            Lane { host, backend, call, is_own: false, samples: Samples::default() }
        };
        let mut lanes = vec![reference(Variant::NoFilter), reference(Variant::EmptyWasm)];
        let native = case.native.map(|native| match native {
            Native::Check => reference(Variant::NativeCheck),
            Native::CheckAndBridge => reference(Variant::NativeCheckAndBridge),
        });
        lanes.extend([own, embedded, self.own_lane(Host::Harness, case).await?.0]);
        // Envoy's own filters have limits that some cases exceed.
        if let Some(native) = native
            && self.try_out(&native, case).await.is_ok()
        {
            lanes.push(native);
        }

        // Requests that come at once would share one fetch.
        let width = (WAVE_TIME.div_duration_f64(spent) as usize).clamp(1, if fetches { 1 } else { CONNECTIONS });
        let began = Instant::now();
        for round in (0..self.rounds).take_while(|&round| round < FEWEST_ROUNDS || began.elapsed() < CASE_TIME) {
            for turn in 0..lanes.len() {
                let at = (turn + round) % lanes.len();
                self.sample(&mut lanes[at], case, width, spent < WARMED_BELOW).await?;
            }
        }
        let (total, added) =
            (|lane: &Lane| lane.samples.total(), |lane: &Lane| lane.samples.added_to(&lanes[0].samples));
        Ok(Costs {
            no_filter: total(&lanes[0]),
            empty_filter: added(&lanes[1]),
            toolweir: added(&lanes[2]),
            embedded: total(&lanes[3]),
            harness: total(&lanes[4]),
            native: lanes.get(5).map(added),
        })
    }

    async fn own_lane(&mut self, host: Host, case: &Case) -> Result<(Lane, Trial)> {
        self.upstream.state().backend = case.backend.clone();
        let call = self.new_call(host, case).await?;
        let lane = Lane { host, backend: case.backend.clone(), call, is_own: true, samples: Samples::default() };
        // The first call may fetch what later ones find cached.
        self.wave(&lane, case, 1).await?;
        let trial = self.try_out(&lane, case).await?;
        Ok((lane, trial))
    }

    async fn try_out(&mut self, lane: &Lane, case: &Case) -> Result<Trial> {
        self.upstream.state().backend = lane.backend.clone();
        self.upstream.state().last = Default::default();
        let (mut answers, spent) = self.wave(lane, case, 1).await?;
        let (answer, (line, body)) = (answers.remove(0), self.upstream.state().last.clone());
        let sent = line + &String::from_utf8_lossy(&body);
        ensure!(sent.contains(&case.sends), "{:?} did not send `{}`: {sent:.300}", lane.host, case.sends);
        verify(lane.host, case, &answer)?;
        Ok(Trial { answer, spent, forwarded: !sent.is_empty() })
    }

    async fn sample(&mut self, lane: &mut Lane, case: &Case, width: usize, warms: bool) -> Result<()> {
        self.upstream.state().backend = lane.backend.clone();
        if warms {
            // Brings this lane's code and data back into the CPU's caches.
            self.wave(lane, case, width).await?;
        }
        let (answers, spent) = self.wave(lane, case, width).await?;
        lane.samples.add(spent, width);
        answers.last().filter(|_| lane.is_own).map_or(Ok(()), |answer| verify(lane.host, case, answer))
    }

    async fn wave(&mut self, lane: &Lane, case: &Case, width: usize) -> Result<(Vec<Answer>, Duration)> {
        let mut fresh = Vec::new();
        while lane.is_own && case.calls.single_use && fresh.len() < width {
            fresh.push(self.new_call(lane.host, case).await?);
        }
        let calls: Vec<_> = (0..width).map(|at| fresh.get(at).unwrap_or(&lane.call)).collect();
        self.hosts.wave(lane.host, &calls).await.with_context(|| format!("{:?} failed", lane.host))
    }

    async fn new_call(&mut self, host: Host, case: &Case) -> Result<Message> {
        let opened = match &case.calls.opener {
            Some(opener) => self.hosts.wave(host, &[opener]).await?.0.remove(0),
            None => Answer::default(),
        };
        self.serial += 1;
        Ok((case.calls.call)(&opened, self.serial))
    }
}

fn verify(host: Host, case: &Case, answer: &Answer) -> Result<()> {
    let text = String::from_utf8_lossy(&answer.body);
    for (pieces, wanted, fault) in [(&case.holds, true, "lacks"), (&case.lacks, false, "holds")] {
        for piece in pieces {
            ensure!(text.contains(piece) == wanted, "the answer of {host:?} {fault} `{piece:.60}`: {text:.400}");
        }
    }
    Ok(())
}
