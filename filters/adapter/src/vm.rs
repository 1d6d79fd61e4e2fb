//! The contexts of one module instance. Filters with the same `vm_id` share it, each under its own root.

use std::cell::{RefCell, RefMut};

use rustc_hash::{FxBuildHasher, FxHashMap};
use toolweir_pipeline::{Filter, Host, LogLevel, Service, Verdict};

use crate::abi::{buffer, map};
use crate::config::{self, Config};
use crate::higress::{self, Rule};
use crate::host::{CONTEXT, Proxy, read_buffer, read_map};

const CONTINUE: u32 = 0;
const PAUSE: u32 = 1;

pub struct Vm<S>(RefCell<Contexts<S>>);

struct Contexts<S> {
    roots: Vec<Root<S>>,
    /// A VM nearly always has one root, whose streams are then not listed.
    usual_root: Option<u32>,
    streams: FxHashMap<u32, Binding>,
}

/// Which filter a stream belongs to.
#[derive(Clone, Copy)]
struct Binding {
    root: u32,
    /// A position in the root's instances. None if no rule of Higress's matches the stream.
    instance: Option<usize>,
}

impl Binding {
    fn first_of(root: u32) -> Self {
        Self { root, instance: Some(0) }
    }
}

impl<S> Contexts<S> {
    #[inline]
    fn binding(&self, stream: u32) -> Option<Binding> {
        self.streams.get(&stream).copied().or(self.usual_root.map(Binding::first_of))
    }
}

struct Root<S> {
    id: u32,
    /// One or, on Higress, one for each rule.
    instances: Vec<Instance<S>>,
}

struct Instance<S> {
    filter: Filter<S>,
    rule: Option<Rule>,
    /// What Higress is asked to buffer, in decimal.
    buffer_bytes: String,
}

impl<S: Service> Vm<S> {
    #[allow(clippy::new_without_default, reason = "only a constant can start a thread-local for free")]
    pub const fn new() -> Self {
        Self(RefCell::new(Contexts {
            roots: Vec::new(),
            usual_root: None,
            streams: FxHashMap::with_hasher(FxBuildHasher),
        }))
    }

    pub fn create(&self, id: u32, root: u32) {
        let Contexts { usual_root, streams, .. } = &mut *self.0.borrow_mut();
        if root != 0 && *usual_root.get_or_insert(root) != root {
            streams.insert(id, Binding::first_of(root));
        }
    }

    pub fn configure(&self, id: u32, size: usize) -> u32 {
        CONTEXT.set(id);
        let configs = config::load(&read_buffer(buffer::PLUGIN_CONFIG, 0..size));
        match configs.and_then(|configs| configs.into_iter().map(Instance::start).collect()) {
            Ok(instances) => {
                let roots = &mut self.0.borrow_mut().roots;
                roots.retain(|old| old.id != id);
                roots.push(Root { id, instances });
                1
            }
            Err(cause) => {
                Proxy.log(LogLevel::Error, &format!("toolweir cannot start: {cause}"));
                0
            }
        }
    }

    pub fn delete(&self, id: u32) {
        self.stream(id, |filter| {
            filter.on_stream_end(id);
            Verdict::Continue
        });
        let Contexts { roots, usual_root, streams } = &mut *self.0.borrow_mut();
        if !streams.is_empty() {
            streams.remove(&id);
        }
        // A root outlives its streams, so none is left that relies on it being the usual one.
        if let Some(at) = roots.iter().position(|root| root.id == id) {
            roots.remove(at);
            usual_root.take_if(|usual| *usual == id);
        }
    }

    pub fn tick(&self, root: u32) {
        let instances = &mut *self.instances(root);
        for instance in &mut *instances {
            instance.filter.on_tick();
        }
        // They share the root's timer, which an idle one has just stopped.
        if let [_, _, ..] = instances
            && let Some(period) = instances.iter().filter_map(|instance| instance.filter.tick_ms()).min()
        {
            Proxy.set_tick(period);
        }
    }

    pub fn callout(&self, root: u32, token: u32, headers: usize, size: usize) {
        let read = || match headers {
            0 => Default::default(),
            _ => (read_map(map::CALLOUT_HEADERS), read_buffer(buffer::CALLOUT_BODY, 0..size)),
        };
        // A filter ignores a token that is not its own.
        for instance in &mut *self.instances(root) {
            instance.filter.on_callout(token, read);
        }
    }

    #[inline]
    pub fn request_headers(&self, id: u32, ended: bool) -> u32 {
        CONTEXT.set(id);
        let contexts = &mut *self.0.borrow_mut();
        let Some(mut binding) = contexts.binding(id) else { return PAUSE };
        let Some(root) = contexts.roots.iter_mut().find(|root| root.id == binding.root) else { return PAUSE };
        binding.instance = root.instances.iter().position(|it| it.rule.as_ref().is_none_or(|rule| rule.matches(id)));
        if binding.instance != Some(0) {
            contexts.streams.insert(id, binding);
        }
        let Some(instance) = binding.instance.and_then(|at| root.instances.get_mut(at)) else { return CONTINUE };
        if instance.rule.is_some() {
            higress::raise_buffers(id, &instance.buffer_bytes);
        }
        status(instance.filter.on_request_headers(id, ended))
    }

    /// Runs a stream's later callbacks. A stream whose filter is gone is held, and so never reaches a backend.
    #[inline]
    pub fn stream(&self, id: u32, callback: impl FnOnce(&mut Filter<S>) -> Verdict) -> u32 {
        CONTEXT.set(id);
        let contexts = &mut *self.0.borrow_mut();
        let Some(Binding { root, instance }) = contexts.binding(id) else { return PAUSE };
        let Some(at) = instance else { return CONTINUE };
        let instance =
            contexts.roots.iter_mut().find(|known| known.id == root).and_then(|root| root.instances.get_mut(at));
        instance.map_or(PAUSE, |instance| status(callback(&mut instance.filter)))
    }

    /// A root's instances, for one of its own callbacks.
    fn instances(&self, root: u32) -> RefMut<'_, [Instance<S>]> {
        CONTEXT.set(root);
        RefMut::map(self.0.borrow_mut(), |contexts| {
            contexts.roots.iter_mut().find(|known| known.id == root).map_or(&mut [][..], |root| &mut root.instances)
        })
    }
}

/// On Higress too, a pause holds the headers and lets the body come.
fn status(verdict: Verdict) -> u32 {
    match verdict {
        Verdict::Continue => CONTINUE,
        Verdict::Hold => PAUSE,
    }
}

impl<S: Service> Instance<S> {
    fn start(Config { settings, catalogue, rule }: Config) -> Result<Self, String> {
        let buffer_bytes = settings.limits.buffer_bytes().to_string();
        let filter = Filter::start(Box::new(Proxy), settings, catalogue).map_err(|error| error.to_string())?;
        Ok(Self { filter, rule, buffer_bytes })
    }
}
