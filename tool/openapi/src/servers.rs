//! Where an operation's requests go.

use std::net::Ipv4Addr;

use oxiri::Iri;

use crate::document::{Document, Flaw, Node};
use crate::operation::Operation;
use crate::sources::is_url;
use crate::{Location, Options};

#[derive(Debug, Default)]
pub struct Server {
    /// `scheme://host[:port]`, if it is known.
    pub origin: Option<String>,
    /// Empty, or with a slash at its start and none at its end.
    pub base_path: String,
    /// OpenAPI forbids a query here, but documents have them, and their services need them.
    pub query: Vec<(String, String)>,
    /// Whether the operation names another origin than the document's own.
    pub is_foreign: bool,
}

impl Server {
    /// The server that [`Options::url`] names.
    pub fn given(url: &str) -> Result<Self, String> {
        let is_plain = |url: Iri<&str>| url.query().is_none() && url.fragment().is_none();
        let server = Self::split(url);
        if server.origin.is_some() && Iri::parse(url).is_ok_and(is_plain) {
            Ok(server)
        } else {
            Err("`url` must look like https://host:port/path, with no user, query or fragment".into())
        }
    }

    /// The first server of the operation, else of its path, else of the document, with `given` in place of what it says.
    pub fn of(document: &Document, operation: &Operation, options: &Options, given: &Self) -> Self {
        let url = match operation.server(document) {
            Some(server) => expand(document, server, options),
            None if document.swagger => swagger_url(document, operation),
            None => "/".into(),
        };
        let url = absolute(&document.location, &url);
        let (own, main) = (Self::split(&url), Self::main(document, options).origin);
        let is_foreign = given.origin.is_none() && main.is_some() && own.origin.is_some() && own.origin != main;
        let origin = own.origin.or(main.filter(|_| !url.contains("://")));
        Self { origin, is_foreign, ..own }.replaced_by(given)
    }

    /// What a token URL is relative to.
    pub fn main_url(document: &Document, options: &Options, given: &Self) -> Option<String> {
        Self::main(document, options).replaced_by(given).url()
    }

    pub fn url(&self) -> Option<String> {
        Some(format!("{}{}", self.origin.as_ref()?, self.base_path))
    }

    /// The document's own first server.
    fn main(document: &Document, options: &Options) -> Self {
        let first = document.root.list("servers").first();
        first.map_or_else(Self::default, |server| {
            Self::split(&absolute(&document.location, &expand(document, server, options)))
        })
    }

    fn replaced_by(self, given: &Self) -> Self {
        let base_path = if given.base_path.is_empty() { self.base_path } else { given.base_path.clone() };
        Self { origin: given.origin.clone().or(self.origin), base_path, ..self }
    }

    fn split(url: &str) -> Self {
        let url = url.split('#').next().unwrap_or_default();
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let path_start = url.find("://").map_or(0, |at| url[at + 3..].find('/').map_or(url.len(), |end| at + 3 + end));
        let (origin, path) = url.split_at(path_start);
        let has_host = |url: Iri<&str>| url.authority().is_some_and(is_host_and_port);
        let is_usable = is_url(origin) && Iri::parse(origin).is_ok_and(has_host);
        let mut segments = Vec::new();
        for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            if segment == ".." { _ = segments.pop() } else { segments.push(segment) }
        }
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self {
            origin: is_usable.then(|| origin.to_ascii_lowercase()),
            base_path: segments.into_iter().flat_map(|segment| ["/", segment]).collect(),
            query: pairs.filter(|(name, value)| !name.is_empty() && !value.starts_with('{')).collect(),
            is_foreign: false,
        }
    }
}

/// Whether a proxy can connect to it: a URL's grammar allows any digits as a port, and more in a name than DNS does.
fn is_host_and_port(authority: &str) -> bool {
    let (host, port) = authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, "80"));
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    (is_name || host.starts_with('[')) && port.parse::<std::num::NonZeroU16>().is_ok()
}

/// A URL as a document has it, resolved against `base` if that is a URL too.
pub fn absolute(base: &Location, url: &str) -> String {
    let first = url.split(['/', '?']).next().unwrap_or_default();
    // `api.example.com` is a host, and `v1.0` a path.
    let is_domain = first.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic));
    let is_host = is_domain || first.contains(':') || first.parse::<Ipv4Addr>().is_ok();
    let lacks_only_scheme = !url.contains("://") && !first.starts_with('.') && is_host;
    match base {
        _ if lacks_only_scheme => format!("https://{url}"),
        Location::Url(_) => base.join(url).map_or_else(|_| url.into(), |url| url.to_string()),
        Location::File(_) if url.starts_with("//") => format!("https:{url}"),
        Location::File(_) => url.into(),
    }
}

fn expand(document: &Document, server: &Node, options: &Options) -> String {
    let value_of = |name: &str| {
        let listed =
            || server.get("variables")?.get(name).and_then(|one| one.get("default").or(one.list("enum").first()));
        options.server_variables.get(name).map(String::as_str).or_else(|| listed()?.as_text())
    };
    let mut url = String::new();
    for piece in server.text("url").or(server.as_text()).unwrap_or("/").split_inclusive('}') {
        let variable = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        let parts = variable.and_then(|(before, name)| Some([before, value_of(name)?])).unwrap_or([piece, ""]);
        if document.budget().spend_on_text(parts[0].len() + parts[1].len()) {
            url.extend(parts);
        }
    }
    // A variable at the start stands for the origin. Others in the path may be the operation's parameters.
    let lacks_origin = url.starts_with('{') && !url.contains("://");
    if lacks_origin || url.split_once('?').is_some_and(|(_, query)| query.contains("={")) {
        document.warn(server, format!("`{url}` has a variable with no value; set `server_variables` or `url`"));
    }
    if lacks_origin {
        url.drain(..url.find('/').unwrap_or(url.len()));
    }
    url
}

fn swagger_url(document: &Document, operation: &Operation) -> String {
    let base_path = document.root.text("basePath").unwrap_or_default().trim_start_matches('/');
    let schemes = operation.node.get("schemes").or(document.root.get("schemes")).map_or(&[][..], Node::items);
    let offers = |scheme: &&str| {
        schemes.iter().any(|listed| listed.as_text().is_some_and(|listed| listed.eq_ignore_ascii_case(scheme)))
    };
    match (document.root.text("host"), ["https", "http"].into_iter().find(offers)) {
        (None, _) => format!("/{base_path}"),
        (Some(host), _) if host.contains("://") => format!("{host}/{base_path}"),
        (Some(host), Some(scheme)) => format!("{scheme}://{host}/{base_path}"),
        (Some(host), None) => format!("//{host}/{base_path}"),
    }
}

/// Refuses a value for a variable that no server has, since the call would go to the default in silence.
pub fn check_variables(document: &Document, operations: &[Operation], options: &Options) -> Result<(), Flaw> {
    let owners = operations
        .iter()
        .flat_map(|operation| [operation.node, operation.items[0], operation.items[1]])
        .chain([&document.root]);
    let urls = owners.filter_map(|owner| owner.list("servers").first()?.text("url"));
    match options.server_variables.keys().find(|name| !urls.clone().any(|url| url.contains(&format!("{{{name}}}")))) {
        Some(name) => {
            let cause = format!("`server_variables` sets `{name}`, which no server's URL has");
            Err(Flaw::in_setting(&["server_variables", name], cause))
        }
        None => Ok(()),
    }
}
