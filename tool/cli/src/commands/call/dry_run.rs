//! Runs a call up to the first request that would leave the gateway, and prints that.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use toolweir_compiler::Gateway;
use toolweir_host_test::{Exchange, Host, Request, Response};

use super::rounds::{self, Consent};
use super::simulated_caller;
use crate::embedded;

/// The gateway's reply, if it answers the call itself.
pub fn rehearse(gateway: &Gateway, call: &Request, consent: Consent) -> Result<Option<Response>> {
    let mut host = Host::new(embedded::offline(gateway)?)?;
    for cluster in &gateway.topology.clusters {
        host.cluster(&cluster.name, |request| embedded::stand_in_token(request).unwrap_or_else(Response::never));
    }
    let reply = rounds::complete(call, consent, |request| {
        let id = host.start(request);
        let reply = host.exchange(id).reply.clone();
        host.disconnect(id);
        Ok(reply)
    })?;

    let exchange = host.exchanges().pop().context("no call was made")?;
    if let Some(decision) = simulated_caller::decision(exchange) {
        writeln!(io::stdout(), "{decision}")?;
    }
    let unanswered = host.callouts().iter().find(|callout| embedded::stand_in_token(&callout.request).is_none());
    let (cluster, request) = match (exchange, unanswered) {
        (Exchange { cluster: Some(cluster), upstream: Some(request), .. }, _) => (cluster, request),
        _ if reply.is_some() => {
            eprintln!("note: the gateway answers this call itself");
            return Ok(reply);
        }
        (_, Some(callout)) => {
            eprintln!("note: the gateway would ask this first, and what follows depends on the answer");
            (&callout.cluster, &callout.request)
        }
        _ => bail!("the gateway neither sent nor answered anything"),
    };
    let tls = gateway.topology.clusters.iter().any(|other| other.name == *cluster && other.tls.is_some());
    print_request(request, if tls { "https" } else { "http" })?;
    Ok(None)
}

fn print_request(request: &Request, scheme: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let authority = request.header(":authority").unwrap_or_default();
    writeln!(out, "{} {scheme}://{authority}{}", request.method(), request.path())?;
    for (name, value) in request.headers.iter().filter(|(name, _)| !name.starts_with(b":")) {
        out.write_all(&[name, b": ", value, b"\n"].concat())?;
    }
    match request.body() {
        body if body.is_empty() => Ok(()),
        body => out.write_all(&[b"\n", &body[..], b"\n"].concat()),
    }
}
