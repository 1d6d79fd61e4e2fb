//! One caller's lists from all the servers that answer.

use std::rc::Rc;

use toolweir_mcp::{Caching, ListKind};
use toolweir_runtime::{BackendError, Failure, Request, join_all};

use super::list::List;
use super::member::Member;
use super::members::Federation;
use crate::endpoint::own_caching;

/// One caller's lists of one kind.
pub struct Lists<'a> {
    /// From the servers that answered.
    pub lists: Vec<(&'a Member, Rc<List>)>,
    /// How their merger may be kept.
    pub caching: Caching,
    /// Why a server is missing, if one is.
    pub failure: Option<Failure>,
}

impl Federation {
    /// Fetches the lists side by side. It fails only if the endpoint's one server wants the caller to log in.
    pub(super) async fn lists<'a>(
        &self,
        members: &[&'a Member],
        request: &Request<'_>,
        kind: ListKind,
    ) -> Result<Lists<'a>, Failure> {
        let fetched = join_all(members.iter().map(|member| self.list_of_member(member, request, kind, None))).await;
        let worker = request.context.worker;
        let mut caching = own_caching(request);
        let now = worker.now_ms();
        let mut lists = Vec::new();
        let mut failure = None;
        for (member, list) in members.iter().zip(fetched) {
            match list {
                Ok(list) => {
                    caching = caching.and(Caching { ttl_ms: list.expires_ms.saturating_sub(now), public: list.public });
                    lists.push((*member, Rc::clone(&list.value)));
                }
                Err(challenge) if worker.settings.backends.len() == 1 && is_challenge(&challenge) => {
                    return Err(challenge);
                }
                Err(cause) => {
                    // The list should be asked for again, and the server may be missing for this caller alone.
                    caching = Caching { ttl_ms: 0, public: false };
                    failure.get_or_insert(cause);
                }
            }
        }
        Ok(Lists { lists, caching, failure })
    }
}

fn is_challenge(failure: &Failure) -> bool {
    matches!(failure.harmless_cause(), Some(BackendError::Status { status: 401 | 403, .. }))
}
