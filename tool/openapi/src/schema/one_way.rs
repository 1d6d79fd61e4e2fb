//! A `readOnly` or `writeOnly` property that is left out on one side of a choice cannot be required on the other.

use super::flatten::MAX_BRANCHES;
use super::{Graph, SchemaId};
use crate::document::Set;

impl<'a> Graph<'a> {
    /// Goes through the schemas from `first_new` on, the last first, since a branch is mostly read after its owner.
    pub(super) fn excuse_left_out(&mut self, first_new: usize) {
        for id in (first_new..self.schemas.len()).rev() {
            let mut choices = self.schemas[id].choices.clone();
            if choices.is_empty() {
                continue;
            }
            let own = self.schemas[id].left_out.clone();
            if !own.is_empty() {
                let budget = &mut { MAX_BRANCHES };
                choices.iter_mut().flatten().for_each(|branch| branch.id = self.excusing(branch.id, &own, budget));
            }
            let mut required = self.schemas[id].required.clone();
            let mut below: Vec<_> = choices.iter().flatten().map(|branch| branch.id).collect();
            for _ in 0..MAX_BRANCHES {
                let Some(branch) = below.pop().filter(|_| !required.is_empty()) else { break };
                required.retain(|name| !self[branch].left_out.contains(name));
                below.extend(self[branch].choices.iter().flatten().map(|inner| inner.id));
            }
            (self.schemas[id].choices, self.schemas[id].required) = (choices, required);
        }
    }

    /// The same schema, but neither it nor its branches require any of `names`. Others may share it, so it is copied.
    fn excusing(&mut self, id: SchemaId, names: &Set<&'a str>, budget: &mut usize) -> SchemaId {
        let mut changed = !self[id].required.is_disjoint(names);
        if *budget == 0 || !changed && self[id].choices.is_empty() {
            return id;
        }
        *budget -= 1;
        let Some(mut schema) = self.copy(id) else { return id };
        schema.required.retain(|name| !names.contains(name));
        for branch in schema.choices.iter_mut().flatten() {
            let excused = self.excusing(branch.id, names, budget);
            changed |= std::mem::replace(&mut branch.id, excused) != excused;
        }
        if changed { self.add(schema).id } else { id }
    }
}
