//! What a stage is, and what it may ask of those behind it.

use toolweir_backends::{Listed, Sections, View};
use toolweir_runtime::{Answer, Failure, HttpContext, Outcome, Request, Response, StartError, Worker};

/// One job that is done to requests on their way to a backend of type `B`.
#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Stage<B>: Sized + 'static {
    /// `None` if the settings give this stage nothing to do.
    fn start(setup: Setup<'_, B>) -> Result<Option<Self>, StartError>;

    /// Whether [`Stage::call`] must get this request. It is asked of every request, so it must be quick. A batch goes
    /// to its server whole only if no stage says yes to any of its messages.
    fn concerns(&self, request: &Request<'_>, backend: &B) -> bool;

    /// Answers or refuses a request, or hands it to `next`.
    async fn call(&self, request: &Request<'_>, next: impl Next<B>) -> Result<Handled, Failure>;

    /// The answer to a request for a page that anyone may read.
    fn public_page(&self, _context: HttpContext<'_>) -> Option<Response> {
        None
    }

    /// Finds out who is calling, before the body is read.
    fn authenticate(&self, _context: HttpContext<'_>) -> Result<(), Failure> {
        Ok(())
    }

    /// What lists and searches may show in answer to this request, unless that is everything.
    fn visibility<'a>(&'a self, _request: &'a Request<'a>, _backend: &'a B) -> Option<impl Fn(Listed<'_>) -> bool> {
        None::<fn(Listed<'_>) -> bool>
    }

    /// Whether a server may be asked for a resource.
    fn may_read(&self, _context: HttpContext<'_>, _resource: Listed<'_>) -> bool {
        true
    }

    /// Hears of each entry that is read in a server's list.
    fn on_listed(&self, _context: HttpContext<'_>, _listed: Listed<'_>) {}
}

/// What a stage starts from.
pub struct Setup<'a, B> {
    pub worker: &'a Worker,
    pub sections: &'a Sections,
    pub backend: &'a B,
}

impl<B> Clone for Setup<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Setup<'_, B> {}

/// The stages behind one stage, and the backend behind them.
#[allow(async_fn_in_trait, reason = "flows never leave their thread")]
pub trait Next<B>: Copy {
    fn backend(&self) -> &B;

    /// What the caller is shown, by the word of all stages.
    fn view(&self) -> View<'_>;

    /// Gets the response before the client does.
    async fn read(self, request: &Request<'_>) -> Outcome;

    /// Lets the reply stream to the client, unless a stage further out reads it.
    async fn forward(self, request: &Request<'_>) -> Result<Handled, Failure> {
        self.forward_with(request, self.view()).await
    }

    /// [`Next::forward`], with lists as `view` shows them.
    async fn forward_with(self, request: &Request<'_>, view: View<'_>) -> Result<Handled, Failure>;
}

/// A request that has its answer. The client may have that already, so a stage cannot look inside: one that needs the
/// response has to ask for it with [`Next::read`].
pub struct Handled(Answer);

impl Handled {
    pub(crate) fn new(answer: Answer) -> Self {
        Self(answer)
    }

    /// For the list of stages alone.
    pub(crate) fn finish(self) -> Answer {
        self.0
    }
}

impl From<Response> for Handled {
    fn from(response: Response) -> Self {
        Self(Answer::Ready(response))
    }
}
