//! Every kind of backend, behind one plain and one TLS listener.
//!
//! A path is `/PLACE/KIND/...`. The kind picks the service. The place means nothing, except that a test can break what
//! is asked there and leave the others alone.

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use toolweir_testkit::net::{Authority, Connection, Endpoint, Etcd, RUNTIME};
use toolweir_testkit::{Answer, McpServer, Request, Service};

use crate::notes;
use crate::rig::Nonce;
use crate::wire::{Point, Quirk, Then, read_request, write_answer};

pub struct Backends {
    pub authority: Authority,
    services: Arc<Services>,
    plain: (SocketAddr, JoinHandle<()>),
    secure: (SocketAddr, JoinHandle<()>),
}

struct Services {
    modern: McpServer,
    legacy: McpServer,
    etcd: OnceLock<Endpoint>,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    /// By a nonce, or by `PLACE STEP`. Each is used once.
    quirks: HashMap<String, VecDeque<Quirk>>,
    /// By nonce.
    writes: Vec<u8>,
    /// The caller of each open session on the legacy server.
    owners: HashMap<String, Option<String>>,
    wrongs: Vec<String>,
}

impl Backends {
    pub fn start() -> Self {
        let (modern, legacy) = (McpServer::modern("new"), McpServer::legacy("old"));
        let services = Arc::new(Services { modern, legacy, etcd: OnceLock::new(), records: Mutex::default() });
        let authority = Authority::new("stress");
        let (for_plain, for_secure, tls) =
            (services.clone(), services.clone(), authority.acceptor_for("127.0.0.1", false));
        let plain = listen(move |mut socket| {
            let services = for_plain.clone();
            async move { (services.serve(&mut socket).await, socket) }
        });
        let secure = listen(move |mut socket| {
            let (services, tls) = (for_secure.clone(), tls.clone());
            async move {
                let Ok(secured) = tls.accept(&mut socket).await else { return (Then::Close, socket) };
                (services.serve(secured).await, socket)
            }
        });
        Self { authority, services, plain, secure }
    }

    /// `kind` is `rest`, `modern`, `legacy`, `token` or `etcd`.
    pub fn url(&self, place: &str, kind: &str) -> String {
        format!("http://{}/{place}/{kind}", self.plain.0)
    }

    pub fn secure_url(&self, place: &str, kind: &str) -> String {
        format!("https://{}/{place}/{kind}", self.secure.0)
    }

    /// Starts the etcd that requests of that kind are handed to.
    pub fn start_etcd(&self) -> Etcd {
        let etcd = Etcd::start();
        self.services.etcd.set(Endpoint::new(&format!("http://{}", etcd.addresses[0]))).expect("one etcd");
        etcd
    }

    /// Spoils the reply to the next request with this nonce, or at `PLACE STEP`. A step is an MCP method, or a kind.
    pub fn arm(&self, site: impl ToString, quirk: impl Into<Quirk>) {
        self.services.records().quirks.entry(site.to_string()).or_default().push_back(quirk.into());
    }

    pub fn is_armed(&self, site: impl ToString) -> bool {
        self.services.records().quirks.contains_key(&site.to_string())
    }

    pub fn disarm(&self, site: impl ToString) {
        self.services.records().quirks.remove(&site.to_string());
    }

    pub fn has_written(&self, nonce: Nonce) -> bool {
        self.services.records().writes.get(nonce.0).is_some_and(|count| *count > 0)
    }

    /// Sessions that the gateway opened for one request, and must close.
    pub fn anonymous_sessions(&self) -> usize {
        self.services.records().owners.values().filter(|owner| owner.is_none()).count()
    }

    pub fn assert_nothing_wrong(&self) {
        let wrongs = std::mem::take(&mut self.services.records().wrongs);
        assert!(wrongs.is_empty(), "{} times: {:?}", wrongs.len(), &wrongs[..wrongs.len().min(10)]);
    }
}

impl Drop for Backends {
    fn drop(&mut self) {
        self.plain.1.abort();
        self.secure.1.abort();
    }
}

fn listen<F: Future<Output = (Then, TcpStream)> + Send + 'static>(
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> (SocketAddr, JoinHandle<()>) {
    let _runtime = RUNTIME.enter();
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    let address = listener.local_addr().unwrap();
    let accepting = async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).ok();
            let served = serve(socket);
            tokio::spawn(async {
                if let (Then::Reset, socket) = served.await {
                    socket.set_zero_linger().ok();
                }
            });
        }
    };
    (address, tokio::spawn(accepting))
}

