//! Getting and keeping access tokens: the client credentials grant of RFC 6749, section 4.4, or the token exchange of
//! RFC 8693.

use std::cell::{Cell, RefCell};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use form_urlencoded::Serializer;
use rustc_hash::FxHashMap;
use toolweir_json::{Value, scan_reply};
use toolweir_mcp::{header_value, shown};
use toolweir_runtime::{BackendError, HttpContext, LogLevel, SendError, StartError, Target, Worker, field};
use toolweir_seal::Digest;
use toolweir_settings::OauthGrant;

const TOKEN_TIMEOUT_MS: u32 = 10_000;
/// How many callers' tokens a worker keeps for one backend.
const MAX_TOKENS: usize = 4096;
/// For how long a 401 gets no new token, once a new token has not helped.
const BACKOFF_MS: u64 = 5_000;
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

/// Which of a call's two tries a backend refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Try {
    First,
    /// With a token that replaced the first try's.
    Second,
}

pub struct OauthClient {
    cluster: String,
    authority: String,
    path: String,
    authorization: String,
    form: String,
    /// The `resource` parameters of RFC 8707, to append to the form.
    resources: String,
    /// False once the provider has refused a request with them and served it without.
    sends_resources: Cell<bool>,
    exchanges: bool,
    tokens: RefCell<FxHashMap<Digest, Token>>,
}

#[derive(Default)]
struct Token {
    text: String,
    /// When to stop using it.
    until_ms: u64,
    /// Before this, a 401 does not replace it.
    backoff_until_ms: u64,
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("answered HTTP {status} with {code}")]
    Refused { status: u16, code: String },
}

/// RFC 7617.
pub fn basic_token(username: &str, password: &str) -> String {
    STANDARD.encode(format!("{username}:{password}"))
}

