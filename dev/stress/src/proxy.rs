//! An Envoy on the files that `toolweir build` writes, and what can be seen of it from outside.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Endpoint, Process, envoy_with_workers, free_address, tokens};
use toolweir_testkit::{KEY, Request, Transport, eventually};

use crate::notes;
use crate::rig::Rig;

pub struct Proxy<'a> {
    pub name: &'static str,
    rig: &'a Rig,
    process: Process,
    files: Files,
}

struct Files {
    folder: TempDir,
    listen: SocketAddr,
    admin: SocketAddr,
}

impl Files {
    fn build(&self, rig: &Rig, mut config: Value) {
        (config["listen"], config["admin"]) = (json!(self.listen), json!(self.admin));
        config["name"] = "toolweir".into();
        let files = [
            ("toolweir.yaml", config.to_string()),
            ("notes.json", notes::document().to_string()),
            ("keys.json", tokens::key_set().to_string()),
            ("ca.pem", rig.backends.authority.pem()),
        ];
        files.iter().for_each(|(name, text)| fs::write(self.folder.path().join(name), text).unwrap());
        let arguments = ["build", "toolweir.yaml", "--out", "out", "--reloadable", "--ca-bundle", "../ca.pem"];
        let built = Command::new(&rig.toolweir).args(arguments).current_dir(&self.folder).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }
}

impl<'a> Proxy<'a> {
    pub fn start(rig: &'a Rig, name: &'static str, config: Value) -> Self {
        Self::with(rig, name, config, KEY, rig.size.workers)
    }

    pub fn with(rig: &'a Rig, name: &'static str, config: Value, keys: &str, workers: usize) -> Self {
        let files = Files { folder: TempDir::new().unwrap(), listen: free_address(), admin: free_address() };
        files.build(rig, config);
        let mut envoy = envoy_with_workers(&files.folder.path().join("out/envoy.yaml"), rig.size.envoy, workers);
        envoy.args(["--drain-strategy", "immediate"]).envs([
            ("TOOLWEIR_KEY", keys),
            ("ID", "id"),
            ("SECRET", "secret"),
        ]);
        let mut process = Process::spawn_without_stdout(&mut envoy);
        process.wait_for_port(files.listen);
        let proxy = Self { name, rig, process, files };
        assert_eq!(proxy.endpoint().send(Request::new("GET").with_target("/")).status, 404);
        proxy
    }

    pub fn rebuild(&self, config: Value) {
        self.files.build(self.rig, config);
    }

    pub fn address(&self) -> SocketAddr {
        self.files.listen
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint_at("mcp")
    }

    pub fn endpoint_at(&self, path: &str) -> Endpoint {
        Endpoint::new(&format!("http://{}/{path}", self.address()))
    }

    pub fn resident_mib(&self) -> usize {
        self.memory("VmRSS:")
    }

    /// Runs `work`, and returns by how much resident memory rose at most meanwhile.
    pub fn rise_in_mib(&self, work: impl FnOnce()) -> usize {
        // Resets the kernel's high-water mark.
        fs::write(format!("/proc/{}/clear_refs", self.process.id()), "5").unwrap();
        let before = self.resident_mib();
        work();
        self.memory("VmHWM:").saturating_sub(before)
    }

    /// The sum of Envoy's statistics whose names match.
    pub fn statistic(&self, pattern: &str) -> usize {
        let request = Request::new("GET").with_target(&format!("/stats?filter={pattern}"));
        let page = Endpoint::new(&format!("http://{}", self.files.admin)).send(request).body_text();
        assert!(page.contains(": "), "no statistic matches {pattern}");
        page.lines().filter_map(|line| line.rsplit_once(": ")?.1.parse::<usize>().ok()).sum()
    }

    /// No request or callout is left, and no worker's timer ticks on.
    pub fn assert_comes_to_rest(&self) {
        let active = || self.statistic("toolweir.*stream_rq_active");
        eventually(&format!("{} has no request under way", self.name), || active() == 0);
        eventually(&format!("the workers of {} are asleep", self.name), || {
            let before = self.wake_ups();
            thread::sleep(Duration::from_millis(400));
            // Envoy's watchdog wakes a worker 10 times a second, and the filter's timer 50 times.
            self.wake_ups().iter().zip(before).all(|(after, before)| after - before < 12)
        });
    }

    fn wake_ups(&self) -> Vec<usize> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let statuses = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let workers = statuses.filter(|status| status.starts_with("Name:\twrk:"));
        let counts: Vec<_> = workers.map(|status| number_after("voluntary_ctxt_switches:", &status)).collect();
        assert!(!counts.is_empty());
        counts
    }

    fn memory(&self, field: &str) -> usize {
        number_after(field, &fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap()) >> 10
    }
}

impl Drop for Proxy<'_> {
    fn drop(&mut self) {
        let log = self.process.stderr();
        for (at, _) in log.match_indices("Function: ").chain(log.match_indices("Caught Seg")) {
            if self.rig.tally.traps.add() < 3 {
                eprintln!("{} trapped: {:.1500}", self.name, &log[at..]);
            }
        }
    }
}

fn number_after(field: &str, status: &str) -> usize {
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    value.expect("Envoy is running")
}
