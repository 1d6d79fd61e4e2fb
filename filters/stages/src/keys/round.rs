//! One round of a keyed call, under its entry in the ledger.
//!
//! The key is claimed in the ledger before the call is sent, and given up only if the call surely did not run. So
//! whatever fails in between, a repeat is told that the outcome is unknown, and is never sent.
//!
//! A call that asks for input has two entries: one for its first round, and one that all later rounds share. A later
//! round gives that up if the server asks again, so whatever state and answers a client sends, only one round ends it.

use toolweir_json::scan_reply;
use toolweir_runtime::ledger::{Claim, Entry, LedgerError};
use toolweir_runtime::{Ending, HttpContext, Ledger, Outcome, Request, Response, Sealer, may_have_run};
use toolweir_seal::{Binding, Digest, Purpose};

use super::call::KeyedCall;
use super::key::{META_KEY, Scope};
use super::record;
use super::record::{CallState, Facts};
use crate::stage::Next;

const LIFETIME_MS: u64 = 24 * 3_600_000;
/// For how long a repeat is told that a call of an MCP server is running, unless it is known to have ended.
const MCP_RUNNING_MS: u64 = 300_000;
/// For what a call waits for besides its service, such as a token.
const SLACK_MS: u64 = 15_000;

pub struct KeyedRound<'a, L> {
    call: KeyedCall<'a>,
    ledger: &'a L,
    scope: Scope,
    id: Digest,
    /// Whether the entry is that of the rounds after the first.
    is_later: bool,
    facts: Facts,
    /// For records that stay in this process. Only someone who has the client's key can make it.
    own_sealer: Sealer,
}

impl<'a, L: Ledger> KeyedRound<'a, L> {
    pub fn new(call: KeyedCall<'a>, ledger: &'a L, scope: Scope, is_later: bool) -> Self {
        let context = call.request.context;
        // A scope that includes the cookies needs no other check of them.
        let cookies = call.cookies().filter(|_| context.caller() != Some(scope.caller)).map(Digest::hex);
        let facts = Facts { action: call.request.action_digest().hex(), cookies };
        let own_sealer = Sealer::derived(scope.digest(b"secret", b""));
        Self { call, ledger, scope, id: scope.entry(is_later), is_later, facts, own_sealer }
    }

    /// What a later round gets, unless this first round had the same arguments and asked for input.
    pub async fn refuse_later_round(&self) -> Option<Response> {
        let request = self.call.request;
        let worker = self.call.request.context.worker;
        match self.ledger.read(worker, self.id).await {
            Ok(None) => Some(request.tool_error(Ending::BadArguments, record::NO_FIRST_ROUND)),
            Ok(Some(sealed)) => {
                let first = self.sealer().open(worker, self.binding(), &sealed).unwrap_or_default();
                let awaits = scan_reply(&first, 1).is_ok_and(|first| record::awaits_input(&self.facts, first.root()));
                (!awaits).then(|| self.answer_repeat(&sealed))
            }
            Err(error) => Some(self.call.stopped_by(&error)),
        }
    }

    pub async fn run<B>(&self, in_meta: bool, next: impl Next<B>) -> Outcome {
        let request = self.call.request;
        let derived = self.scope.for_backend(self.call.round());
        request.context.record().note("key", &derived);
        let rewritten = in_meta.then(|| {
            request.rewritten(&["_meta"], |params| {
                params.object("_meta", |meta| {
                    meta.copy_except(request.message.meta.object, &[META_KEY]).string(META_KEY, &derived);
                });
            })
        });
        request.amend(rewritten, async |outgoing| self.claim_and_send(outgoing, derived, next).await).await
    }

    /// `key` is the one that the backend gets.
    async fn claim_and_send<B>(&self, outgoing: &Request<'_>, key: String, next: impl Next<B>) -> Outcome {
        let Self { call: KeyedCall { rest, .. }, ledger, .. } = *self;
        let HttpContext { worker, exchange } = outgoing.context;
        let running_ms = rest.map_or(MCP_RUNNING_MS, |tool| tool.timeout_ms.to_native().into()) + SLACK_MS;
        let record = self.sealed(CallState::Running { until_ms: worker.now_ms() + running_ms });
        let entry = Entry { id: self.id, caller: self.scope.caller, lifetime_ms: LIFETIME_MS, record: &record };
        match ledger.claim(worker, entry).await {
            Ok(Claim::Won) => {}
            Ok(Claim::Taken(record)) => return Ok(self.answer_repeat(&record)),
            Err(error) => return Ok(self.call.stopped_by(&error)),
        }
        if !self.call.must_stream() {
            // A callout goes on when the client gives up waiting, so its next try finds the result.
            exchange.use_callouts_only();
        }
        let (outcome, delivery) = exchange.tracked(Some(key), next.read(outgoing)).await;
        let noted = match &outcome {
            // With 401 and 429 a service says that it did nothing, and asks for the call again.
            _ if !may_have_run(&outcome, &delivery) || matches!(delivery.status, Some(401 | 429)) => {
                ledger.release(worker, entry).await
            }
            Ok(response) if self.is_later && record::asks_for_input(response) => ledger.release(worker, entry).await,
            Ok(response) => match ledger.update(worker, entry, &self.sealed(CallState::Ran(response))).await {
                Err(LedgerError::NoRoom(_)) => {
                    ledger.update(worker, entry, &self.sealed(CallState::Unkept(response))).await
                }
                noted => noted,
            },
            Err(_) => ledger.update(worker, entry, &self.sealed(CallState::Unknown)).await,
        };
        // The client still gets what is known. Until the ledger is back, the entry stays claimed and bars any repeat.
        if let Err(error) = noted {
            error.report(worker);
        }
        outcome
    }

    fn answer_repeat(&self, sealed: &[u8]) -> Response {
        let request = self.call.request;
        let (answer, outcome) = if sealed.is_empty() {
            (request.tool_error(Ending::Repeated, record::RUNNING), "running")
        } else {
            let record = self.sealer().open(request.context.worker, self.binding(), sealed).unwrap_or_default();
            let document = scan_reply(&record, 4).ok();
            record::answer_repeat(request, &self.facts, document.as_ref().map(|document| document.root()))
        };
        request.context.record().end(Ending::Repeated);
        request.context.worker.count("repeated_keys", &[("outcome", outcome)]);
        answer
    }

    fn sealed(&self, state: CallState<'_>) -> Vec<u8> {
        let worker = self.call.request.context.worker;
        let record = record::write(&self.facts, state);
        // The ledger ends the entry; the seal only has to last as long.
        self.sealer().seal(worker, self.binding(), 2 * LIFETIME_MS, record.as_bytes()).into_bytes()
    }

    fn sealer(&self) -> &Sealer {
        self.ledger.sealer().unwrap_or(&self.own_sealer)
    }

    fn binding(&self) -> Binding {
        Binding { purpose: Purpose::Record, owner: self.id }
    }
}
