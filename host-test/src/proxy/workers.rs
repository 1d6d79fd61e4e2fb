//! The lives of instances and contexts: starting, calling, trapping, reloading and ending.

use std::mem;
use std::time::Duration;

use super::chain::Place;
use super::hostcalls::{Context, Deferred};
use super::stream::Member;
use super::vm::Vm;
use super::{Callback, Direction, Event, LocalReply, Proxy, StreamId, Summary, Timer};
use crate::{Error, FailurePolicy};

/// Stands for a callback's answer when the chain must stop whatever it said.
const STOP_EVERYTHING: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VmId(u32);

/// A filter's root context in one instance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Root {
    pub(super) vm: VmId,
    context: u32,
    pub filter: usize,
}

/// A filter on one worker.
#[derive(Clone, Copy)]
pub(super) struct Plugin {
    root: Root,
    loaded_at: Duration,
}

impl Proxy {
    pub(super) fn start_workers(&mut self) -> Result<(), Error> {
        for worker in 0..self.world.config.workers {
            self.workers.push(Vec::new());
            for filter in 0..self.world.config.filters.len() {
                let root = self.start_filter(worker, filter)?;
                self.workers[worker].push(Plugin { root, loaded_at: Duration::ZERO });
            }
        }
        Ok(())
    }

    fn start_filter(&mut self, worker: usize, filter: usize) -> Result<Root, Error> {
        let filters = &self.world.config.filters;
        let settings = filters[filter].clone();
        let mut roots = self.workers[worker].iter().map(|plugin| plugin.root);
        let sibling =
            roots.find(|it| self.vms.contains_key(&it.vm) && filters[it.filter].shares_instance_with(&settings));
        let mut root = Root { vm: sibling.map_or_else(|| VmId(self.world.next_id()), |it| it.vm), context: 0, filter };
        let mut vm = match self.vms.remove(&root.vm) {
            Some(vm) => vm,
            None => Vm::start(&settings.module, root, &mut self.world)?,
        };
        root.context = vm.next_context();
        vm.state().contexts.insert(root.context, Context { root, stream: None });
        self.vms.insert(root.vm, vm);

        let earlier_events = self.world.events.len();
        self.try_call(root, root.context, Callback::ContextCreate, &[0])?;
        for (callback, input) in
            [(Callback::VmStart, settings.vm_configuration), (Callback::Configure, settings.configuration)]
        {
            if self.try_call(root, root.context, callback, &[input.len() as u32])? == Some(0) {
                self.vms.remove(&root.vm);
                let logs = self.logs_since(earlier_events);
                return Err(Error::Refused { filter: settings.name, callback: callback.export(), logs });
            }
        }
        Ok(root)
    }

    /// Gives a new stream its filters, reloading those that have failed if their policy says so.
    pub(super) fn join_filters(&mut self, id: StreamId) -> Option<()> {
        let worker = self.stream(id).filter(|stream| stream.members.is_empty())?.worker;
        for filter in 0..self.world.config.filters.len() {
            let Plugin { mut root, loaded_at } = self.workers[worker][filter];
            let policy = self.world.config.filters[filter].failure_policy.filter(|_| !self.vms.contains_key(&root.vm));
            if matches!(policy, Some(FailurePolicy::Reload(backoff)) if self.now() >= loaded_at + backoff) {
                match self.start_filter(worker, filter) {
                    Ok(reloaded) => root = reloaded,
                    Err(error) => self.world.events.push_back(Event::Failed { error, handled: true }),
                }
                self.workers[worker][filter] = Plugin { root, loaded_at: self.now() };
            }
            let open = policy == Some(FailurePolicy::Open);
            self.stream(id)?.members.push(if open { Member::Bypassed } else { Member::Joined { root, context: None } });
        }
        Some(())
    }

    /// Runs an HTTP callback and returns the filter's answer, where zero means continue.
    pub(super) fn call_member(&mut self, place: Place, callback: Callback, args: &[u32]) -> u32 {
        let member = self.stream(place.stream).map(|stream| stream.members[place.filter]);
        let (root, context) = match member {
            Some(Member::Joined { root, context: None }) if place.direction == Direction::Request => {
                (root, self.create_context(place, root))
            }
            Some(Member::Joined { root, context: context @ Some(_) }) => (root, context),
            _ => return 0,
        };
        context.and_then(|context| self.call(root, context, callback, args)).unwrap_or_else(|| {
            if let Some(stream) = self.stream(place.stream) {
                stream.members[place.filter] = Member::Bypassed;
            }
            self.reply_locally(place.stream, LocalReply::new(503, "", "wasm_fail_stream"));
            STOP_EVERYTHING
        })
    }

