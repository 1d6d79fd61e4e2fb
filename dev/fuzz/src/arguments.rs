//! A tool of the shop, `%%`, and its arguments: no value can move the request or replace what the config fixes.

use percent_encoding::percent_decode_str;
use toolweir_json::scan;

use crate::fixture::{SECRET, call, shop};
use crate::halves;

pub fn check(input: &[u8]) {
    let (name, arguments) = halves(input);
    let Some((_, tool)) = str::from_utf8(name).ok().and_then(|name| shop().find(name)) else { return };
    let Some(request) = call(shop(), tool, arguments) else { return };

    let (path, query) = request.path.split_once('?').unwrap();
    let segments: Vec<_> = path.split('/').skip(1).collect();
    assert_eq!(segments[..2], ["v1", &*tool.name], "{path}");
    match &*tool.name {
        "path" => assert_eq!(segments.len(), 6, "{path}"),
        "file" => assert_eq!(segments.last(), Some(&"raw"), "{path}"),
        _ => assert_eq!(segments.len(), 2, "{path}"),
    }
    let moves = |segment: &&str| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "" | "." | "..");
    assert!(!segments.iter().any(moves), "{path}");
    assert_eq!(values_in(query.as_bytes(), "key"), [SECRET], "{query}");
    assert_eq!(values_in(query.as_bytes(), "tenant"), ["acme"], "{query}");
    if tool.name == "query" {
        assert_eq!(values_in(query.as_bytes(), "deep[owner]"), ["ann"], "{query}");
    }

    let header = |wanted| request.headers.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| value);
    let cookies = header("cookie").flat_map(|cookies| cookies.split(';')).filter_map(|one| one.trim().split_once('='));
    assert!(cookies.filter(|(name, _)| *name == "sid").eq([("sid", SECRET)]), "{request:?}");

    let body = &request.body;
    match &*tool.name {
        "json" | "template" => {
            let document = scan(body).or_else(|_| toolweir_json::scan_reply(body, 1)).unwrap();
            let roles = document.root().members().filter(|(key, _)| key.text().eq_ignore_ascii_case("role"));
            assert!(roles.map(|(_, role)| role.raw()).eq([r#""user""#]), "{}", document.root().raw());
        }
        "form" => assert_eq!(values_in(body, "role"), ["user"], "{request:?}"),
        "multipart" => {
            let boundary = header("content-type").next().unwrap().rsplit('=').next().unwrap();
            let (body, delimiter) = (String::from_utf8_lossy(body), format!("--{boundary}\r\n"));
            let heads = body.split(&delimiter).filter_map(|part| part.split_once("\r\n\r\n"));
            let heads: Vec<_> = heads.map(|(head, _)| head.to_ascii_lowercase()).collect();
            assert!(heads.iter().all(|head| head.starts_with("content-disposition") && head.lines().count() <= 2));
            assert_eq!(heads.iter().filter(|head| head.contains(" name=\"role\"")).count(), 1, "{body}");
        }
        _ => {}
    }
}

fn values_in(pairs: &[u8], name: &str) -> Vec<String> {
    let named = form_urlencoded::parse(pairs).filter(|(key, _)| key.eq_ignore_ascii_case(name));
    named.map(|(_, value)| value.into_owned()).collect()
}
