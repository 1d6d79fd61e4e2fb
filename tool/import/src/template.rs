//! Go templates that only substitute, rewritten as toolweir's.

use std::collections::BTreeMap;

use crate::higress::{Argument, Server};

/// The environment variables that imported tools read, each with what it should hold.
pub type Variables = BTreeMap<String, String>;

enum Token<'t> {
    Literal(&'t str),
    Argument(&'t Argument),
    /// An argument through `toJson`.
    Json(&'t Argument),
    Config(&'t str),
    Uuid,
}

/// Rewrites the templates of one tool, and remembers the variables that they need.
pub struct Rewriter<'t> {
    server: &'t Server,
    arguments: &'t [Argument],
    pub variables: Variables,
}

impl<'t> Rewriter<'t> {
    pub fn new(server: &'t Server, arguments: &'t [Argument]) -> Self {
        Self { server, arguments, variables: Variables::new() }
    }

    /// For a URL, a header or a form.
    pub fn text(&mut self, template: &'t str) -> Result<String, String> {
        let mut text = String::new();
        for token in self.tokens(template)? {
            text += &self.write(&token, true)?;
        }
        Ok(text)
    }

    /// For a JSON body, where a placeholder means one thing inside a string and another outside.
    pub fn json(&mut self, template: &'t str) -> Result<String, String> {
        let (mut json, mut in_string, mut escaped) = (String::new(), false, false);
        for token in self.tokens(template)? {
            if let Token::Literal(text) = token {
                for character in text.chars() {
                    in_string ^= character == '"' && !escaped;
                    escaped = character == '\\' && !escaped;
                }
            }
            json += &self.write(&token, in_string)?;
        }
        Ok(json.trim().into())
    }

    /// The placeholder for a secret or setting, whose value is never copied.
    pub fn variable(&mut self, name: &str, holds: String) -> Result<String, String> {
        let variable = variable_name(&format!("{}_{name}", self.server.name.as_deref().unwrap_or("api")));
        match self.variables.insert(variable.clone(), holds.clone()) {
            Some(other) if other != holds => Err(format!("{other} and {holds} would share the variable {variable}")),
            _ => Ok(format!("{{{{env.{variable}}}}}")),
        }
    }

    fn write(&mut self, token: &Token<'t>, as_text: bool) -> Result<String, String> {
        let argument = match *token {
            Token::Literal(text) => return Ok(text.into()),
            Token::Uuid if as_text => return Ok("{{uuid}}".into()),
            Token::Config(key) if as_text => return self.variable(key, format!("`server.config.{key}`")),
            Token::Argument(argument) if as_text || argument.kind() != "string" => argument,
            Token::Json(argument) if !as_text => argument,
            Token::Json(argument) => return Err(format!("it puts `{}` through `toJson` inside text", argument.name)),
            _ => return Err("its body has text substituted outside a JSON string, which could be any JSON".into()),
        };
        Ok(format!("{{{{args.{}}}}}", argument.name))
    }

    fn tokens(&self, mut template: &'t str) -> Result<Vec<Token<'t>>, String> {
        let mut tokens = Vec::new();
        while let Some((before, rest)) = template.split_once("{{") {
            let (action, after) = rest.split_once("}}").ok_or("a template has `{{` with no `}}`")?;
            let (before, action) = action.strip_prefix("- ").map_or((before, action), |rest| (before.trim_end(), rest));
            let (action, after) = action.strip_suffix(" -").map_or((action, after), |rest| (rest, after.trim_start()));
            tokens.extend([Token::Literal(before), self.action(action.trim())?]);
            template = after;
        }
        tokens.push(Token::Literal(template));
        Ok(tokens)
    }

    fn action(&self, action: &'t str) -> Result<Token<'t>, String> {
        let more = || format!("`{{{{{action}}}}}` does more than substitute");
        let argument = |path: &str| {
            let name = path.strip_prefix(".args.").filter(|name| !name.contains('.')).ok_or_else(more)?;
            let found = self.arguments.iter().find(|argument| argument.name == name);
            found.ok_or_else(|| format!("a template uses `{name}`, which is not one of its arguments"))
        };
        let is_key = |key: &&str| key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
        match action.split([' ', '|']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["uuidv4"] => Ok(Token::Uuid),
            ["toJson", path] | [path, "toJson"] => argument(path).map(Token::Json),
            [path] => match path.strip_prefix(".config.").filter(is_key) {
                Some(key) => Ok(Token::Config(key)),
                None => argument(path).map(Token::Argument),
            },
            _ => Err(more()),
        }
    }
}

/// `book-query_appCode` becomes `BOOK_QUERY_APP_CODE`.
fn variable_name(text: &str) -> String {
    let mut spaced = String::new();
    for character in text.chars() {
        if character.is_ascii_uppercase() && spaced.ends_with(|last: char| last.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let name = words(&spaced).join("_").to_ascii_uppercase();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("API_{name}") }
}

pub fn words(text: &str) -> Vec<&str> {
    text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}
