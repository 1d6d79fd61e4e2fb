//! Finding the server that a URI belongs to.

use toolweir_json::{object, scan};
use toolweir_mcp::Refusal;

use super::{Federation, Kind, List, Member};
use crate::answer::{Answer, Failure, Outcome};
use crate::backends::{Listed, View};
use crate::request::Request;
use crate::results::{has_type, lacks_resource, map_result};

impl Federation {
    pub(super) async fn read_resource(&self, request: &Request<'_>, view: View<'_>) -> Outcome {
        let uri = request.message.name.as_deref();
        let uri = uri.ok_or_else(|| Refusal::InvalidParams("resources/read needs a uri".into()))?;
        let Some(state) = request.message.param("requestState").map(|state| state.text()) else {
            return self.relay_by_uri(request, uri, view).await;
        };
        // The user's answers are for the server that asked, and no other may see them.
        let (position, own) = state.split_once(':').map_or((&*state, None), |(position, own)| (position, Some(own)));
        let member = self.readable_at(request, uri, view).into_iter().find(|one| position.parse() == Ok(one.position));
        let member = member.ok_or_else(|| Refusal::InvalidParams("requestState is not one of this read".into()))?;
        let text = request.rewritten(&["requestState"], |params| {
            own.into_iter().for_each(|own| _ = params.string("requestState", own));
        });
        let document = scan(text.as_bytes()).map_err(Refusal::from)?;
        Ok(naming_the_asker(member, request, self.relay(member, &request.derived(&document)?).await?))
    }

    /// Asks the servers that may own a URI in turn, until one knows it. While one is down, none can say that there is
    /// no such resource.
    pub(super) async fn relay_by_uri(&self, request: &Request<'_>, uri: &str, view: View<'_>) -> Outcome {
        let (candidates, mut failure) = self.candidates(self.readable_at(request, uri, view), request, uri).await?;
        let mut not_found = Err(Refusal::UnknownResource(uri.to_owned()).into());
        for member in candidates {
            match self.relay(member, request).await {
                outcome if lacks_resource(&outcome) => not_found = outcome,
                Ok(answer) => return Ok(naming_the_asker(member, request, answer)),
                Err(cause) => _ = failure.get_or_insert(cause),
            }
        }
        failure.map_or(not_found, Err)
    }

    /// The servers at which the caller may read a URI.
    fn readable_at(&self, request: &Request<'_>, uri: &str, view: View<'_>) -> Vec<&Member> {
        let mut members = self.members_for(request.visit);
        let listed = |member: &Member| Listed { kind: Kind::Resources, name: uri, backend: member.position };
        members.retain(|member| view.readable.is_none_or(|readable| readable(listed(member))));
        members
    }

    /// Of `members`, those that list the URI, else those with a template for it, else all that have resources: a tool
    /// may link to a resource that no list has. With them comes the failure of one that could not be asked.
    async fn candidates<'a>(
        &self,
        members: Vec<&'a Member>,
        request: &Request<'_>,
        uri: &str,
    ) -> Result<(Vec<&'a Member>, Option<Failure>), Failure> {
        if members.len() <= 1 {
            return Ok((members, None));
        }
        type Test<'t> = &'t dyn Fn(&List) -> bool;
        let tests: [(Kind, Test<'_>); 3] = [
            (Kind::Resources, &|list| list.find(uri).is_some()),
            (Kind::Templates, &|list| list.entries.iter().any(|template| fits(&template.name, uri))),
            (Kind::Capabilities, &|list| list.find("resources").is_some()),
        ];
        let (mut found, mut failure) = (Vec::new(), None);
        for (kind, test) in tests {
            let lists = self.lists(&members, request, kind).await?;
            let owners = lists.lists.iter().filter(|(_, list)| test(list));
            found.extend(owners.map(|(member, _)| *member));
            failure = failure.or(lists.failure);
            if !found.is_empty() {
                break;
            }
        }
        Ok((found, failure))
    }
}

/// If the answer asks for input, puts the server's position before its `requestState`.
fn naming_the_asker(member: &Member, request: &Request<'_>, answer: Answer) -> Answer {
    map_result(request, answer, 2, |result| {
        let mut state = has_type(result, "input_required").then(|| member.position.to_string())?;
        result.get("requestState").and_then(|own| own.as_str()).iter().for_each(|own| state.extend([":", own]));
        Some(object(|out| _ = out.copy_except(Some(result), &["requestState"]).string("requestState", &state)))
    })
}

/// Whether the literal parts of a URI template are in the URI, in their order and at its ends.
fn fits(template: &str, uri: &str) -> bool {
    let literals: Vec<_> = template.split(['{', '}']).step_by(2).collect();
    let [first, middle @ .., last] = literals.as_slice() else { return template == uri };
    let rest = uri.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.iter().try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1))).is_some()
}
