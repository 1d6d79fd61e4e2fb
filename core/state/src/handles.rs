//! Swapping handles for ids in a call's arguments, and ids for handles in what comes back.

use std::ops::Range;

use rustc_hash::FxHashSet;
use toolweir_json::{Document, Kind, Value, quoted, scan_reply};
use toolweir_mcp::{meta_key, method, rpc};

use crate::Spot;
use crate::edits::Edits;
use crate::mentions::{DISTINCTIVE_LENGTH, Ids, Setting};
use crate::reply_headers::{HeaderRules, without_location};

/// The handles of one call.
#[derive(Clone, Default)]
pub struct Substitution {
    ids: Ids,
    /// Those that the config has ids under.
    keys: FxHashSet<String>,
    /// A REST tool's result has the reply's headers as its second block.
    is_rest: bool,
}

impl Substitution {
    pub fn for_rest() -> Self {
        Self { is_rest: true, ..Self::default() }
    }

    /// The arguments with ids in place of handles. `open` gives a handle's id as JSON.
    pub fn reveal<E>(
        &mut self,
        arguments: Value<'_>,
        spots: &[Spot],
        mut open: impl FnMut(&Spot, &str) -> Result<Vec<u8>, E>,
    ) -> Result<String, E> {
        self.note_keys(spots);
        let mut edits = Edits::default();
        for spot in spots {
            for given in spot.at.find_suspiciously(arguments) {
                let handle = given.text();
                let id = open(spot, &handle)?;
                let id = scan_reply(&id, 0).ok();
                let id = id.as_ref().map(Document::root);
                if let Some(id) = &id {
                    self.ids.note(spot.handle, &id.text(), || handle.to_string());
                }
                edits.replace(given.span(), id.map_or("null".into(), |id| spot.scalar.fit(id)));
            }
        }
        Ok(edits.apply(arguments.source(), arguments.span()))
    }

    /// A JSON-RPC response with handles in place of the ids at `spots`, and of every mention of those ids or of the
    /// revealed ones. `seal` makes a handle of some kind from an id as JSON.
    pub fn conceal(
        &mut self,
        response: Value<'_>,
        spots: &[Spot],
        mut seal: impl FnMut(usize, &str) -> String,
    ) -> String {
        let of_result = |key| response.path(&["result", key]);
        let structured = of_result("structuredContent");
        let mut blocks: Vec<_> = of_result("content").into_iter().flat_map(Value::items).collect();
        let headers = (self.is_rest && blocks.len() > 1).then(|| blocks.remove(1)).and_then(|block| block.get("text"));
        let blocks: Vec<_> =
            blocks.into_iter().flat_map(|block| [block].into_iter().chain(block.get("resource"))).collect();
        let questions = of_result("inputRequests").into_iter().flat_map(Value::members);
        let texts = (blocks.iter().filter_map(|block| block.get("text")))
            .chain(questions.filter_map(|(_, question)| question.path(&["params", "message"])))
            .chain(response.path(&["error", "message"]));
        let texts: Vec<_> = texts.map(|text| (text, text.text())).collect();
        let embedded: Vec<_> = texts.iter().map(|(_, text)| embedded_json(text)).collect();

        let mut has_issued = false;
        for data in structured.into_iter().chain(embedded.iter().flatten().map(|(_, document)| document.root())) {
            has_issued |= self.learn(data, spots, &mut seal);
        }

        let mut edits = Edits::default();
        let is_id_key = |key: &str| key == "id" || self.keys.contains(key);
        let rules =
            HeaderRules { ids: &self.ids, is_id_key: &is_id_key, issues_handles: !spots.is_empty(), has_issued };
        if let Some(headers) = headers {
            edits.replace(headers.span(), quoted(&rules.conceal(&headers.text())));
        }
        if let Some(data) = structured {
            self.edit_data(data, spots, &mut edits);
        }
        let labels = ["uri", "name", "title", "description"];
        let labels = blocks.iter().flat_map(|block| labels.into_iter().filter_map(|key| block.get(key)));
        let metas = blocks.iter().filter_map(|block| block.get("_meta")).chain(of_result("_meta"));
        let own = metas.flat_map(Value::members).filter(|(key, _)| !key.text().starts_with(meta_key::PREFIX));
        for aside in labels.chain(own.map(|(_, value)| value)).chain(response.path(&["error", "data"])) {
            self.edit_aside(aside, &mut edits);
        }
        for ((value, text), embedded) in texts.iter().zip(embedded) {
            let mut text = self.text(text, embedded, spots);
            if self.is_rest && rules.withholds_location() {
                text = without_location(&text);
            }
            edits.replace(value.span(), quoted(&text));
        }
        edits.apply(response.source(), response.span())
    }

    /// What the client may hear of a message that comes before the result. While the call has yet to give an id,
    /// nobody can tell that from any other word, so logs are dropped and progress keeps only its numbers.
    pub fn conceal_early(&self, message: &str, awaits_ids: bool) -> Option<String> {
        let document = scan_reply(message.as_bytes(), usize::MAX).ok()?;
        let root = document.root();
        let params = document.root().get("params");
        match &*root.get("method")?.text() {
            method::LOG_MESSAGE if awaits_ids => None,
            method::PROGRESS if awaits_ids => {
                Some(rpc::request(None, method::PROGRESS, |out| _ = out.copy_except(params, &["message", "_meta"])))
            }
            _ => {
                let mut edits = Edits::default();
                let said = ["message", "data"].into_iter().filter_map(|key| params?.get(key));
                said.for_each(|said| self.edit_aside(said, &mut edits));
                Some(edits.apply(root.source(), root.span()))
            }
        }
    }