impl OauthClient {
    pub fn new(worker: &Worker, grant: &OauthGrant) -> Result<Self, StartError> {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let id = encode(worker.required_secret(&grant.client_id_env)?);
        let secret = encode(worker.required_secret(&grant.client_secret_env)?);
        let mut form = Serializer::new(String::new());
        if grant.exchange {
            form.append_pair("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
            form.extend_pairs([("subject_token_type", ACCESS_TOKEN), ("requested_token_type", ACCESS_TOKEN)]);
        } else {
            form.append_pair("grant_type", "client_credentials");
        }
        if let Some(audience) = &grant.audience {
            form.append_pair("audience", audience);
        }
        if !grant.scopes.is_empty() {
            form.append_pair("scope", &grant.scopes.join(" "));
        }
        Ok(Self {
            cluster: grant.cluster.clone(),
            authority: grant.authority.clone(),
            path: grant.path.clone(),
            authorization: format!("Basic {}", basic_token(&id, &secret)),
            form: form.finish(),
            resources: grant.resources.iter().map(|url| format!("&resource={}", encode(url))).collect(),
            sends_resources: Cell::new(!grant.resources.is_empty()),
            exchanges: grant.exchange,
            tokens: RefCell::default(),
        })
    }

    pub async fn token(&self, context: HttpContext<'_>) -> Result<String, BackendError> {
        let worker = context.worker;
        let key = self.key(context);
        let is_live = |token: &Token| worker.now_ms() < token.until_ms;
        let cached = || self.tokens.borrow().get(&key).filter(|token| is_live(token)).map(|token| token.text.clone());
        if let Some(token) = cached() {
            return Ok(token);
        }
        let mut form = Serializer::for_suffix(self.form.clone(), 0);
        if self.exchanges {
            let missing =
                || BackendError::Other("was not called: it needs a caller that has logged in with a token".into());
            form.append_pair("subject_token", self.subject_token(context).ok_or_else(missing)?);
        }
        let form = form.finish();
        let _flight = worker.io.lead(key).await;
        if let Some(token) = cached() {
            return Ok(token);
        }
        let fetched = self.fetch(worker, &form).await;
        let (text, until_ms) =
            fetched.map_err(|why| BackendError::Other(format!("was not called: its token endpoint {why}")))?;
        let mut tokens = self.tokens.borrow_mut();
        if tokens.len() >= MAX_TOKENS {
            // Half go, so that this is seldom done.
            tokens.retain(|other, token| is_live(token) && (other.0[0] ^ key.0[0]) & 1 == 0);
        }
        let token = tokens.entry(key).or_default();
        token.text.clone_from(&text);
        token.until_ms = until_ms;
        Ok(text)
    }

    /// Notes that the backend answered 401 to the token `refused`, and says whether [`Self::token`] now gives another.
    #[cold]
    pub fn rejected(&self, context: HttpContext<'_>, refused: &str, attempt: Try) -> bool {
        let now_ms = context.worker.now_ms();
        let mut tokens = self.tokens.borrow_mut();
        let Some(token) = tokens.get_mut(&self.key(context)) else { return attempt == Try::First };
        if attempt == Try::Second {
            token.backoff_until_ms = now_ms + BACKOFF_MS;
            return false;
        }
        // Another call may have replaced it already, and that token is not ours to drop.
        if token.text == refused && now_ms >= token.backoff_until_ms {
            token.until_ms = 0;
        }
        token.text != refused || now_ms >= token.until_ms
    }

    fn subject_token<'a>(&self, context: HttpContext<'a>) -> Option<&'a str> {
        context.identity().filter(|_| self.exchanges)?.token.as_deref()
    }

    /// An exchanged token goes with the token that it was got for, since a caller's next may grant less.
    fn key(&self, context: HttpContext<'_>) -> Digest {
        let subject = self.subject_token(context).unwrap_or_default();
        Digest::of(&[&self.cluster, &self.authorization, &self.form, &self.resources, subject].map(str::as_bytes))
    }

    /// A token, and when to stop using it.
    async fn fetch(&self, worker: &Worker, form: &str) -> Result<(String, u64), TokenError> {
        if self.sends_resources.get() {
            match self.post(worker, &[form, &self.resources].concat()).await {
                Err(TokenError::Refused { status: 400, .. }) => {}
                answer => return answer,
            }
        }
        let token = self.post(worker, form).await?;
        // Only now is it certain that the 400 was about `resource`, and not about one caller's token.
        if self.sends_resources.replace(false) {
            let message = format!("The token endpoint at {} refuses `resource`, so it gets none.", self.authority);
            worker.log(LogLevel::Warning, &message);
        }
        Ok(token)
    }

    async fn post(&self, worker: &Worker, form: &str) -> Result<(String, u64), TokenError> {
        let target =
            Target { route: None, cluster: &self.cluster, authority: &self.authority, timeout_ms: TOKEN_TIMEOUT_MS };
        let headers = [
            field(":method", "POST"),
            field(":path", &self.path),
            field(":authority", &self.authority),
            field("authorization", &self.authorization),
            field("content-type", "application/x-www-form-urlencoded"),
            field("accept", "application/json"),
        ];
        let (status, _, body) = worker.io.call(target, &headers, form.as_bytes()).await?;
        let document = scan_reply(&body, 1).ok();
        let member = |key| document.as_ref()?.root().get(key);
        let token = member("access_token")
            .and_then(Value::as_str)
            .filter(|token| status == 200 && header_value::is_plain(token));
        // Only the error's code is repeated: its description may quote the credentials.
        let code = || member("error").and_then(Value::as_str).map_or("no token".into(), |code| shown(&code));
        let token = token.ok_or_else(|| TokenError::Refused { status, code: code() })?;
        let seconds = member("expires_in").and_then(|seconds| seconds.text().parse::<u32>().ok()).unwrap_or(300);
        let lifetime_ms = u64::from(seconds) * 1000;
        Ok((token.into_owned(), worker.now_ms() + lifetime_ms - (lifetime_ms / 10).min(60_000)))
    }
}
