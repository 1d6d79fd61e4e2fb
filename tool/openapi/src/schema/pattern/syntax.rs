//! Reads a `pattern` as ECMA-262 does with the `u` flag, and spells it for `regex-syntax`, whose `\d`, `\w`, `\s`, `\b`
//! and `.` mean other things.
//!
//! Our choices: what only other dialects allow is read as meant where that is certain (`\_`, a lone `{`, `\A`, `\z`, a
//! leading `(?i)`), and refused where dialects disagree (`[[:alpha:]]`, `a++`, `a{,3}`).

use std::fmt::Write;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
const DOT: &str = r"[^\n\r\u2028\u2029]";
const MAX_DEPTH: usize = 40;

/// Why a pattern cannot be checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it has a look-behind, or a look-ahead that is not right at its start")]
    LookAround,
    #[error("it has a back-reference")]
    BackReference,
    #[error("it is not ECMA-262 syntax, or engines read it in different ways")]
    Syntax,
    #[error("it is too large")]
    TooLarge,
}

/// An expression that a text must match or, if `negated`, must not.
pub struct Part {
    pub expression: String,
    pub negated: bool,
}

pub fn translate(pattern: &str) -> Result<Vec<Part>, Unsupported> {
    // `/^a$/i` is a JavaScript literal pasted in whole, which as a pattern matches nothing.
    if pattern.starts_with("/^") {
        return Err(Unsupported::Syntax);
    }
    let mut reader = Reader { rest: pattern };
    let flags = if reader.eat("(?i)") { "(?i)" } else { "" };
    let mut parts = Vec::new();
    let mut anchored = false;
    loop {
        anchored |= reader.eat("^");
        let negated = reader.eat("(?!");
        if !negated && !reader.eat("(?=") {
            break;
        }
        parts.push(Part { expression: format!("{flags}^{}", reader.group(0)?), negated });
    }
    let branches = reader.branches(0)?;
    if !reader.rest.is_empty() {
        return Err(Unsupported::Syntax);
    }
    // Only at the start of the text can a look-ahead be tested by itself.
    if !parts.is_empty() && (!anchored || branches.len() > 1) {
        return Err(Unsupported::LookAround);
    }
    let anchor = if anchored { "^" } else { "" };
    parts.push(Part { expression: format!("{flags}{anchor}{}", branches.join("|")), negated: false });
    Ok(parts)
}

enum Atom {
    Character(char),
    /// Spelt so that it may stand in a class or by itself.
    Set(String),
}

impl Atom {
    fn write(&self, out: &mut String) {
        match self {
            Self::Character(character) => _ = write!(out, r"\x{{{:X}}}", u32::from(*character)),
            Self::Set(set) => out.push_str(set),
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char, Unsupported> {
        let character = self.rest.chars().next().ok_or(Unsupported::Syntax)?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    /// The text before `end`, which is passed too.
    fn until(&mut self, end: char) -> Result<&'a str, Unsupported> {
        let (text, rest) = self.rest.split_once(end).ok_or(Unsupported::Syntax)?;
        self.rest = rest;
        Ok(text)
    }

    fn branches(&mut self, depth: usize) -> Result<Vec<String>, Unsupported> {
        let mut branches = Vec::new();
        let mut branch = String::new();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                branches.push(std::mem::take(&mut branch));
                continue;
            }
            self.term(&mut branch, depth)?;
            branch.push_str(self.quantifier().unwrap_or_default());
        }
        branches.push(branch);
        Ok(branches)
    }

    /// The rest of a group whose opening has been read.
    fn group(&mut self, depth: usize) -> Result<String, Unsupported> {
        if depth == MAX_DEPTH {
            return Err(Unsupported::TooLarge);
        }
        let inside = self.branches(depth + 1)?.join("|");
        if self.eat(")") { Ok(format!("(?:{inside})")) } else { Err(Unsupported::Syntax) }
    }

