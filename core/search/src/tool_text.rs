//! What search reads of a tool's definition.

use toolweir_json::Value;

/// Text past this much of a field is not indexed, which bounds the work for one tool.
const MAX_FIELD_BYTES: usize = 4096;
const MAX_PARAMETERS: usize = 512;
const MAX_ENUM_VALUES: usize = 20;
const MAX_SCHEMA_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct ToolText {
    pub(crate) name: String,
    pub(crate) keywords: String,
    pub(crate) description: String,
    pub(crate) parameters: String,
    pub(crate) parameter_names: Vec<String>,
    pub(crate) id_patterns: Vec<String>,
}

impl ToolText {
    /// How many levels of a definition are worth scanning.
    pub const SCAN_DEPTH: usize = 2 * MAX_SCHEMA_DEPTH + 4;

    /// `name` is what clients call the tool, and `definition` its entry in `tools/list`.
    /// A keyword with `*` in it is a pattern for ids, such as `vpc-*`.
    pub fn new<'k>(name: &str, definition: Value<'_>, keywords: impl IntoIterator<Item = &'k str>) -> Self {
        let mut text = Self::default();
        append(&mut text.name, name);
        for keyword in keywords {
            if keyword.contains('*') && !keyword.contains(char::is_whitespace) {
                text.id_patterns.push(keyword.to_lowercase());
            } else {
                append(&mut text.keywords, keyword);
            }
        }
        let description = definition.get("description").and_then(Value::as_str).unwrap_or_default();
        let title = definition.get("title").or_else(|| definition.path(&["annotations", "title"]));
        if let Some(title) = title.and_then(Value::as_str).filter(|title| !description.starts_with(&**title)) {
            append(&mut text.description, &title);
        }
        append(&mut text.description, &description);
        if let Some(schema) = definition.get("inputSchema") {
            text.read_schema(schema, 0);
        }
        text
    }

    /// The tool as one passage of prose, for a transformer to read.
    pub fn passage(&self) -> String {
        let mut passage = String::new();
        crate::words::for_each_word(&self.name, |word| append(&mut passage, word));
        [&passage, ": ", &self.description, " ", &self.keywords, " ", &self.parameters].concat()
    }

    fn read_schema(&mut self, schema: Value<'_>, depth: usize) {
        if depth > MAX_SCHEMA_DEPTH {
            return;
        }
        for (keyword, value) in schema.members() {
            match keyword.as_plain_str().unwrap_or_default() {
                "description" => append(&mut self.parameters, &value.as_str().unwrap_or_default()),
                "enum" => {
                    let choices = value.items().take(MAX_ENUM_VALUES).filter_map(Value::as_str);
                    choices.for_each(|choice| append(&mut self.parameters, &choice));
                }
                "items" => self.read_schema(value, depth + 1),
                "allOf" | "anyOf" | "oneOf" => value.items().for_each(|branch| self.read_schema(branch, depth + 1)),
                "$defs" | "definitions" => value.members().for_each(|(_, shared)| self.read_schema(shared, depth + 1)),
                "properties" => self.read_properties(value, depth + 1),
                _ => {}
            }
        }
    }

    /// Names come before their descriptions, so that a long description cannot crowd one out.
    fn read_properties(&mut self, properties: Value<'_>, depth: usize) {
        for (name, _) in properties.members().take(MAX_PARAMETERS - self.parameter_names.len()) {
            let name = name.text();
            append(&mut self.parameters, &name);
            self.parameter_names.push(cut(&name, MAX_FIELD_BYTES).to_owned());
        }
        properties.members().for_each(|(_, schema)| self.read_schema(schema, depth));
    }
}

fn append(field: &mut String, text: &str) {
    let text = cut(text, MAX_FIELD_BYTES.saturating_sub(field.len()));
    if !field.is_empty() && !text.is_empty() {
        field.push(' ');
    }
    field.push_str(text);
}

fn cut(text: &str, bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(bytes)).unwrap_or_default()
}
