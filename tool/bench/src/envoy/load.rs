//! Sends waves of requests, and reads Envoy's CPU clock around them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::client::{CONNECTIONS, Client};
use super::instance::Envoy;
use super::upstream::Upstream;
use super::variants::Variant;
use crate::workload::{Answer, Message};

/// One variant and the request that it gets.
pub type Job<'a> = (Variant, &'a Message);

/// What one job cost.
#[derive(Default)]
pub struct Samples {
    /// Microseconds of CPU per request, for each round.
    rounds: Vec<f64>,
    requests: usize,
    exchanges: usize,
}

impl Samples {
    pub fn add(&mut self, spent: Duration, requests: usize) {
        self.rounds.push(spent.as_secs_f64() * 1e6 / requests as f64);
        self.requests += requests;
    }

    pub fn total(&self) -> f64 {
        median(self.rounds.clone())
    }

    /// Subtracts within each round, so that drift between rounds cancels.
    pub fn added_to(&self, baseline: &Self) -> f64 {
        median(self.rounds.iter().zip(&baseline.rounds).map(|(own, base)| own - base).collect())
    }

    pub fn upstream_exchanges_per_request(&self) -> f64 {
        self.exchanges as f64 / self.requests as f64
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub struct Bench {
    pub upstream: Upstream,
    envoy: Envoy,
    clients: BTreeMap<Variant, Client>,
    rounds: usize,
}

impl Bench {
    pub async fn connect(mut envoy: Envoy, upstream: Upstream, rounds: NonZeroUsize) -> Result<Self> {
        Ok(Self { upstream, clients: envoy.clients().await?, envoy, rounds: rounds.get() })
    }

    /// One request, untimed.
    pub async fn send(&mut self, job: Job<'_>) -> Result<Answer> {
        Ok(self.wave(job, 1).await?.remove(0))
    }

    /// Runs the jobs in turn, round after round. Each must first give a successful reply that holds `expected`.
    pub async fn measure<const N: usize>(&mut self, jobs: [Job<'_>; N], expected: &str) -> Result<[Samples; N]> {
        let mut largest = 0;
        for job in jobs {
            let reply = self.send(job).await?.body;
            let text = String::from_utf8_lossy(&reply);
            ensure!(text.contains(expected) && !text.contains(r#""isError":true"#), "{:?} answered {text:.300}", job.0);
            largest = largest.max(reply.len()).max(job.1.body.len());
        }
        let waves = if largest > 32 << 10 { 2 } else { 12 };

        let mut samples: [Samples; N] = std::array::from_fn(|_| Samples::default());
        for round in 0..self.rounds {
            for turn in (0..N).map(|turn| (turn + round) % N) {
                self.sample(jobs[turn], waves, &mut samples[turn]).await?;
            }
        }
        Ok(samples)
    }

    async fn sample(&mut self, job: Job<'_>, waves: usize, samples: &mut Samples) -> Result<()> {
        // Brings this variant's code and data back into the CPU's caches.
        self.wave(job, CONNECTIONS).await?;
        let (start, exchanges) = (self.envoy.process.cpu_time()?, self.upstream.state().exchanges);
        for _ in 0..waves {
            self.wave(job, CONNECTIONS).await?;
        }
        samples.add(self.envoy.process.cpu_time()? - start, waves * CONNECTIONS);
        samples.exchanges += self.upstream.state().exchanges - exchanges;
        Ok(())
    }

    /// Sends the request on `width` connections at once.
    async fn wave(&mut self, (variant, message): Job<'_>, width: usize) -> Result<Vec<Answer>> {
        let client = self.clients.get_mut(&variant).context("no such listener")?;
        client.wave(&vec![message; width]).await.with_context(|| format!("{variant:?} failed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_and_one_disturbed_round_do_not_change_the_added_cost() {
        let samples = |rounds: [f64; 5]| Samples { rounds: rounds.into(), ..Samples::default() };
        let baseline = samples([40.0, 70.0, 41.0, 55.0, 40.0]);
        assert_eq!(samples([46.0, 76.0, 300.0, 61.0, 46.0]).added_to(&baseline), 6.0);
    }
}