impl Services {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    async fn serve(&self, socket: impl AsyncRead + AsyncWrite + Unpin) -> Then {
        let mut socket = BufReader::new(socket);
        while let Some(request) = read_request(&mut socket).await {
            let (answer, quirk) = self.answer(request).await;
            match write_answer(&mut socket, quirk.instead.as_ref().unwrap_or(&answer), &quirk).await {
                Ok(Then::GoOn) => {}
                ending => return ending.unwrap_or(Then::Close),
            }
        }
        Then::Close
    }

    async fn answer(&self, mut request: Request) -> (Answer, Quirk) {
        let target = std::mem::take(&mut request.target);
        let mut parts = target.splitn(4, '/').skip(1);
        let [place, kind, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (message, server) = (request.json(), if kind == "modern" { &self.modern } else { &self.legacy });
        let text = [&message["params"]["arguments"]["text"], &message["text"]].into_iter().find_map(Value::as_str);
        let nonce = Nonce::all_in(text.unwrap_or(rest)).next();
        let step = message["method"].as_str().unwrap_or(kind);
        let sites = nonce.map(|nonce| nonce.to_string()).into_iter().chain([format!("{place} {step}")]);
        let quirk = sites.filter_map(|site| self.records().take_quirk(&site)).next().unwrap_or_default();

        request.target = format!("/{rest}");
        let answer = match kind {
            "rest" => notes::answer(&request, nonce),
            "token" => Answer::json(200, &json!({ "access_token": "granted", "expires_in": 3600 })),
            "etcd" => {
                let etcd = Connection::to(self.etcd.get().expect("etcd is started").clone());
                let reply = etcd.exchange(request.clone()).await;
                Answer::bytes(reply.status, "application/json", reply.body)
            }
            _ => {
                request.target = McpServer::PATH.into();
                let answer = server.answer(&request);
                server.forget_requests();
                self.records().follow_session(&request, &answer);
                let streams = match quirk.fault.map(|fault| fault.at) {
                    Some(Point::InBody) => false,
                    Some(Point::InEvent) => true,
                    _ => nonce.is_some_and(|nonce| nonce.0 % 2 == 0),
                };
                framed(answer, streams, &message["params"]["_meta"]["progressToken"])
            }
        };
        if let Some(nonce) = nonce.filter(|_| request.method == "POST" && answer.status == 200) {
            self.records().count_write(nonce);
        }
        (answer, quirk)
    }
}

impl Records {
    fn take_quirk(&mut self, site: &str) -> Option<Quirk> {
        let queue = self.quirks.get_mut(site)?;
        let quirk = queue.pop_front();
        if queue.is_empty() {
            self.quirks.remove(site);
        }
        quirk
    }

    fn count_write(&mut self, nonce: Nonce) {
        self.writes.resize(self.writes.len().max(nonce.0 + 1), 0);
        if std::mem::replace(&mut self.writes[nonce.0], 1) > 0 {
            self.wrongs.push(format!("{nonce} was written again"));
        }
    }

    fn follow_session(&mut self, request: &Request, answer: &Answer) {
        let caller = request.header("x-user").or(request.header("authorization")).map(str::to_owned);
        match (answer.headers.get("mcp-session-id"), request.header("mcp-session-id")) {
            (Some(opened), _) => _ = self.owners.insert(opened.to_owned(), caller),
            (_, Some(closed)) if request.method == "DELETE" => _ = self.owners.remove(closed),
            (_, Some(used)) if self.owners.get(used).is_some_and(|owner| *owner != caller) => {
                self.wrongs.push(format!("{caller:?} was in the session of {:?}", self.owners[used]));
            }
            _ => {}
        }
    }
}

/// A server's result as JSON, or else as SSE with progress first if the request had a token.
fn framed(answer: Answer, streams: bool, progress_token: &Value) -> Answer {
    let body = String::from_utf8(answer.body()).expect("text");
    let Some(start) = body.find('{').filter(|_| answer.status == 200) else { return answer };
    let event = |message: &str| format!("event: message\ndata: {message}\n\n");
    let response = body[start..].trim_end();
    let mut framed = match progress_token {
        _ if !streams => Answer::bytes(200, "application/json", response),
        Value::Null => Answer::bytes(200, "text/event-stream", event(response)),
        token => {
            let params = json!({ "progressToken": token, "progress": 1 });
            let progress = json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
            Answer::bytes(200, "text/event-stream", event(&progress.to_string()) + &event(response))
        }
    };
    answer.headers.get("mcp-session-id").into_iter().for_each(|id| framed.headers.set("mcp-session-id", id));
    framed
}
