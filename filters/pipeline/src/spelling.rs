//! Refuses a tool or prompt that a misspelt name in the config was probably meant to restrict.
//!
//! With `deny: call, tools: dorp_all`, a call of `drop_all` is refused unless the server does list a `dorp_all`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use toolweir_mcp::{method, shown};
use toolweir_policy::{ExactNames, Kind, Restricted, needs};
use toolweir_seal::Digest;
use toolweir_settings::Endpoint;

use crate::answer::Failure;
use crate::lookup::{Lookup, Presence, RecentLists, unknown};
use crate::request::{Request, Visit};
use crate::runtime::LogLevel;
use crate::toolset::Toolset;
use crate::trail::Ending;
use crate::worker::Worker;

const MAX_REMEMBERED: usize = 65_536;

pub struct Spelling {
    names: ExactNames,
    /// The names that a server has listed for any caller. It may hide them from others, but they are spelt right.
    listed: RefCell<FxHashSet<Digest>>,
    /// The pairs of a misspelt name and a real one that the log has.
    logged: RefCell<FxHashSet<Digest>>,
    recent: RecentLists,
}

/// A call whose name is near restricted ones that no list has shown yet.
pub struct Doubt<'a> {
    spelling: &'a Spelling,
    kind: Kind,
    called: Cow<'a, str>,
    near: Vec<Rc<Restricted>>,
}

impl Spelling {
    /// `names` has those of the other stages, and gains those of the settings and the endpoints. `None` if every name
    /// that restricts is a REST tool's.
    pub fn new(
        worker: &Worker,
        endpoints: &[Endpoint],
        mut names: ExactNames,
        is_rest_tool: &dyn Fn(&str) -> bool,
    ) -> Option<Self> {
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
        names.confirm_tools(is_rest_tool);
        names.has_restricted().then(|| Self {
            names,
            listed: RefCell::default(),
            logged: RefCell::default(),
            recent: RecentLists::default(),
        })
    }

    #[inline]
    pub fn of(visit: Visit<'_>) -> Option<&Self> {
        visit.worker.spelling.get()?.as_ref()
    }

    /// Takes note of a name in a server's list.
    pub fn note_listed(&self, visit: Visit<'_>, kind: Kind, name: &str) {
        if self.names.contains(kind, name) {
            remember(&self.listed, listed_key(visit, kind, name));
        }
    }

    /// What must be settled before a request goes on.
    #[inline]
    pub fn doubt<'a>(request: &Request<'a>) -> Option<Doubt<'a>> {
        Self::of(request.visit)?.find_doubt(request)
    }

    fn find_doubt<'a>(&'a self, request: &Request<'a>) -> Option<Doubt<'a>> {
        let (kind, called) = match &*request.message.method {
            method::TOOLS_CALL => (Kind::Tool, request.message.name.clone()?),
            method::PROMPTS_GET => (Kind::Prompt, request.message.name.clone()?),
            "completion/complete" => needs(&request.message).ok()?.pop().map(|need| (need.kind, need.name))?,
            _ => return None,
        };
        let visit = request.visit;
        let is_here = |position| Toolset::of(visit).is_some_and(|toolset| toolset.position == position);
        let mut near = self.names.near(kind, &called);
        near.retain(|one| one.endpoint.is_none_or(is_here) && !self.was_listed(visit, kind, &one.name));
        (!near.is_empty()).then_some(Doubt { spelling: self, kind, called, near })
    }

    fn was_listed(&self, visit: Visit<'_>, kind: Kind, name: &str) -> bool {
        self.listed.borrow().contains(&listed_key(visit, kind, name))
    }
}

impl Doubt<'_> {
    /// Lets the call go on only if none of the restricted names is missing. A look-up that fails refuses it too.
    pub(crate) async fn settle(&self, request: &Request<'_>, backends: &impl Lookup) -> Result<(), Failure> {
        let visit = request.visit;
        let Self { spelling, kind, ref called, ref near } = *self;
        for restricted in near {
            match backends.presence(&spelling.recent, request, kind, &restricted.name).await? {
                Presence::Listed => spelling.note_listed(visit, kind, &restricted.name),
                Presence::OnAnotherServer => {}
                Presence::Missing => {
                    // A client can make up any number of names, and those are no news for the log.
                    if backends.presence(&spelling.recent, request, kind, called).await? == Presence::Listed {
                        self.report(visit, restricted);
                    }
                    return Err(unknown(kind, called).into());
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn report(&self, visit: Visit<'_>, Restricted { name, setting, .. }: &Restricted) {
        let called = shown(&self.called);
        let cause = format!("{} under `{setting}` is in no list, and may be a misspelling of {called}", shown(name));
        visit.trail().note("reason", &cause);
        visit.trail().end(Ending::Denied);
        visit.worker.count("misspelt_names", &[]);
        if remember(&self.spelling.logged, Digest::of(&[name.as_bytes(), self.called.as_bytes()])) {
            let advice = format!("{called} is refused until the config corrects that name or has this one too.");
            visit.worker.log(LogLevel::Warning, &format!("{cause}. {advice}"));
        }
    }
}

/// Each tenant may have a server of its own, with other names.
fn listed_key(visit: Visit<'_>, kind: Kind, name: &str) -> Digest {
    let tenant = visit.identity().and_then(|caller| caller.tenant.as_deref()).unwrap_or_default();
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
