//! What load balancers and tracers add to a request. It says nothing of who is calling, and much of it is new each time.
//!
//! Identity proxies use the same prefixes (`cf-access-`, `x-amzn-oidc-`, `x-forwarded-user`), so these lists name
//! headers one by one.

use crate::Headers;

const HEADER_PREFIXES: &[&str] = &["ot-tracer-", "x-datadog-", "x-instana-", "x-stainless-"];

const COOKIE_PREFIXES: &[&str] = &[
    "AWSALB",
    "AWSELB",
    "ARRAffinity",
    "ApplicationGatewayAffinity",
    "BIGipServer",
    "GCLB=",
    "GCILB=",
    "__cf",
    "_cfuvid=",
];

pub(crate) fn is_header(name: &[u8]) -> bool {
    matches!(
        name,
        b"akamai-origin-hop"
            | b"cdn-loop"
            | b"cf-ipcountry"
            | b"cf-ray"
            | b"cf-visitor"
            | b"correlation-context"
            | b"elastic-apm-traceparent"
            | b"fly-request-id"
            | b"grpc-trace-bin"
            | b"newrelic"
            | b"request-context"
            | b"request-id"
            | b"sentry-trace"
            | b"sw8"
            | b"uber-trace-id"
            | b"via"
            | b"x-amz-cf-id"
            | b"x-amzn-trace-id"
            | b"x-appgw-trace-id"
            | b"x-arr-log-id"
            | b"x-azure-ref"
            | b"x-client-trace-id"
            | b"x-cloud-trace-context"
            | b"x-correlation-id"
            | b"x-dynatrace"
            | b"x-forwarded-port"
            | b"x-forwarded-server"
            | b"x-kong-request-id"
            | b"x-ms-client-request-id"
            | b"x-ot-span-context"
            | b"x-queue-start"
            | b"x-request-start"
            | b"x-timer"
            | b"x-trace-id"
            | b"x-varnish"
            | b"x-vercel-id"
            // Higress stamps each request with these two.
            | b"req-start-time"
            | b"req-arrive-time"
    ) || starts_with_any(name, HEADER_PREFIXES)
}

/// Each `name=value` of a request's cookies, less those that a balancer set.
pub fn own_cookies(headers: &Headers) -> impl Iterator<Item = &[u8]> {
    let cookies = headers.all("cookie").flat_map(|line| line.split(|&byte| byte == b';'));
    cookies.map(<[u8]>::trim_ascii).filter(|cookie| !cookie.is_empty() && !starts_with_any(cookie, COOKIE_PREFIXES))
}

fn starts_with_any(text: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix.as_bytes()))
}
