//! The tools of every backend, as one request sees them.

use std::rc::Rc;

use toolweir_backends::{Federation, List, Listed, Member};
use toolweir_catalogue::Effect;
use toolweir_json::scan_reply;
use toolweir_mcp::ListKind;
use toolweir_runtime::{Ending, Failure, Request, Response};

#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub federation: &'a Federation,
    pub request: &'a Request<'a>,
    pub findable: &'a dyn Fn(Listed<'_>) -> bool,
}

impl<'a> Tools<'a> {
    /// A tool and its definition, counting through the catalogue and then through `lists`.
    pub fn at(self, lists: &'a [(&Member, Rc<List>)], position: usize) -> Option<(Listed<'a>, &'a str)> {
        let rest = &self.federation.rest;
        let catalogue = rest.catalogue();
        let version = self.request.version;
        let kind = ListKind::Tools;
        if let Some(tool) = catalogue.tools().get(position) {
            let listed = Listed { kind, name: &tool.name, backend: tool.backend.to_native() as usize };
            return Some((listed, rest.definition(position, version)));
        }
        let mut position = position - catalogue.tools().len();
        for (member, list) in lists {
            match list.entries.get(position) {
                Some(tool) => {
                    return Some((
                        Listed { kind, name: &tool.name, backend: member.position },
                        tool.definition(version),
                    ));
                }
                None => position -= list.entries.len(),
            }
        }
        None
    }

    /// A tool that the caller may not find gets the answer of one that does not exist.
    pub async fn is_read_only(self, name: &str) -> Result<bool, Failure> {
        let Some(owner) = self.federation.owner(name) else { return Ok(false) };
        let is_visible = (self.findable)(Listed { kind: ListKind::Tools, name, backend: owner.backend });
        if let Some((_, tool)) = owner.rest {
            return Ok(is_visible && tool.effect.get() == Effect::Read);
        }
        // A hidden tool is looked up under a name that none has, so that it fails as a missing one would.
        let sought = [name, if is_visible { "" } else { "\0" }].concat();
        let tool = self.federation.definition(self.request, ListKind::Tools, &sought).await?.filter(|_| is_visible);
        let definition = tool.as_ref().and_then(|tool| scan_reply(tool.as_bytes(), 2).ok());
        let hint =
            definition.and_then(|definition| definition.root().path(&["annotations", "readOnlyHint"])?.as_bool());
        Ok(hint == Some(true))
    }

    pub fn error(self, text: &str) -> Response {
        self.request.context.record().end(Ending::BadArguments);
        self.federation.rest.tool_error(self.request, text)
    }
}
