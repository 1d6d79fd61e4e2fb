//! What an operation's successful responses say: the types to accept, and the schema of the result.

use toolweir_catalogue::Types;

use super::media::{Media, is_concrete};
use super::{Compiler, Operation};
use crate::document::{Map, Node, Set};
use crate::schema::{Direction, Schema, Use};

impl<'a> Compiler<'a> {
    /// JSON if the service offers it, else whatever it does offer.
    pub(super) fn accept(&self, operation: &Operation<'a>) -> Option<String> {
        let described = self.successes(operation).into_iter().flatten().flat_map(|one| one.entries("content"));
        let offered =
            described.map(|(media_type, _)| media_type).chain(operation.media_types(self.document, "produces"));
        let offered = offered.take_while(|_| self.document.budget().spend(1));
        let offered: Set<_> = offered.filter(|media_type| is_concrete(media_type)).collect();
        match offered.iter().min_by_key(|media_type| Media::of(media_type))? {
            json if Media::of(json).is_json() => Some((*json).into()),
            _ => Some(Vec::from_iter(offered).join(", ")),
        }
    }

    /// A result must conform to an `outputSchema`, so there is one only if every success is JSON with a schema.
    pub(super) fn output(&mut self, operation: &Operation<'a>) -> Option<Use<'a>> {
        // A write's 303 is a success with no data.
        if operation.node.entries("responses").any(|(status, _)| status == "303") {
            return None;
        }
        let produced = operation.media_types(self.document, "produces").map(Media::of).min();
        let mut branches = Map::default();
        for response in self.successes(operation) {
            let holder = match response?.entries("content").min_by_key(|(media_type, _)| Media::of(media_type)) {
                Some((media_type, media)) => {
                    self.document.follow(media).filter(|_| Media::of(media_type) <= Media::Any)
                }
                None => response.filter(|_| produced.is_none_or(|media| media <= Media::Any)),
            };
            let place = self.graph.read(holder?.get("schema")?, "result", Direction::Reply);
            if self.graph[place.id].binary {
                return None;
            }
            branches.insert(place.id, place);
        }
        let branches: Vec<_> = branches.into_values().collect();
        if branches.len() <= 1 {
            return branches.first().copied();
        }
        let all_objects = branches.iter().all(|branch| self.is_object(branch));
        let types = if all_objects { Types::OBJECT } else { Types::ALL };
        Some(self.graph.add(Schema { choices: vec![branches], ..Schema::of(types) }))
    }

    pub(super) fn is_object(&self, place: &Use<'a>) -> bool {
        self.graph[place.id].types == Types::OBJECT && !place.nullable
    }

    /// The 2xx responses, or else the default one. One whose `$ref` leads nowhere is none.
    fn successes(&self, operation: &Operation<'a>) -> Vec<Option<&'a Node>> {
        let with_status = |start| {
            let responses = operation.node.entries("responses").filter(move |(status, _)| status.starts_with(start));
            responses.map(|(_, response)| self.document.follow(response)).collect::<Vec<_>>()
        };
        Some(with_status("2")).filter(|found| !found.is_empty()).unwrap_or_else(|| with_status("default"))
    }
}
