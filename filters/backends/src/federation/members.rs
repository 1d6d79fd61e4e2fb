//! The backends of a federation, and which of them a name leads to.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use toolweir_policy::ToolPolicies;
use toolweir_runtime::ledger::AnyLedger;
use toolweir_runtime::{CatalogueBytes, HttpContext, Ledger, Sealer, StartError, Worker};
use toolweir_state::Rules;

use super::member::Member;
use crate::backend::Owner;
use crate::rest::Rest;
use crate::sections::Sections;
use crate::upstream::Store;

pub struct Federation {
    pub rest: Rest,
    /// What the config changes in the definitions of the servers' tools.
    pub(super) rules: Option<Rc<Rules>>,
    pub(super) tool_policies: Option<Rc<ToolPolicies>>,
    /// The MCP servers, in the config's order.
    pub(super) members: Vec<Member>,
    /// Positions in `members`.
    by_prefix: FxHashMap<String, usize>,
    prefix_lengths: BTreeSet<usize>,
    /// There is one if there is a member.
    pub(super) sealer: Option<Sealer>,
}

impl Federation {
    pub(crate) fn start(
        worker: &Worker,
        catalogue: Option<CatalogueBytes>,
        sections: &Sections,
    ) -> Result<Self, StartError> {
        let store: Option<Rc<dyn Store>> = match AnyLedger::start(worker)? {
            Some(AnyLedger::Etcd(etcd)) => Some(Rc::new(*etcd)),
            Some(AnyLedger::Memory(_)) | None => None,
        };
        let mut members = Vec::new();
        for (position, backend) in worker.settings.backends.iter().enumerate() {
            if backend.mcp.is_some() {
                members.push(Member::new(worker, sections, position, backend, store.clone())?);
            }
        }
        let sealer = (!members.is_empty()).then(|| Sealer::new(worker)).transpose()?;
        let mut rest = Rest::new(worker, catalogue)?;
        rest.apply_policy(worker, sections)?;
        Ok(Self {
            rest,
            rules: sections.rules.clone(),
            tool_policies: sections.tool_policies(),
            by_prefix: members.iter().map(|member| member.prefix.clone()).zip(0..).collect(),
            prefix_lengths: members.iter().map(|member| member.prefix.len()).collect(),
            members,
            sealer,
        })
    }

    pub fn owner(&self, tool: &str) -> Option<Owner<'_>> {
        let on_server = || self.member_named(tool).map(|member| Owner { backend: member.position, rest: None });
        self.rest.find(tool).or_else(on_server)
    }

    /// The server with the longest prefix that a tool's or prompt's name starts with.
    pub fn member_named(&self, name: &str) -> Option<&Member> {
        let position = self.prefix_lengths.iter().rev().find_map(|&length| self.by_prefix.get(name.get(..length)?));
        self.members.get(*position?)
    }

    /// The servers that a request may reach.
    pub(super) fn members_for<'a>(&'a self, context: HttpContext<'_>) -> Vec<&'a Member> {
        self.members.iter().filter(|member| member.is_reachable(context)).collect()
    }

    pub(super) fn reachable_member(&self, context: HttpContext<'_>, name: &str) -> Option<&Member> {
        self.member_named(name).filter(|member| member.is_reachable(context))
    }

    /// How many servers have a part in a list when all of them answer.
    pub fn server_count(&self, context: HttpContext<'_>) -> usize {
        self.members_for(context).len()
    }
}
