//! One Higress tool as an operation and its shaping. An error is the reason why it cannot come over.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use toolweir_openapi::{ArgumentShaping, Shaping};

use crate::higress::{Argument, Server, Tool, filled};
use crate::template::{Rewriter, Variables};

const FORM: &str = "application/x-www-form-urlencoded";

pub struct Converted {
    /// Absent when the URL is only a path, which Higress sends to the route's service.
    pub origin: Option<String>,
    pub path: String,
    /// In lower case.
    pub method: String,
    pub operation: Value,
    pub shaping: Shaping,
    pub variables: Variables,
}

struct Converter<'t> {
    server: &'t Server,
    tool: &'t Tool,
    rewriter: Rewriter<'t>,
    /// Where each argument is declared: a value of OpenAPI's `in`, or `body`. Templates alone use those that are absent.
    places: BTreeMap<&'t str, &'t str>,
    parameters: Vec<Value>,
    shaping: Shaping,
}

pub fn convert(server: &Server, tool: &Tool) -> Result<Converted, String> {
    let request = &tool.request_template;
    let url = filled(&request.url).ok_or("it makes no request: its response template is the answer")?;
    if filled(&tool.response_template.body).or(filled(&tool.error_response_template)).is_some() {
        return Err("it has a response template".into());
    }
    let downstream = tool.security.as_ref().or(server.default_downstream_security.as_ref());
    if server.passthrough_auth_header || downstream.is_some_and(|security| security.passthrough) {
        return Err("it passes the caller's credential on; set `credentials: caller` on a backend for it".into());
    }
    let shaping = Shaping {
        prepend: filled(&tool.response_template.prepend_body).map(Into::into),
        append: filled(&tool.response_template.append_body).map(Into::into),
        ..Shaping::default()
    };
    let places = tool.args.iter().filter_map(|argument| Some((argument.name.as_str(), place(tool, argument)?)));
    let rewriter = Rewriter::new(server, &tool.args);
    let mut converter = Converter { server, tool, rewriter, places: places.collect(), parameters: Vec::new(), shaping };

    let (origin, path) = converter.url(url.trim())?;
    let content_type = converter.headers()?;
    converter.security()?;
    let mut operation = json!({ "operationId": tool.name, "description": filled(&tool.description) });
    operation["requestBody"] = converter.body(content_type)?;
    converter.arguments(&path);
    operation["parameters"] = converter.parameters.into();
    operation["responses"] = json!({ "200": { "description": "Success" } });
    if let Some(schema) = &tool.output_schema {
        operation["responses"]["200"]["content"] = json!({ "application/json": { "schema": schema } });
    }
    let method = filled(&request.method).unwrap_or("get").to_ascii_lowercase();
    let (shaping, variables) = (converter.shaping, converter.rewriter.variables);
    Ok(Converted { origin, path, method, operation: without_blanks(operation), shaping, variables })
}

fn place<'t>(tool: &Tool, argument: &'t Argument) -> Option<&'t str> {
    let request = &tool.request_template;
    let place = match argument.position.as_deref() {
        Some(place @ ("path" | "query" | "header" | "cookie" | "body")) => place,
        _ if request.args_to_url_param => "query",
        _ if request.args_to_json_body || request.args_to_form_body => "body",
        _ => return None,
    };
    (place != "body" || filled(&request.body).is_none()).then_some(place)
}

impl<'t> Converter<'t> {
    fn url(&mut self, url: &'t str) -> Result<(Option<String>, String), String> {
        let origin_end = url
            .find("://")
            .filter(|_| !url.starts_with('/'))
            .map_or(0, |scheme| url[scheme + 3..].find(['/', '?']).map_or(url.len(), |end| scheme + 3 + end));
        let (origin, target) = url.split_at(origin_end);
        if origin.contains('{') || origin.is_empty() && !target.starts_with('/') {
            return Err("its host is not fixed, and the proxy must know each host beforehand".into());
        }
        let target = self.rewriter.text(target)?;
        let target = target.split('#').next().unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = self.path(path)?;
        for (key, value) in pairs(query)? {
            self.query_pair(key, value)?;
        }
        Ok(((!origin.is_empty()).then(|| origin.into()), if path.is_empty() { "/".into() } else { path }))
    }

