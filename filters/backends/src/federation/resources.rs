//! Taking a read or a completion to the server that its URI belongs to.

use toolweir_json::{Value, scan_reply};
use toolweir_mcp::{ListKind, Refusal, method, rounds, shown};
use toolweir_policy::uri::qualified;
use toolweir_runtime::{Failure, Outcome, Request, Response, lacks_resource, map_result};

use super::links::with_uris;
use super::list::List;
use super::member::Member;
use super::members::Federation;
use super::owners::{Offers, has_template_for};
use crate::view::{Listed, View};

impl Federation {
    pub(super) async fn read_resource(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let uri = request.message.name.as_deref();
        let uri = uri.ok_or_else(|| Refusal::InvalidParams("resources/read needs a uri".into()))?;
        let Some(state) = request.message.param(rounds::STATE).map(|state| state.text()) else {
            return self.relay_by_uri(request, uri, view).await;
        };
        // The user's answers are for the server that asked, and no other may see them.
        let (position, own) = state.split_once(':').map_or((&*state, None), |(position, own)| (position, Some(own)));
        let member = self.readable_at(request, uri, view).into_iter().find(|one| position.parse() == Ok(one.position));
        let member = member.ok_or_else(|| Refusal::InvalidParams("requestState is not one of this read".into()))?;
        let text = request.rewritten(&[rounds::STATE], |params| {
            if let Some(own) = own {
                params.string(rounds::STATE, own);
            }
        });
        request.derive(text, async |own| self.ask(member, own, uri).await).await
    }

    /// Asks each server that may own a URI. If their answers differ, or one fails, the right answer is not known.
    pub(super) async fn relay_by_uri(&self, request: &Request<'_>, uri: &str, view: View<'_>) -> Outcome {
        let mut refusal = Err(Refusal::UnknownResource(uri.to_owned()).into());
        let (candidates, list_failure) = self.candidates(request, uri, view).await?;
        let is_alone = candidates.len() == 1;
        let mut answers = Vec::new();
        for member in candidates {
            let outcome = self.ask(member, request, uri).await;
            if lacks_resource(&outcome) {
                if lacks_resource(&refusal) {
                    refusal = outcome;
                }
                continue;
            }
            let answer = outcome?;
            if is_alone {
                return Ok(answer);
            }
            match content_of(&answer) {
                Some(content) => answers.push((member, content, answer)),
                None => refusal = Ok(answer),
            }
        }
        if answers.iter().zip(answers.iter().skip(1)).any(|(one, next)| one.1 != next.1) {
            let choices: Vec<_> =
                answers.iter().map(|(member, ..)| shown(&qualified(&member.server.name, uri))).collect();
            let cause = format!("several servers have this resource; ask for {}", choices.join(" or "));
            return Err(Refusal::InvalidParams(cause).into());
        }
        match answers.into_iter().next() {
            Some((.., answer)) => Ok(answer),
            None => list_failure.map_or(refusal, Err),
        }
    }

    /// Relays a request about `uri`, under the URI that the server knows.
    async fn ask(&self, member: &Member, request: &Request<'_>, uri: &str) -> Outcome {
        let Some((_, own)) = self.split_uri(uri) else {
            return Ok(with_server_in_state(member, request, self.relay(member, request).await?));
        };
        let text = if request.message.method == method::RESOURCES_READ {
            request.rewritten(&["uri"], |params| _ = params.string("uri", own))
        } else {
            request.rewritten(&["ref"], |params| {
                params.object("ref", |out| {
                    _ = out.copy_except(request.message.param("ref"), &["uri"]).string("uri", own)
                });
            })
        };
        let answer = request.derive(text, async |own| self.relay(member, own).await).await?;
        let answer = with_server_in_state(member, request, answer);
        Ok(with_uris(answer, &|found| (found == own).then(|| uri.to_owned())))
    }

