//! Many clients at once, each doing one job of a mix after another.

use std::thread;
use std::time::Duration;

use toolweir_testkit::net::Connection;
use toolweir_testkit::{Client, LEGACY, MODERN, eventually};

use crate::mix::{self, Job, JobInput};
use crate::proxy::Proxy;
use crate::rig::Rig;
use crate::user::User;

const CLIENTS: usize = 16;
const MAX_VIOLATIONS: usize = 20;
const READINGS: usize = 10;
/// Over the second half of the calls. The ledger's entries, which last a day, take a few of these.
const MAX_GROWTH_MIB: usize = 24;

/// Replicas of one gateway, the tools that write on it, and what is done there.
pub struct Target<'a> {
    pub replicas: [&'a Proxy<'a>; 2],
    pub tools: &'static [&'static str],
    pub jobs: Vec<Job>,
}

impl<'a> Target<'a> {
    pub fn hub(replicas: [&'a Proxy<'a>; 2]) -> Self {
        let jobs = [&mix::COMMON[..], &mix::REST, &mix::SEALED, &mix::GUARDED, &[mix::BROKEN, mix::NEWCOMER]].concat();
        Self { replicas, tools: &["writeNote", "new_echo", "old_echo"], jobs }
    }

    pub fn server(replicas: [&'a Proxy<'a>; 2]) -> Self {
        let jobs = [&mix::COMMON[..], &[mix::BROKEN, mix::SESSION, mix::NEWCOMER, mix::ANONYMOUS]].concat();
        Self { replicas, tools: &["echo"], jobs }
    }

    fn service(proxy: &'a Proxy<'a>) -> Self {
        let jobs = [&mix::COMMON[..], &mix::REST, &[mix::BROKEN, ("a key", 1, mix::keyed_call)]].concat();
        Self { replicas: [proxy; 2], tools: &["writeNote"], jobs }
    }
}

/// Keeps the targets busy until `meanwhile` returns.
pub fn during(rig: &Rig, targets: &[Target], meanwhile: impl FnOnce()) {
    thread::scope(|scope| {
        let conductor = std::sync::Arc::new(());
        for number in 0..CLIENTS {
            let conductor = std::sync::Arc::downgrade(&conductor);
            let goes_on = move || conductor.strong_count() > 0 && rig.tally.violations() < MAX_VIOLATIONS;
            scope.spawn(move || rig.check("a client", || client(rig, targets, number, goes_on)));
        }
        meanwhile();
    });
}

/// Waits until the load has made `calls` more.
pub fn let_run(rig: &Rig, calls: usize) {
    let goal = rig.tally.calls.get() + calls;
    while rig.tally.calls.get() < goal {
        let before = rig.tally.calls.get();
        thread::sleep(Duration::from_millis(20));
        assert!(rig.tally.violations() < MAX_VIOLATIONS, "too many violations to go on");
        eventually("the load goes on", || rig.tally.calls.get() > before);
    }
}

fn client(rig: &Rig, targets: &[Target], number: usize, goes_on: impl Fn() -> bool) {
    let version = [MODERN, MODERN, LEGACY][number % 3];
    let visitors = targets.iter().map(|target| {
        let [own, other] = [number / 2, number / 2 + 1].map(|turn| {
            let endpoint = target.replicas[turn % 2].endpoint();
            Connection::to(if number.is_multiple_of(2) { endpoint } else { endpoint.over_http2() })
        });
        let regular = User::new(rig, &own, version, Some(format!("user{number}"))).with(Client::connect);
        let jobs: Vec<_> = target.jobs.iter().flat_map(|job| std::iter::repeat_n(job, job.1)).collect();
        (target, regular, other, jobs)
    });
    let visitors: Vec<_> = visitors.collect();
    // Steps of a prime visit every job, in an order that differs from client to client.
    for turn in (number * 101..).step_by(7919).take_while(|_| goes_on()) {
        for (target, regular, other, jobs) in &visitors {
            let (name, _, job) = jobs[turn % jobs.len()];
            let (nonce, tool) = (rig.nonce(), target.tools[turn / jobs.len() % target.tools.len()]);
            let what = format_args!("{name}, {nonce}: {tool} on {} by client {number}", target.replicas[0].name);
            rig.check(what, || job(JobInput { user: regular.clone(), nonce, tool, other }));
        }
    }
}

pub fn steady(rig: &Rig) {
    let hub = Proxy::start(rig, "hub", mix::hub(rig));
    let [rest, modern, legacy] =
        ["rest", "modern", "legacy"].map(|kind| Proxy::start(rig, kind, mix::single(rig, kind)));
    let proxies = [&hub, &rest, &modern, &legacy];
    let targets =
        [Target::hub([&hub; 2]), Target::service(&rest), Target::server([&modern; 2]), Target::server([&legacy; 2])];
    let mut readings = Vec::new();
    during(rig, &targets, || {
        println!("  resident MiB of {:?}", proxies.map(|proxy| proxy.name));
        for _ in 0..READINGS {
            let_run(rig, rig.size.calls / READINGS);
            readings.push(proxies.map(Proxy::resident_mib));
            println!("  {:?} after {} calls", readings[readings.len() - 1], rig.tally.calls.get());
        }
    });
    for (at, proxy) in proxies.iter().enumerate() {
        let (half, end) = (readings[READINGS / 2 - 1][at], readings[READINGS - 1][at]);
        rig.check("flat memory", || assert!(end <= half + MAX_GROWTH_MIB, "{} grew", proxy.name));
        proxy.assert_comes_to_rest();
    }
    eventually("each session of one request is closed", || rig.backends.anonymous_sessions() == 0);
}