    /// Each placeholder becomes a variable: the argument itself if it goes nowhere else, or one that a template fills.
    fn path(&mut self, mut rest: &str) -> Result<String, String> {
        let mut path = String::new();
        while let Some((before, inside, after)) = rest
            .split_once("{{")
            .and_then(|(before, rest)| rest.split_once("}}").map(|(inside, after)| (before, inside, after)))
        {
            let argument = self.tool.args.iter().find(|argument| inside.strip_prefix("args.") == Some(&argument.name));
            let variable = match argument {
                Some(argument) if *self.places.entry(&argument.name).or_insert("path") == "path" => {
                    argument.name.clone()
                }
                _ => {
                    let variable = inside.replace('.', "_");
                    if self.shaping.request.path.insert(variable.clone(), format!("{{{{{inside}}}}}")).is_none() {
                        self.parameters.push(json!({ "name": variable, "in": "path", "required": true, "schema": {} }));
                    }
                    variable
                }
            };
            path += &format!("{before}{{{variable}}}");
            rest = after;
        }
        path += rest;
        let variables = path.split('{').skip(1).map(|rest| rest.split('}').next().unwrap_or_default());
        let is_filled =
            |name: &&str| self.places.get(name) == Some(&"path") || self.shaping.request.path.contains_key(*name);
        match variables.into_iter().find(|name| !is_filled(name)) {
            Some(name) => Err(format!("`{{{name}}}` in its URL is no argument with `position: path`")),
            None => Ok(path),
        }
    }

    fn query_pair(&mut self, key: String, mut value: String) -> Result<(), String> {
        for (name, _) in self.places.iter().filter(|(_, place)| **place == "path") {
            value = value.replace(&format!("{{{name}}}"), &format!("{{{{args.{name}}}}}"));
        }
        let namesake = self.tool.args.iter().find(|argument| argument.name == key);
        match namesake.map(|argument| (argument, self.places.get(key.as_str()).copied())) {
            Some((argument, None | Some("query"))) if value == format!("{{{{args.{key}}}}}") => {
                self.places.insert(&argument.name, "query");
            }
            // The argument takes the place of the URL's value when it is given.
            Some((argument, Some("query"))) if !value.contains("{{") => {
                self.change(argument).default = Some(value.into());
            }
            Some((_, Some("query"))) => return Err(format!("both its URL and an argument set `{key}` in the query")),
            _ => drop(self.shaping.request.query.insert(key, value)),
        }
        Ok(())
    }

