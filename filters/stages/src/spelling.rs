//! Refuses a tool or prompt that a misspelt name in the config was probably meant to restrict.
//!
//! With `deny: call, tools: dorp_all`, a call of `drop_all` is refused unless the server does list a `dorp_all`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use toolweir_backends::{Backend, Listed, Presence};
use toolweir_mcp::{method, shown};
use toolweir_policy::{ExactNames, Kind, Restricted, needs};
use toolweir_runtime::{Ending, Failure, HttpContext, LogLevel, Request, StartError};
use toolweir_seal::Digest;

use crate::stage::{Handled, Next, Setup, Stage};
use crate::unknown::unknown;

const MAX_REMEMBERED: usize = 65_536;

pub struct Spelling {
    names: ExactNames,
    /// The names that a server has listed for any caller. It may hide them from others, but they are spelt right.
    listed: RefCell<FxHashSet<Digest>>,
    /// The pairs of a misspelt name and a real one that the log has.
    logged: RefCell<FxHashSet<Digest>>,
}

/// A call whose name is near restricted ones that no list has shown yet.
struct NearMiss<'a> {
    kind: Kind,
    called: Cow<'a, str>,
    near: Vec<Rc<Restricted>>,
}

impl<B: Backend> Stage<B> for Spelling {
    /// There is nothing to do if every name that restricts is a REST tool's.
    fn start(Setup { worker, sections, backend }: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        let endpoints = &sections.endpoints;
        let mut names = sections.names.clone();
        for name in &worker.settings.disabled.tools {
            names.add_restricted(Kind::Tool, name, "disabled", None);
        }
        for (position, endpoint) in endpoints.iter().enumerate() {
            for name in &endpoint.exclude {
                names.add_restricted(Kind::Tool, name, "exclude", Some(position));
            }
        }
        let searches = endpoints.iter().filter_map(|endpoint| endpoint.search.as_ref()).chain(&worker.settings.search);
        let searched = searches.flat_map(|one| one.pinned.iter().chain(one.keywords.iter().map(|(name, _)| name)));
        for name in endpoints.iter().flat_map(|endpoint| endpoint.tools.iter().flatten()).chain(searched) {
            names.add(Kind::Tool, name);
        }
        names.confirm_tools(&|name| backend.rest_tool(name).is_some());
        Ok(names.has_restricted().then(|| Self { names, listed: RefCell::default(), logged: RefCell::default() }))
    }

    fn concerns(&self, request: &Request<'_>, _: &B) -> bool {
        self.near_miss(request).is_some()
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        if let Some(near_miss) = self.near_miss(request) {
            self.settle(&near_miss, request, next.backend()).await?;
        }
        next.forward(request).await
    }

    fn on_listed(&self, context: HttpContext<'_>, listed: Listed<'_>) {
        self.note_listed(context, listed.item_kind(), listed.name);
    }
}

impl Spelling {
    fn note_listed(&self, context: HttpContext<'_>, kind: Kind, name: &str) {
        if self.names.contains(kind, name) {
            remember(&self.listed, listed_key(context, kind, name));
        }
    }

    fn near_miss<'a>(&self, request: &Request<'a>) -> Option<NearMiss<'a>> {
        let (kind, called) = match &*request.message.method {
            method::TOOLS_CALL => (Kind::Tool, request.message.name.clone()?),
            method::PROMPTS_GET => (Kind::Prompt, request.message.name.clone()?),
            method::COMPLETE => needs(&request.message).ok()?.pop().map(|need| (need.kind, need.name))?,
            _ => return None,
        };
        let context = request.context;
        let is_here = |position| context.endpoint_position() == position;
        let mut near = self.names.near(kind, &called);
        near.retain(|one| one.endpoint.is_none_or(is_here) && !self.was_listed(context, kind, &one.name));
        (!near.is_empty()).then_some(NearMiss { kind, called, near })
    }

    fn was_listed(&self, context: HttpContext<'_>, kind: Kind, name: &str) -> bool {
        self.listed.borrow().contains(&listed_key(context, kind, name))
    }

    /// Lets the call go on only if none of the restricted names is missing. A look-up that fails refuses it too.
    async fn settle(
        &self,
        near_miss: &NearMiss<'_>,
        request: &Request<'_>,
        backend: &impl Backend,
    ) -> Result<(), Failure> {
        let context = request.context;
        let NearMiss { kind, ref called, ref near } = *near_miss;
        for restricted in near {
            match backend.presence(request, kind, &restricted.name).await? {
                Presence::Listed => self.note_listed(context, kind, &restricted.name),
                Presence::OnAnotherServer => {}
                Presence::Missing => {
                    // A client can make up any number of names, and those are no news for the log.
                    if backend.presence(request, kind, called).await? == Presence::Listed {
                        self.report(context, called, restricted);
                    }
                    return Err(unknown(kind, called).into());
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn report(&self, context: HttpContext<'_>, called: &str, Restricted { name, setting, .. }: &Restricted) {
        let pair = Digest::of(&[name.as_bytes(), called.as_bytes()]);
        let called = shown(called);
        let cause = format!("{} under `{setting}` is in no list, and may be a misspelling of {called}", shown(name));
        context.record().note("reason", &cause);
        context.record().end(Ending::Denied);
        context.worker.count("misspelt_names", &[]);
        if remember(&self.logged, pair) {
            let advice = format!("{called} is refused until the config corrects that name or has this one too.");
            context.worker.log(LogLevel::Warning, &format!("{cause}. {advice}"));
        }
    }
}

/// Each tenant may have a server of its own, with other names.
fn listed_key(context: HttpContext<'_>, kind: Kind, name: &str) -> Digest {
    let tenant = context.identity().and_then(|caller| caller.tenant.as_deref()).unwrap_or_default();
    Digest::of(&[&[kind as u8], name.as_bytes(), tenant.as_bytes()])
}

/// Returns whether the key is new.
fn remember(set: &RefCell<FxHashSet<Digest>>, key: Digest) -> bool {
    let mut set = set.borrow_mut();
    if set.len() >= MAX_REMEMBERED {
        set.clear();
    }
    set.insert(key)
}