    fn create_context(&mut self, place: Place, root: Root) -> Option<u32> {
        let vm = self.vms.get_mut(&root.vm)?;
        let context = vm.next_context();
        vm.state().contexts.insert(context, Context { root, stream: Some(place.stream) });
        self.stream(place.stream)?.members[place.filter] = Member::Joined { root, context: Some(context) };
        self.call(root, context, Callback::ContextCreate, &[root.context]).map(|_| context)
    }

    pub(super) fn call_root(&mut self, root: Root, callback: Callback, args: &[u32]) -> Option<u32> {
        let answer = self.call(root, root.context, callback, args);
        if answer.is_none() {
            self.world.timers.cancel(Timer::Tick(root));
        }
        answer
    }

    /// Returns `None` if the instance has failed, now or earlier.
    fn call(&mut self, root: Root, context: u32, callback: Callback, args: &[u32]) -> Option<u32> {
        self.vms.get(&root.vm)?;
        let answer = self.try_call(root, context, callback, args).map_err(|error| {
            let handled = self.world.config.filters[root.filter].failure_policy.is_some();
            self.world.events.push_back(Event::Failed { error, handled });
        });
        answer.ok().map(Option::unwrap_or_default)
    }

    fn try_call(&mut self, root: Root, context: u32, callback: Callback, args: &[u32]) -> Result<Option<u32>, Error> {
        let Some(vm) = self.vms.get_mut(&root.vm) else { return Ok(None) };
        let earlier_events = self.world.events.len();
        let answer = vm.call(&mut self.world, self.timings.as_mut(), callback, context, args);
        let state = vm.state();
        let (deferred, replied) = (mem::take(&mut state.deferred), mem::take(&mut state.replied));
        state.callout_reply = None;

        let answer = answer.map_err(|report| {
            self.vms.remove(&root.vm);
            let report = report + &self.logs_since(earlier_events);
            Error::Trap {
                filter: self.world.config.filters[root.filter].name.clone(),
                callback: callback.export(),
                report,
            }
        })?;
        for (Context { root, stream }, action) in deferred {
            let Some(stream) = stream else { continue };
            match action {
                Deferred::Continue(direction) => drop(self.release(Place { stream, direction, filter: root.filter })),
                Deferred::Reply(reply) => self.reply_locally(stream, reply),
                Deferred::Reset => self.reset(stream, "wasm_close_stream"),
            }
        }
        Ok(if replied { Some(STOP_EVERYTHING) } else { answer })
    }

    fn logs_since(&self, earlier_events: usize) -> String {
        let line = |event: &Event| if let Event::Log(log) = event { Some(format!("\n{log}")) } else { None };
        self.world.events.range(earlier_events..).filter_map(line).collect()
    }

    /// Tells the filters that a stream is over, and forgets it.
    pub(super) fn destroy(&mut self, id: StreamId) -> Option<()> {
        let stream = self.world.streams.get_mut(&id)?;
        let created =
            |member| if let Member::Joined { root, context } = member { Some((root, context?)) } else { None };
        let contexts: Vec<_> = mem::take(&mut stream.members).into_iter().filter_map(created).collect();
        stream.logging = true;
        for &(root, context) in &contexts {
            self.call(root, context, Callback::Log, &[]);
        }
        self.world.streams.get_mut(&id)?.logging = false;
        for (root, context) in contexts {
            self.call(root, context, Callback::Done, &[]);
            self.call(root, context, Callback::Delete, &[]);
            if let Some(vm) = self.vms.get_mut(&root.vm) {
                vm.state().contexts.remove(&context);
            }
        }
        let stream = self.world.streams.remove(&id)?;
        let summary = Summary { details: stream.details.unwrap_or_default(), filter_state: stream.filter_state };
        self.world.events.push_back(Event::Closed(id, summary));
        Some(())
    }
}