    /// The servers at which the caller may read a URI. The rules judge a qualified one as its server knows it.
    fn readable_at(&self, request: &Request<'_>, uri: &str, view: View<'_>) -> Vec<&Member> {
        let named = self.split_uri(uri);
        let name = named.map_or(uri, |(_, own)| own);
        let mut members = self.members_for(request.context);
        members.retain(|member| {
            let listed = Listed { kind: ListKind::Resources, name, backend: member.position };
            named.is_none_or(|(named, _)| named.position == member.position) && (view.readable)(listed)
        });
        members
    }

    /// The server that the URI names, else those that list it, else those with a template for it. With them comes the
    /// failure of one whose list could not be had.
    async fn candidates(
        &self,
        request: &Request<'_>,
        uri: &str,
        view: View<'_>,
    ) -> Result<(Vec<&Member>, Option<Failure>), Failure> {
        let members = self.readable_at(request, uri, view);
        if members.is_empty() || self.split_uri(uri).is_some() || self.members_for(request.context).len() == 1 {
            return Ok((members, None));
        }
        type Test<'t> = &'t dyn Fn(&List) -> bool;
        let is_listed = |list: &List| list.find(uri).is_some();
        let is_template = uri.contains('{') && request.message.method != method::RESOURCES_READ;
        let tests: [(ListKind, Test<'_>); 2] = [
            (if is_template { ListKind::Templates } else { ListKind::Resources }, &is_listed),
            (ListKind::Templates, &|list| has_template_for(list, uri)),
        ];
        let mut failure = None;
        for (kind, test) in tests {
            let lists = self.lists(&members, request, kind).await?;
            let owners: Vec<_> = lists.lists.iter().filter(|(_, list)| test(list)).map(|(member, _)| *member).collect();
            failure = failure.or(lists.failure);
            if !owners.is_empty() {
                return Ok((owners, failure));
            }
        }
        match failure {
            // The server that is down may list it, and another that takes any URI would answer in its place.
            Some(failure) => Err(failure),
            None => Ok((self.candidates_for_unlisted(members, request, uri).await?, None)),
        }
    }

    /// A server may have a resource that no list has, so these are all of `readable` that have resources. There are
    /// none if the URI belongs to a server at which the caller may not read it.
    async fn candidates_for_unlisted<'a>(
        &self,
        readable: Vec<&'a Member>,
        request: &Request<'_>,
        uri: &str,
    ) -> Result<Vec<&'a Member>, Failure> {
        let mut others = self.members_for(request.context);
        others.retain(|other| readable.iter().all(|member| member.position != other.position));
        let lists = self.uri_lists(&others, request).await?;
        if Offers::of(&lists).is_some_and(|offers| offers.has(uri, &|_| true)) {
            return Ok(Vec::new());
        }
        if readable.len() == 1 {
            return Ok(readable);
        }
        let offered = self.lists(&readable, request, ListKind::Capabilities).await?;
        let servers = offered.lists.iter().filter(|(_, list)| list.find("resources").is_some());
        offered.failure.map_or(Ok(servers.map(|(member, _)| *member).collect()), Err)
    }
}

/// What a client takes from an answer, as JSON. `None` for an error.
fn content_of(response: &Response) -> Option<String> {
    let document = scan_reply(&response.body, 2).ok()?;
    let result = document.root().get("result")?;
    Some(result.get("contents").or(result.get("completion")).unwrap_or(result).raw().to_owned())
}

/// If the answer asks for input, puts the server's position before its `requestState`.
fn with_server_in_state(member: &Member, request: &Request<'_>, response: Response) -> Response {
    map_result(request, response, 2, |result| {
        let mut state = rounds::asks_for_input(result).then(|| member.position.to_string())?;
        if let Some(own) = result.get(rounds::STATE).and_then(Value::as_str) {
            state.extend([":", &own]);
        }
        Some(rounds::with_state(result, &state))
    })
}
