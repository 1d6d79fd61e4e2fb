//! Requests and responses from files, in the form that [`written`] reads.

use anyhow::{Error, Result};
use toolweir_host_test::{Message, Request, Response};
use toolweir_sample::written;

pub fn request(file: &[u8]) -> Result<Request> {
    let written::Message { start, headers, body } = written::request(file).map_err(Error::msg)?;
    let mut request = fill(Request::new(start.method, start.path), &headers, body);
    let host = request.header("host").unwrap_or(start.authority).to_owned();
    request.headers.remove("host");
    Ok(if host.is_empty() { request } else { request.with_authority(&host) })
}

pub fn response(file: &[u8]) -> Result<Response> {
    let written::Message { start, headers, body } = written::response(file).map_err(Error::msg)?;
    Ok(fill(Response::new(start), &headers, body))
}

fn fill<Kind>(message: Message<Kind>, headers: &[(&str, &str)], body: &[u8]) -> Message<Kind> {
    let message = headers.iter().fold(message, |message, (name, value)| message.with_header(name, value));
    if body.is_empty() { message } else { message.with_body(body) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_a_request_gives_the_same_one() {
        let expected =
            Request::post("/a?b=http://c").with_header("x-key", "k: 1").with_body("{}\n\n").with_authority("shop");
        for file in [
            "POST /a?b=http://c HTTP/1.1\nHost: shop\nX-Key: k: 1\n\n{}\n\n",
            "\u{feff}\r\nPOST /a?b=http://c\r\nhost:shop\r\nx-key: k: 1\r\nContent-Length: 99\r\n\r\n{}\n\n",
            "POST https://shop/a?b=http://c\nx-key: k: 1\n\n{}\n\n",
        ] {
            assert_eq!(request(file.as_bytes()).unwrap(), expected, "{file}");
        }
        assert_eq!(response(b"HTTP/2 204").unwrap(), Response::new(204));
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause_and_no_cut_of_one_panics() {
        let cases =
            [("", "first line"), ("{\"a\": 1}", "first line"), ("POST /\n{\"a\": 1}", "an empty line comes before")];
        for (file, cause) in cases {
            assert!(request(file.as_bytes()).unwrap_err().to_string().contains(cause), "{file}");
        }
        let file = "\u{feff}POST http://é/é HTTP/1.1\r\né: é\r\n\r\né".as_bytes();
        for (start, end) in (0..file.len()).flat_map(|start| (start..file.len()).map(move |end| (start, end))) {
            assert!(response(&file[start..end]).is_err());
            assert!(request(&file[start..end]).map_or(true, |request| request.path().starts_with('/')));
        }
    }
}
