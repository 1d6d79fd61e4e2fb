//! Replies that their clients do not read fill Envoy's heap only up to a bound.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use toolweir_testkit::net::{Gateway, Served};
use toolweir_testkit::{Answer, McpServer, PATIENCE, Part, Rest, Service, eventually};

use crate::support::{ENVOY_VERSIONS, before_mcp, notes_config, with_notes};

const REPLY_MIB: usize = 12;

/// Posts a note, and reads no more than the start of the answer.
fn stalled_reader(gateway: &Gateway) -> (TcpStream, String) {
    let request = gateway.modern().call_request("echo", json!({ "text": "large" }));
    let mut socket = TcpStream::connect(gateway.url.split('/').nth(2).unwrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers: String = request.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("POST /mcp HTTP/1.1\r\nhost: a\r\n{headers}content-length: {}\r\n\r\n", request.body.len());
    socket.write_all(&[head.into_bytes(), request.body].concat()).unwrap();
    let mut start = [0; 2048];
    let length = socket.read(&mut start).unwrap();
    (socket, String::from_utf8_lossy(&start[..length]).into_owned())
}

#[test]
fn large_replies_are_refused_until_the_stalled_readers_are_disconnected() {
    let service = Served::start(Rest::new(|request| match &*request.method {
        "POST" => Answer::bytes(200, "text/plain", vec![b'a'; REPLY_MIB << 20]),
        _ => Answer::bytes(200, "text/plain", "noted"),
    }));
    for on_version in ENVOY_VERSIONS {
        let gateway = on_version(with_notes(notes_config(&service.url()))).start();

        let mut readers = Vec::new();
        let refusal = loop {
            let (socket, start) = stalled_reader(&gateway);
            if start.contains("short of memory") {
                break start;
            }
            readers.push(socket);
            assert!(readers.len() * REPLY_MIB < 768, "nothing is refused");
        };

        assert!(readers.len() * REPLY_MIB > 200, "only {} were served", readers.len());
        assert!(refusal.contains("did run"), "{refusal}");
        assert_eq!(gateway.modern().call("getNote", json!({})).text(), "noted");
        eventually("the heap has room again", || {
            gateway.admin("/stats?filter=stop_accepting_requests.active").trim_end().ends_with(": 0")
        });
        eventually("a fast reader is served", || {
            gateway.modern().call("echo", json!({ "text": "large" })).result()["isError"] != true
        });
    }
}

#[test]
fn a_reply_that_is_passed_on_unread_is_bounded_too() {
    for has_length in [true, false] {
        let modern = McpServer::modern("s");
        let server = Served::start(Rest::new(move |request| {
            if request.json()["params"]["arguments"]["text"] != "large" {
                return modern.answer(request);
            }
            let body = vec![b' '; REPLY_MIB << 20];
            match has_length {
                true => Answer::bytes(200, "application/json", body),
                false => Answer::stream(200, "text/event-stream", vec![Part::Data(body)]),
            }
        }));
        let gateway = before_mcp(json!(server.url() + McpServer::PATH)).start();

        let mut readers = Vec::new();
        while !gateway.admin("/stats?filter=toolweir_dropped_replies").contains("dropped") {
            readers.push(stalled_reader(&gateway).0);
            assert!(readers.len() * REPLY_MIB < 1024, "nothing is refused");
        }

        assert!(readers.len() * REPLY_MIB > 200, "only {} were served", readers.len());
        assert_eq!(gateway.modern().call("echo", json!({ "text": "small" })).text(), "small");
    }
}