    fn quantifier(&mut self) -> Option<&'a str> {
        let length = match self.rest.as_bytes() {
            [b'*' | b'+' | b'?', ..] => 1,
            [b'{', b'0'..=b'9', ..] => {
                let end = 1 + self.rest[1..].find(|character| !matches!(character, '0'..='9' | ','))?;
                self.rest[end..].starts_with('}').then_some(end + 1)?
            }
            _ => return None,
        };
        let quantifier;
        (quantifier, self.rest) = self.rest.split_at(length);
        // Whether it is lazy makes no difference to whether a text matches.
        self.eat("?");
        Some(quantifier)
    }

    fn term(&mut self, out: &mut String, depth: usize) -> Result<(), Unsupported> {
        if self.quantifier().is_some() {
            return Err(Unsupported::Syntax);
        }
        match self.next()? {
            '(' if ["?=", "?!", "?<=", "?<!"].iter().any(|kind| self.rest.starts_with(kind)) => {
                return Err(Unsupported::LookAround);
            }
            '(' => {
                if self.eat("?<") || self.eat("?P<") {
                    self.until('>')?;
                } else {
                    self.eat("?:");
                }
                out.push_str(&self.group(depth)?);
            }
            '[' => self.class(out)?,
            '.' => out.push_str(DOT),
            anchor @ ('^' | '$') => out.push(anchor),
            '{' if self.rest.starts_with([',', ' ']) || self.is_spaced_count() => return Err(Unsupported::Syntax),
            '\\' if self.eat("b") => out.push_str(r"(?-u:\b)"),
            '\\' if self.eat("B") => out.push_str(r"(?-u:\B)"),
            '\\' if self.eat("A") => out.push('^'),
            '\\' if self.eat("z") => out.push('$'),
            '\\' if self.eat("Z") => out.push_str(r"\n?$"),
            '\\' => self.escape()?.write(out),
            character => Atom::Character(character).write(out),
        }
        Ok(())
    }

    /// Whether what follows a `{` is like `1, 5}`, which is a count to some engines and text to others.
    fn is_spaced_count(&self) -> bool {
        let after = self.rest.trim_start_matches(|character| matches!(character, '0'..='9' | ',' | ' '));
        after.len() < self.rest.len() && after.starts_with('}')
    }

    fn class(&mut self, out: &mut String) -> Result<(), Unsupported> {
        let negated = self.eat("^");
        if self.eat("]") {
            // In other dialects, this `]` is a member of a class that a later one closes.
            if !negated || self.rest.contains(']') {
                return Err(Unsupported::Syntax);
            }
            out.push_str("(?s:.)");
            return Ok(());
        }
        out.push_str(if negated { "[^" } else { "[" });
        let mut has_bracket = false;
        while !self.eat("]") {
            if self.rest.starts_with("&&[") || self.rest.starts_with("[:") && self.rest.contains(":]") {
                return Err(Unsupported::Syntax);
            }
            has_bracket |= self.rest.starts_with('[');
            let first = self.class_atom()?;
            first.write(out);
            if !self.rest.starts_with("-]") && self.eat("-") {
                let last = self.class_atom()?;
                // Beside a set, as in `[\w-.]`, a dash is itself.
                let is_range = matches!((&first, &last), (Atom::Character(_), Atom::Character(_)));
                out.push_str(if is_range { "-" } else { r"\-" });
                last.write(out);
            }
        }
        // Java nests classes, as in `[a-f[0-9]]`.
        if has_bracket && self.rest.split('[').next().is_some_and(|after| after.contains(']')) {
            return Err(Unsupported::Syntax);
        }
        out.push(']');
        Ok(())
    }

    fn class_atom(&mut self) -> Result<Atom, Unsupported> {
        match self.next()? {
            '\\' if self.eat("b") => Ok(Atom::Character('\u{8}')),
            '\\' => self.escape(),
            character => Ok(Atom::Character(character)),
        }
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Result<Atom, Unsupported> {
        let letter = self.next()?;
        let set = |members: &str| {
            let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
            Ok(Atom::Set(format!("[{negation}{members}]")))
        };
        let code = match letter {
            'd' | 'D' => return set(DIGIT),
            'w' | 'W' => return set(WORD),
            's' | 'S' => return set(SPACE),
            'p' | 'P' if self.eat("{") => return set(&format!(r"\p{{{}}}", self.until('}')?)),
            't' => 0x9,
            'n' => 0xA,
            'v' => 0xB,
            'f' => 0xC,
            'r' => 0xD,
            '0' if !self.rest.starts_with(|next: char| next.is_ascii_digit()) => 0,
            '1'..='9' | 'k' => return Err(Unsupported::BackReference),
            'c' if self.rest.starts_with(|next: char| next.is_ascii_alphabetic()) => u32::from(self.next()?) % 32,
            'x' | 'u' if self.eat("{") => hex(self.until('}')?)?,
            'x' => self.digits(2)?,
            'u' => match self.digits(4)? {
                high @ 0xD800..0xDC00 if self.eat(r"\u") => match self.digits(4)? {
                    low @ 0xDC00..0xE000 => 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00),
                    _ => return Err(Unsupported::Syntax),
                },
                code => code,
            },
            _ if letter.is_ascii_alphanumeric() => return Err(Unsupported::Syntax),
            _ => letter.into(),
        };
        char::from_u32(code).map(Atom::Character).ok_or(Unsupported::Syntax)
    }

    fn digits(&mut self, count: usize) -> Result<u32, Unsupported> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count).ok_or(Unsupported::Syntax)?;
        hex(digits)
    }
}

fn hex(digits: &str) -> Result<u32, Unsupported> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+')).ok_or(Unsupported::Syntax)
}