    /// Returns the `Content-Type`, which in OpenAPI belongs to the body.
    fn headers(&mut self) -> Result<Option<&'t str>, String> {
        let mut content_type = None;
        for header in self.tool.request_template.headers.iter().filter(|header| !header.key.is_empty()) {
            let value = header.value.as_deref().unwrap_or_default();
            if header.key.eq_ignore_ascii_case("content-type") && !value.contains("{{") {
                content_type = Some(value);
            } else {
                let template = self.rewriter.text(value)?;
                self.header(&header.key, template)?;
            }
        }
        // OpenAPI ignores parameters of these names.
        for argument in &self.tool.args {
            let is_ignored = ["accept", "authorization"].iter().any(|name| argument.name.eq_ignore_ascii_case(name));
            if is_ignored && self.places.get(argument.name.as_str()) == Some(&"header") {
                self.places.remove(argument.name.as_str());
                self.header(&argument.name, format!("{{{{args.{}}}}}", argument.name))?;
            }
        }
        Ok(content_type)
    }

    fn header(&mut self, name: &str, template: String) -> Result<(), String> {
        let as_argument = self.places.iter().filter(|(_, place)| **place == "header").map(|(name, _)| *name);
        let mut others = self.shaping.request.headers.keys().map(String::as_str).chain(as_argument);
        if others.any(|other| other.eq_ignore_ascii_case(name)) {
            return Err(format!("it sends the header `{name}` twice"));
        }
        self.shaping.request.headers.insert(name.into(), template);
        Ok(())
    }

    fn security(&mut self) -> Result<(), String> {
        let own = self.tool.request_template.security.as_ref().filter(|security| !security.id.is_empty());
        let Some(security) = own.or(self.server.default_upstream_security.as_ref()) else { return Ok(()) };
        let id = &security.id;
        let scheme = self.server.security_schemes.iter().find(|scheme| scheme.id == *id);
        let scheme = scheme.ok_or_else(|| format!("the security scheme `{id}` is not defined"))?;
        let form = if scheme.scheme == "basic" { ", as user:password in base64" } else { "" };
        let secret = match own.and_then(|own| filled(&own.credential)) {
            Some(_) => self
                .rewriter
                .variable(&format!("{}_{id}", self.tool.name), format!("the credential of `{}`{form}", self.tool.name)),
            None => self.rewriter.variable(id, format!("the credential of the scheme `{id}`{form}")),
        }?;
        match (scheme.kind.as_str(), scheme.scheme.as_str(), scheme.place.as_str()) {
            ("http", "bearer", _) => self.header("Authorization", format!("Bearer {secret}")),
            ("http", "basic", _) => self.header("Authorization", format!("Basic {secret}")),
            ("apiKey", _, "header") => self.header(&scheme.name, secret),
            ("apiKey", _, "query") => {
                self.shaping.request.query.insert(scheme.name.clone(), secret);
                Ok(())
            }
            _ => Err(format!("the security scheme `{id}` is of no kind that Higress sends")),
        }
    }

    /// The operation's `requestBody`, or null.
    fn body(&mut self, content_type: Option<&str>) -> Result<Value, String> {
        let request = &self.tool.request_template;
        let says = |part| content_type.is_some_and(|media| media.to_ascii_lowercase().contains(part));
        let is_form = request.args_to_form_body || says(FORM) && !request.args_to_json_body;
        let media_type = match content_type {
            Some(media) if says(if is_form { FORM } else { "json" }) => media,
            Some(media) if filled(&request.body).is_some() => return Err(format!("its body template is {media}")),
            _ if is_form => FORM,
            _ => "application/json",
        };
        if let Some(template) = filled(&request.body) {
            self.shaping.request.body = Some(match is_form {
                true => Value::from_iter(pairs(self.rewriter.text(template)?.trim())?).to_string(),
                false => self.rewriter.json(template)?,
            });
            // Any other schema would make an argument `body`, which may be the name of one of the tool's own.
            return Ok(json!({ "required": true, "content": { media_type: { "schema": { "type": "object" } } } }));
        }
        let members: Vec<_> =
            self.tool.args.iter().filter(|one| self.places.get(&*one.name) == Some(&"body")).collect();
        let required: Vec<_> = members.iter().filter(|member| member.required).map(|member| &member.name).collect();
        let always = request.args_to_json_body || request.args_to_form_body || !required.is_empty();
        if members.is_empty() && !always {
            return Ok(Value::Null);
        }
        let properties: Map<_, _> = members.iter().map(|member| (member.name.clone(), schema(member))).collect();
        let as_json = members.iter().filter(|member| is_form && member.is_structured());
        let encoding = as_json.map(|member| (member.name.clone(), json!({ "contentType": "application/json" })));
        let schema =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        let media = without_blanks(json!({ "schema": without_blanks(schema), "encoding": Map::from_iter(encoding) }));
        Ok(json!({ "required": always, "content": { media_type: media } }))
    }

    fn arguments(&mut self, path: &str) {
        for argument in &self.tool.args {
            let name = argument.name.as_str();
            let place = self.places.get(name).copied();
            let place = place.filter(|place| *place != "path" || path.contains(&format!("{{{name}}}")));
            if let Some(default) = &argument.default {
                self.change(argument).default = Some(default.clone());
            }
            let in_path = place == Some("path") || self.shaping.request.path.contains_key(&format!("args_{name}"));
            if in_path && argument.kind() == "string" {
                self.change(argument).slashes = true;
            }
            match place {
                Some("body") => continue,
                Some(_) => {}
                None => self.change(argument).template_only = true,
            }
            let required = argument.required || place == Some("path");
            let mut parameter = json!({ "name": name, "in": place.unwrap_or("query"), "required": required });
            match argument.is_structured() {
                true => parameter["content"] = json!({ "application/json": { "schema": schema(argument) } }),
                false => parameter["schema"] = schema(argument),
            }
            self.parameters.push(parameter);
        }
    }

    fn change(&mut self, argument: &Argument) -> &mut ArgumentShaping {
        self.shaping.arguments.entry(argument.name.clone()).or_default()
    }
}

/// The decoded pairs of a query or a form.
fn pairs(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut pairs = BTreeMap::new();
    for (key, value) in form_urlencoded::parse(text.as_bytes()) {
        if key.contains('{') || pairs.insert(key.to_string(), value.into_owned()).is_some() {
            return Err(format!("the key `{key}` in its query or form is repeated or not fixed"));
        }
    }
    Ok(pairs)
}

fn schema(argument: &Argument) -> Value {
    let only_for = |kind, keyword: &Option<Value>| keyword.clone().filter(|_| argument.kind() == kind);
    without_blanks(json!({
        "type": argument.kind(),
        "description": filled(&argument.description),
        "enum": argument.values,
        "items": only_for("array", &argument.items),
        "properties": only_for("object", &argument.properties),
    }))
}

/// An object without the members that are null or empty.
fn without_blanks(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    object
}
