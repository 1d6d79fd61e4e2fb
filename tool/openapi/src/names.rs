//! Tool names: `[A-Za-z0-9_-]{1,64}`, unique, and unmoved by the operations around them.

use crate::document::Set;
use crate::operation::Operation;

const MAX_NAME_LEN: usize = 64;
const HASH_LEN: usize = 8;

pub fn is_tool_name(name: &str) -> bool {
    (1..=MAX_NAME_LEN).contains(&name.len()) && name.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// `text` in ASCII, with one `_` for each run of characters that a name cannot have.
pub fn tidy(text: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu_cow(text, " ");
    let words: Vec<_> =
        ascii.split(|character| !is_name_character(character)).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// One name for each operation. Ids that fit as they are choose first. An operation whose name is taken or too long
/// gets a suffix that depends only on its own method and path.
pub fn assign(operations: &[Operation<'_>], prefix: &str) -> Vec<String> {
    let mut names = vec![String::new(); operations.len()];
    let mut order: Vec<_> = operations.iter().zip(&mut names).collect();
    order.sort_by_cached_key(|(operation, _)| operation.id().map_or(2, |id| u8::from(!is_tool_name(id))));
    let mut taken = Set::default();
    for (operation, name) in order {
        let wanted = format!("{prefix}{}", base_name(operation));
        let mut hasher = blake3::Hasher::new();
        *name = wanted.clone();
        while name.len() > MAX_NAME_LEN || !taken.insert(name.clone()) {
            let hash = hasher.update(operation.label().as_bytes()).finalize().to_hex();
            // Methods that differ only in case have one label, and must not all try the same names.
            hasher.update(operation.key.as_bytes());
            *name = format!("{}_{}", &wanted[..wanted.len().min(MAX_NAME_LEN - HASH_LEN - 1)], &hash[..HASH_LEN]);
        }
    }
    names
}

/// The operation's id, or else `get_pets_by_id` for `GET /pets/{id}`.
fn base_name(operation: &Operation<'_>) -> String {
    let from_path = || tidy(&format!("{} {}", operation.method.to_lowercase(), operation.path.replace('{', " by ")));
    operation.id().map(tidy).filter(|name| !name.is_empty()).unwrap_or_else(from_path)
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}