    /// A text with handles in place of the ids that it mentions.
    pub fn conceal_in(&self, text: &str) -> String {
        self.ids.mentions(text, Setting::Prose).apply(text, 0..text.len())
    }

    /// Makes a handle for each id at `spots` that has none yet, and says whether there is any id.
    pub fn learn(&mut self, data: Value<'_>, spots: &[Spot], mut seal: impl FnMut(usize, &str) -> String) -> bool {
        self.note_keys(spots);
        let mut has_any = false;
        for (kind, id) in ids(data, spots) {
            self.ids.note(kind, &id.text(), || seal(kind, id.raw()));
            has_any = true;
        }
        has_any
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    fn note_keys(&mut self, spots: &[Spot]) {
        self.keys.extend(spots.iter().filter_map(Spot::key).map(String::from));
    }

    fn text(&self, text: &str, embedded: Option<(Range<usize>, Document<'_>)>, spots: &[Spot]) -> String {
        let prose = |span: Range<usize>| self.conceal_in(text.get(span).unwrap_or_default());
        let Some((span, document)) = embedded else { return prose(0..text.len()) };
        let mut edits = Edits::default();
        self.edit_data(document.root(), spots, &mut edits);
        let data = edits.apply(document.root().source(), 0..span.len());
        [prose(0..span.start), data, prose(span.end..text.len())].concat()
    }

    /// In data, a value that equals an id may be a count or another thing's id, so its key must speak for it.
    fn edit_data(&self, data: Value<'_>, spots: &[Spot], edits: &mut Edits) {
        for (kind, id) in ids(data, spots) {
            edits.replace(id.span(), quoted(self.ids.handle(kind, &id.text()).unwrap_or_default()));
        }
        for (_, own) in data.members().filter(|(key, _)| key.is_text("id") || self.keys.contains(&*key.text())) {
            self.edit_whole(own, edits);
        }
        self.edit_within(data, edits);
    }

    fn edit_within(&self, value: Value<'_>, edits: &mut Edits) {
        self.edit_string(value, Setting::Data, edits);
        for (key, member) in value.members() {
            let is_distinctive = member.kind() == Kind::Number && member.raw().len() >= DISTINCTIVE_LENGTH;
            if is_distinctive && (names_an_id(&key.text()) || self.keys.contains(&*key.text())) {
                self.edit_whole(member, edits);
            }
            self.edit_string(key, Setting::Data, edits);
            self.edit_within(member, edits);
        }
        value.items().for_each(|item| self.edit_within(item, edits));
    }

    /// Beside the data, no schema binds a value and no model computes with it, so all that equals an id goes.
    fn edit_aside(&self, value: Value<'_>, edits: &mut Edits) {
        self.edit_whole(value, edits);
        self.edit_string(value, Setting::Prose, edits);
        let inner = value.members().flat_map(<[_; 2]>::from).chain(value.items());
        inner.for_each(|inner| self.edit_aside(inner, edits));
    }

    fn edit_whole(&self, value: Value<'_>, edits: &mut Edits) {
        if let Some(handle) = is_scalar(value).then(|| self.ids.any_handle(&value.text())).flatten() {
            edits.replace(value.span(), quoted(handle));
        }
    }

    fn edit_string(&self, value: Value<'_>, setting: Setting, edits: &mut Edits) {
        let Some(text) = value.as_str() else { return };
        let mentions = self.ids.mentions(&text, setting);
        if !mentions.is_empty() {
            edits.replace(value.span(), quoted(&mentions.apply(&text, 0..text.len())));
        }
    }
}

/// Whether services commonly have an id under this key.
pub(crate) fn names_an_id(key: &str) -> bool {
    key == "id" || ["Id", "ID", "_id", "-id"].iter().any(|end| key.ends_with(end))
}

fn is_scalar(value: Value<'_>) -> bool {
    matches!(value.kind(), Kind::String | Kind::Number)
}

fn ids<'a>(data: Value<'a>, spots: &[Spot]) -> impl Iterator<Item = (usize, Value<'a>)> {
    let found = spots.iter().flat_map(move |spot| spot.at.find(data).into_iter().map(|id| (spot.handle, id)));
    found.filter(|(_, id)| is_scalar(*id))
}

/// The JSON that a text is, or holds between a preface and a postscript.
fn embedded_json(text: &str) -> Option<(Range<usize>, Document<'_>)> {
    let between = |open, close| Some(text.find(open)?..text.rfind(close)? + 1);
    let mut spans: Vec<_> = [Some(0..text.len()), between('{', '}'), between('[', ']')].into_iter().flatten().collect();
    spans.sort_by_key(|span| span.start);
    spans.into_iter().find_map(|span| Some((span.clone(), scan_reply(text.get(span)?.as_bytes(), usize::MAX).ok()?)))
}
