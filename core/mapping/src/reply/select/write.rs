//! Writes a selected value as JSON.

use toolweir_json::write_string;

use super::Selected;
use super::run::Run;
use super::value::Json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Containers of the reply are copied.
    AsWritten,
    /// With no white space, and keys in order.
    Compact,
}

impl<'a> Run<'a> {
    pub fn json_text(&mut self, value: &Json<'a>, form: Form) -> Selected<String> {
        let mut out = String::new();
        self.write(&mut out, value, form)?;
        Ok(out)
    }

    fn write(&mut self, out: &mut String, value: &Json<'a>, form: Form) -> Selected<()> {
        self.visit(value)?;
        match value {
            Json::Null => self.raw(out, "null"),
            Json::Bool(truth) => self.raw(out, if *truth { "true" } else { "false" }),
            Json::Number(text) => self.raw(out, text),
            Json::Text(text) => self.string(out, text),
            Json::Array(span) | Json::Object(span) if form == Form::AsWritten => self.raw(out, span.raw()),
            Json::Array(_) | Json::List(_) => {
                self.raw(out, "[")?;
                for (at, item) in value.items().enumerate() {
                    out.extend((at > 0).then_some(','));
                    self.write(out, &item, form)?;
                }
                self.raw(out, "]")
            }
            Json::Object(_) | Json::Map(_) => {
                self.raw(out, "{")?;
                for (at, (key, member)) in self.members(value)?.iter().enumerate() {
                    out.extend((at > 0).then_some(','));
                    self.string(out, key)?;
                    out.push(':');
                    self.write(out, member, form)?;
                }
                self.raw(out, "}")
            }
        }
    }

    fn raw(&mut self, out: &mut String, json: &str) -> Selected<()> {
        self.pay_for_output(json.len())?;
        out.push_str(json);
        Ok(())
    }

    fn string(&mut self, out: &mut String, text: &str) -> Selected<()> {
        let start = out.len();
        write_string(out, text);
        self.pay_for_output(out.len() - start)
    }

    /// The result is made of copies of the output, so a byte here counts twice. One more is for a separator.
    fn pay_for_output(&mut self, bytes: usize) -> Selected<()> {
        self.spend(1 + bytes / 16)?;
        self.allocate(2 * (bytes + 1))
    }
}
