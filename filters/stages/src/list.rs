//! A list of stages as one type, so that each call from one to the next is known at compile time.

use std::pin::Pin;

use toolweir_backends::{Backend, Listed, Mode, View};
use toolweir_runtime::{Answer, Failure, HttpContext, Outcome, Request, Response, StartError};

use crate::stage::{Handled, Next, Setup, Stage};

/// The type of a list of stages, outermost first: `stages![Toolsets, Spelling]`.
#[macro_export]
macro_rules! stages {
    () => { $crate::End };
    ($first:ty $(, $rest:ty)* $(,)?) => { $crate::Then<$first, $crate::stages![$($rest),*]> };
}

/// A stage, unless the settings give it nothing to do, and those behind it.
pub struct Then<S, R> {
    first: Option<S>,
    rest: R,
}

pub struct End;

/// Where a request goes after the last stage.
pub struct Destination<'a, B> {
    pub backend: &'a B,
    pub view: View<'a>,
    pub mode: Mode,
}

/// Only a stage that a request concerns gets room for its state.
type Flow<'a> = Pin<Box<dyn Future<Output = Result<Answer, Failure>> + 'a>>;

/// The methods of [`Stage`], for a whole list.
pub trait Stages<B>: Sized + 'static {
    fn start(setup: Setup<'_, B>) -> Result<Self, StartError>;
    fn concern(&self, request: &Request<'_>, backend: &B) -> bool;
    fn call<'a>(&'a self, request: &'a Request<'a>, destination: Destination<'a, B>) -> Flow<'a>;
    fn public_page(&self, context: HttpContext<'_>) -> Option<Response>;
    fn authenticate(&self, context: HttpContext<'_>) -> Result<(), Failure>;
    fn visibility<'a>(&'a self, request: &'a Request<'a>, backend: &'a B) -> Option<impl Fn(Listed<'_>) -> bool>;
    fn may_read(&self, context: HttpContext<'_>, resource: Listed<'_>) -> bool;
    fn on_listed(&self, context: HttpContext<'_>, listed: Listed<'_>);
}

impl<B: Backend, S: Stage<B>, R: Stages<B>> Stages<B> for Then<S, R> {
    fn start(setup: Setup<'_, B>) -> Result<Self, StartError> {
        Ok(Self { first: S::start(setup)?, rest: R::start(setup)? })
    }

    #[inline]
    fn concern(&self, request: &Request<'_>, backend: &B) -> bool {
        self.first.as_ref().is_some_and(|stage| stage.concerns(request, backend)) || self.rest.concern(request, backend)
    }

    fn call<'a>(&'a self, request: &'a Request<'a>, destination: Destination<'a, B>) -> Flow<'a> {
        match &self.first {
            Some(stage) if stage.concerns(request, destination.backend) => Box::pin(async move {
                let next = Behind { stages: &self.rest, destination: &destination };
                stage.call(request, next).await.map(Handled::finish)
            }),
            _ => self.rest.call(request, destination),
        }
    }

    #[inline]
    fn public_page(&self, context: HttpContext<'_>) -> Option<Response> {
        self.first.as_ref().and_then(|stage| stage.public_page(context)).or_else(|| self.rest.public_page(context))
    }

    #[inline]
    fn authenticate(&self, context: HttpContext<'_>) -> Result<(), Failure> {
        if let Some(stage) = &self.first {
            stage.authenticate(context)?;
        }
        self.rest.authenticate(context)
    }

    #[inline]
    fn visibility<'a>(&'a self, request: &'a Request<'a>, backend: &'a B) -> Option<impl Fn(Listed<'_>) -> bool> {
        let first = self.first.as_ref().and_then(|stage| stage.visibility(request, backend));
        let rest = self.rest.visibility(request, backend);
        (first.is_some() || rest.is_some()).then_some(move |listed: Listed<'_>| {
            first.as_ref().is_none_or(|shows| shows(listed)) && rest.as_ref().is_none_or(|shows| shows(listed))
        })
    }

    fn may_read(&self, context: HttpContext<'_>, resource: Listed<'_>) -> bool {
        self.first.as_ref().is_none_or(|stage| stage.may_read(context, resource))
            && self.rest.may_read(context, resource)
    }

    fn on_listed(&self, context: HttpContext<'_>, listed: Listed<'_>) {
        if let Some(stage) = &self.first {
            stage.on_listed(context, listed);
        }
        self.rest.on_listed(context, listed);
    }
}

impl<B: Backend> Stages<B> for End {
    fn start(_: Setup<'_, B>) -> Result<Self, StartError> {
        Ok(Self)
    }

    fn concern(&self, _: &Request<'_>, _: &B) -> bool {
        false
    }

    fn call<'a>(&'a self, request: &'a Request<'a>, destination: Destination<'a, B>) -> Flow<'a> {
        Box::pin(destination.backend.serve(request, destination.view, destination.mode))
    }

    fn public_page(&self, _: HttpContext<'_>) -> Option<Response> {
        None
    }

    fn authenticate(&self, _: HttpContext<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn visibility<'a>(&'a self, _: &'a Request<'a>, _: &'a B) -> Option<impl Fn(Listed<'_>) -> bool> {
        None::<fn(Listed<'_>) -> bool>
    }

    fn may_read(&self, _: HttpContext<'_>, _: Listed<'_>) -> bool {
        true
    }

    fn on_listed(&self, _: HttpContext<'_>, _: Listed<'_>) {}
}

/// The [`Next`] of a stage in a list.
struct Behind<'a, R, B> {
    stages: &'a R,
    destination: &'a Destination<'a, B>,
}

impl<R, B> Clone for Behind<'_, R, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, B> Copy for Behind<'_, R, B> {}

impl<R: Stages<B>, B> Next<B> for Behind<'_, R, B> {
    fn backend(&self) -> &B {
        self.destination.backend
    }

    fn view(&self) -> View<'_> {
        self.destination.view
    }

    async fn read(self, request: &Request<'_>) -> Outcome {
        self.stages.call(request, Destination { mode: Mode::Read, ..*self.destination }).await?.into_response()
    }

    async fn forward_with(self, request: &Request<'_>, view: View<'_>) -> Result<Handled, Failure> {
        self.stages.call(request, Destination { view, ..*self.destination }).await.map(Handled::new)
    }
}
