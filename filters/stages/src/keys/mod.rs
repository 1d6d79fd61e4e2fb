//! Idempotency keys: a call runs at most once for each caller, tool and key, and a repeat gets its result.
//!
//! A key can come under any config, so every module with a backend has this stage.

mod call;
mod key;
mod record;
mod round;

use toolweir_backends::Backend;
use toolweir_mcp::Refusal;
use toolweir_runtime::{Failure, Ledger, Outcome, Request, StartError};
use toolweir_seal::Digest;

use self::call::KeyedCall;
use self::key::{Key, META_KEY, Scope};
use self::round::KeyedRound;
use crate::stage::{Handled, Next, Setup, Stage};

/// `L` is the kind of ledger that the module holds the code for.
pub struct IdempotencyKeys<L> {
    ledger: Option<L>,
}

impl<B: Backend, L: Ledger> Stage<B> for IdempotencyKeys<L> {
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError> {
        Ok(Some(Self { ledger: L::start(setup.worker)? }))
    }

    #[inline]
    fn concerns(&self, request: &Request<'_>, _: &B) -> bool {
        Key::is_on(request)
    }

    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure> {
        let tool = request.message.called_tool()?;
        let Some(key) = Key::of(request)? else { return next.forward(request).await };
        let call = KeyedCall::new(request, next.backend().rest_tool(tool));
        let lack = match (&self.ledger, request.context.account()) {
            (Some(ledger), Some(caller)) => return run_once(call, ledger, caller, &key, next).await.map(Handled::from),
            // The backend sees one credential for all, and would give one caller another's result for the same key.
            (None, Some(caller)) if !key.in_meta && request.context.identity().is_some() => {
                let derived = Scope::new(request, caller, &key)?.for_backend(call.round());
                return request.context.exchange.tracked(Some(derived), next.forward(request)).await.0;
            }
            // The backend may know what to do with the header, but nothing would honour the other.
            _ if !key.in_meta => return next.forward(request).await,
            (None, _) => "this gateway has no ledger",
            (_, None) => "the request has no credentials to tell its caller by",
        };
        Err(Refusal::InvalidParams(format!("_meta[\"{META_KEY}\"] cannot be honoured: {lack}")).into())
    }
}

/// Runs the call, unless its key has been used.
async fn run_once<B>(
    call: KeyedCall<'_>,
    ledger: &impl Ledger,
    caller: Digest,
    key: &Key,
    next: impl Next<B>,
) -> Outcome {
    let request = call.request;
    let mut scope = Scope::new(request, caller, key)?;
    if let Some(with_cookies) = request.context.caller().filter(|with_cookies| *with_cookies != caller) {
        // The records of 0.1.0 are scoped to the cookies too, and a call begun there stays there.
        let former = Scope::new(request, with_cookies, key)?;
        match ledger.read(request.context.worker, former.entry(false)).await {
            Ok(Some(_)) => scope = former,
            Ok(None) => {}
            Err(error) => return Ok(call.stopped_by(&error)),
        }
    }
    let is_later = call.is_later_round();
    if is_later && let Some(refusal) = Box::pin(KeyedRound::new(call, ledger, scope, false).refuse_later_round()).await
    {
        return Ok(refusal);
    }
    KeyedRound::new(call, ledger, scope, is_later).run(key.in_meta, next).await
}
