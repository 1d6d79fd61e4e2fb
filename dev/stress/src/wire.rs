//! HTTP/1.1 for the backends, written by hand so that it can go wrong at any byte.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use toolweir_testkit::{Answer, Request};

/// Where in a reply a backend stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    BeforeHeaders,
    InHeaders,
    InBody,
    /// An MCP server answers in SSE, and stops in its last event. To any other backend this is [`Point::InBody`].
    InEvent,
    /// When the connection is idle again.
    AfterReply,
}

impl Point {
    pub const ALL: [Self; 5] = [Self::BeforeHeaders, Self::InHeaders, Self::InBody, Self::InEvent, Self::AfterReply];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Close,
    Reset,
    GoOn,
}

#[derive(Debug, Clone, Copy)]
pub struct Fault {
    pub at: Point,
    /// Cut short if the gateway hangs up.
    pub wait: Duration,
    pub then: Then,
}

/// How one reply differs from a sound one.
#[derive(Debug, Clone, Default)]
pub struct Quirk {
    pub fault: Option<Fault>,
    /// Bytes to put after the reply's last nonce. A large number makes a reply that never ends.
    pub padding: usize,
    /// A 1xx status to send first.
    pub interim: Option<u16>,
    pub instead: Option<Answer>,
}

impl From<Fault> for Quirk {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

pub async fn read_request(socket: &mut (impl AsyncBufRead + Unpin)) -> Option<Request> {
    let start = read_line(socket).await?;
    let mut words = start.split(' ');
    let mut request = Request::new(words.next()?).with_target(words.next()?);
    while let Some((name, value)) = read_line(socket).await?.split_once(": ") {
        request.headers.append(name, value);
    }
    if let Some(length) = request.header("content-length") {
        request.body = vec![0; length.parse().ok()?];
        socket.read_exact(&mut request.body).await.ok()?;
    } else if request.header("transfer-encoding").is_some() {
        loop {
            let length = u64::from_str_radix(&read_line(socket).await?, 16).ok()?;
            socket.take(length).read_to_end(&mut request.body).await.ok()?;
            read_line(socket).await?;
            if length == 0 {
                break;
            }
        }
    }
    Some(request)
}

async fn read_line(socket: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = String::new();
    socket.read_line(&mut line).await.ok()?;
    line.strip_suffix("\r\n").map(str::to_owned)
}

/// Sends an answer, and says what is to become of the connection.
pub async fn write_answer(
    socket: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    answer: &Answer,
    quirk: &Quirk,
) -> io::Result<Then> {
    let body = answer.body();
    let is_chunked = quirk.padding > 0 || answer.headers.get("content-type") == Some("text/event-stream");
    let mut head = quirk.interim.map_or_else(String::new, |status| format!("HTTP/1.1 {status} Soon\r\n\r\n"));
    head += &format!("HTTP/1.1 {} Done\r\n", answer.status);
    for (name, value) in answer.headers.iter().filter(|(name, _)| *name != "content-length") {
        head.extend([name, ": ", value, "\r\n"]);
    }
    let (length, end) = (body.len() + quirk.padding, if is_chunked { "\r\n0\r\n\r\n" } else { "" });
    head += &match is_chunked {
        true => format!("transfer-encoding: chunked\r\n\r\n{length:x}\r\n"),
        false => format!("content-length: {length}\r\n\r\n"),
    };
    let bytes = [head.as_bytes(), &body, end.as_bytes()].concat();

    let mut sent = 0;
    if quirk.padding > 0 {
        let text = String::from_utf8_lossy(&bytes);
        let nonce = text.rfind("nonce-").expect("a nonce to pad");
        sent = nonce + text[nonce..].find('"').expect("the end of its string");
        socket.write_all(&bytes[..sent]).await?;
        static PADDING: [u8; 1 << 16] = [b'x'; 1 << 16];
        for done in (0..quirk.padding).step_by(PADDING.len()) {
            socket.write_all(&PADDING[..PADDING.len().min(quirk.padding - done)]).await?;
        }
    }
    if let Some(fault) = quirk.fault {
        let stop = match fault.at {
            Point::BeforeHeaders => 0,
            Point::InHeaders => 25,
            Point::InBody | Point::InEvent => bytes.len() - end.len() - 6,
            Point::AfterReply => bytes.len(),
        };
        socket.write_all(&bytes[sent..stop.max(sent)]).await?;
        socket.flush().await?;
        sent = stop.max(sent);
        // A server that closes an idle connection has not read the next request, which would make this a broken call.
        let hung_up = fault.at != Point::AfterReply && timeout(fault.wait, socket.fill_buf()).await.is_ok();
        if hung_up || fault.then != Then::GoOn {
            return Ok(if hung_up { Then::Close } else { fault.then });
        }
    }
    socket.write_all(&bytes[sent..]).await?;
    socket.flush().await.map(|()| Then::GoOn)
}
