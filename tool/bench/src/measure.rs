//! Runs the workloads.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result};
use toolweir_host_test::proxy::{Callback, Proxy};
use toolweir_host_test::{Config, Module};

use crate::{Latency, Row, Run, Stage, Workload, exchange};

const STAGES: [&str; 3] = ["request", "callouts", "reply"];
const PERCENTILES: [f64; 14] = [1., 10., 25., 50., 65., 75., 85., 90., 95., 98., 99., 99.5, 99.8, 99.9];
/// Workloads take turns, so that a machine that slows down slows them alike.
const ROUNDS: usize = 20;

pub struct Plan {
    pub requests: NonZeroUsize,
    /// Another module to time on the request and reply of each workload that is `comparable`, and its name.
    pub against: Option<(String, Module)>,
}

/// Times every workload. `progress` is told how much is done, and of how much.
pub fn measure(workloads: Vec<Workload>, plan: &Plan, mut progress: impl FnMut(usize, usize)) -> Result<Run> {
    let (requests, warm_up) = (plan.requests.get(), plan.requests.get().div_ceil(10));
    let mut subjects = Vec::new();
    for workload in workloads {
        let rival = plan.against.as_ref().filter(|_| workload.comparable).map(|(name, module)| Workload {
            name: format!("{name} on {}", workload.name),
            config: Config::from(module).buffer_limit(usize::MAX),
            ..workload.clone()
        });
        subjects.push((Subject::new(workload, warm_up)?, rival.map(|rival| Subject::new(rival, warm_up)).transpose()?));
    }
    let count = subjects.len();
    for round in 0..ROUNDS {
        for (index, (subject, rival)) in subjects.iter_mut().enumerate() {
            let until = requests * (round + 1) / ROUNDS;
            [subject].into_iter().chain(rival).try_for_each(|subject| subject.run_until(until))?;
            progress(round * count + index + 1, ROUNDS * count);
        }
    }
    let row =
        |(subject, rival): (Subject, Option<Subject>)| Row { against: rival.map(|it| it.row().total), ..subject.row() };
    let build = if cfg!(debug_assertions) { ", in a debug build that is many times slower than a release" } else { "" };
    Ok(Run {
        host: format!("toolweir-host-test on wasmtime, {}{build}", std::env::consts::ARCH),
        requests,
        warm_up,
        timer_ns: timer_cost(),
        against: plan.against.as_ref().map(|(name, _)| name.clone()),
        rows: subjects.into_iter().map(row).collect(),
    })
}

fn timer_cost() -> u64 {
    let mut readings: Vec<_> = (0..1001).map(|_| Instant::now().elapsed().as_nanos() as u64).collect();
    *readings.select_nth_unstable(500).1
}

/// The nanoseconds and hostcalls of one request, by stage.
type Sample = [(u64, u32); STAGES.len()];

struct Subject {
    workload: Workload,
    proxy: Proxy,
    samples: Vec<Sample>,
    warm_memory: usize,
    status: u16,
    forwarded: bool,
}

impl Subject {
    fn new(workload: Workload, warm_up: usize) -> Result<Self> {
        let mut proxy = Proxy::new(workload.config.clone()).with_context(|| workload.name.clone())?;
        proxy.timings().for_each(drop);
        let mut subject = Self { workload, proxy, samples: Vec::new(), warm_memory: 0, status: 0, forwarded: false };
        subject.run_until(warm_up)?;
        subject.samples.clear();
        subject.warm_memory = subject.proxy.memory();
        Ok(subject)
    }

    fn run_until(&mut self, count: usize) -> Result<()> {
        while self.samples.len() < count {
            self.exchange().with_context(|| self.workload.name.clone())?;
            let mut sample = Sample::default();
            for timing in self.proxy.timings() {
                let (nanoseconds, hostcalls) = &mut sample[stage_of(timing.callback)];
                *nanoseconds += timing.elapsed.as_nanos() as u64;
                *hostcalls += timing.hostcalls;
            }
            self.samples.push(sample);
        }
        Ok(())
    }

    fn exchange(&mut self) -> Result<()> {
        let Self { proxy, workload, forwarded, .. } = self;
        *forwarded = false;
        let response = exchange(proxy, workload.request.clone(), |request, is_callout| {
            *forwarded |= !is_callout;
            workload.callouts.filter(|_| is_callout).map_or_else(|| workload.reply.clone(), |answer| answer(request))
        })?;
        self.status = response.status();
        Ok(())
    }

    fn row(self) -> Row {
        let totals = || self.samples.iter().map(|sample| sample.iter().fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)));
        let stage = |(index, name): (usize, &str)| Stage {
            name: name.to_owned(),
            latency: Spread::of(self.samples.iter().map(|sample| sample[index])).latency(),
        };
        let total = Spread::of(totals());
        Row {
            request_bytes: self.workload.request.body().len(),
            status: self.status,
            forwarded: self.forwarded,
            total: total.latency(),
            stages: STAGES.into_iter().enumerate().map(stage).filter(|stage| stage.latency.p999_us > 0.0).collect(),
            memory_bytes: self.proxy.memory(),
            memory_growth_bytes: self.proxy.memory().saturating_sub(self.warm_memory),
            distribution: PERCENTILES.map(|percentile| (percentile, total.at(percentile))).into(),
            name: self.workload.name,
            points: self.workload.points,
            against: None,
            before: None,
        }
    }
}

fn stage_of(callback: Callback) -> usize {
    use Callback::*;
    match callback {
        VmStart | Configure | ContextCreate | RequestHeaders | RequestBody | RequestTrailers => 0,
        CalloutResponse | Tick | QueueReady => 1,
        ResponseHeaders | ResponseBody | ResponseTrailers | Log | Done | Delete => 2,
    }
}

struct Spread {
    sorted_nanoseconds: Vec<u64>,
    hostcalls: u64,
}

impl Spread {
    fn of(samples: impl Iterator<Item = (u64, u32)>) -> Self {
        let (mut sorted_nanoseconds, hostcalls): (Vec<_>, Vec<_>) = samples.unzip();
        sorted_nanoseconds.sort_unstable();
        Self { sorted_nanoseconds, hostcalls: hostcalls.into_iter().map(u64::from).sum() }
    }

    /// A nearest-rank percentile, in microseconds.
    fn at(&self, percentile: f64) -> f64 {
        let rank = (self.sorted_nanoseconds.len() * (percentile * 10.0).round() as usize).div_ceil(1000);
        self.sorted_nanoseconds[rank - 1] as f64 / 1000.0
    }

    fn latency(&self) -> Latency {
        let hostcalls = self.hostcalls as f64 / self.sorted_nanoseconds.len() as f64;
        Latency { p50_us: self.at(50.0), p99_us: self.at(99.0), p999_us: self.at(99.9), hostcalls }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let spread = Spread::of((1..=1000).rev().map(|n| (n * 1000, 3)));
        assert_eq!(spread.latency(), Latency { p50_us: 500.0, p99_us: 990.0, p999_us: 999.0, hostcalls: 3.0 });
        assert_eq!(Spread::of([(1500, 0)].into_iter()).at(1.0), 1.5);
    }
}
