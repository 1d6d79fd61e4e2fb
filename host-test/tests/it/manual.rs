//! The examples of `docs/testing-filters.md`. A test of the manual holds the page to this file.

use std::time::Duration;

use crate::filters;

use toolweir_host_test::{Config, Filter, Frame, Route};
use toolweir_host_test::{Error, Host, Module, Request, Response};

#[test]
fn a_known_key_becomes_a_user() -> Result<(), Error> {
    let mut host = Host::new(&Module::from_file(filters::path("api_key"))?)?;
    host.cluster("auth", |_| Response::new(200).with_body("ada"));

    assert_eq!(host.send(Request::get("/")).status(), 401);
    assert_eq!(host.send(Request::get("/").with_header("x-key", "k1")).status(), 200);
    assert_eq!(host.upstream_requests()[0].header("x-user"), Some("ada"));
    Ok(())
}

#[test]
fn configuring() -> Result<(), Error> {
    let (module, next_in_chain) = (filters::module("api_key"), filters::module("serde_baseline"));

    let filter = Filter::new(&module)
        .configuration(r#"{"limit": 10}"#)
        .env("API_TOKEN", "secret")
        .allow_on_headers_stop_iteration();
    let config = Config::from(filter)
        .filter(Filter::new(&next_in_chain))
        .route(Route::new("admin", "admin-cluster").when_prefix("/admin"))
        .route(Route::new("rest", "shop").timeout(None))
        .workers(4)
        .buffer_limit(64 << 10);

    let mut host = Host::new(config)?;
    host.cluster("auth", |_| Response::new(200).with_body("ada")).cluster("admin-cluster", |_| Response::new(204));
    assert_eq!(host.send(Request::get("/admin").with_header("x-key", "k1").on_worker(3)).status(), 204);
    Ok(())
}

#[test]
fn stepping_by_hand() -> Result<(), Error> {
    let module = filters::module("api_key");

    let mut host = Host::new(Config::from(&module).cluster("auth").route(Route::new("all", "feed").timeout(None)))?;
    let id = host.start(Request::get("/events").with_header("x-key", "k1"));
    host.advance(Duration::from_secs(2));
    host.answer(host.callouts()[0].id, Response::new(200).with_body("ada"));

    host.respond(id, Response::new(200).left_open());
    host.upstream_sends(id, Frame::Data("data: 1\n\n".into(), false));
    assert_eq!(host.exchange(id).reply.as_ref().unwrap().text(), "data: 1\n\n");
    host.disconnect(id);
    Ok(())
}
