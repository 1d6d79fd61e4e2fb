//! The layout of every stored structure: byte strings, each behind its little-endian length.
//!
//! Nothing needs alignment or a walk to validate it, so opening one costs the same at any size.

pub(crate) fn join(sections: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(sections.iter().map(|section| section.len() + 4).sum());
    for section in sections {
        bytes.extend_from_slice(&(section.len() as u32).to_le_bytes());
        bytes.extend_from_slice(section);
    }
    bytes
}

pub(crate) fn split<const N: usize>(mut bytes: &[u8]) -> Option<[&[u8]; N]> {
    let mut sections = [[].as_slice(); N];
    for section in &mut sections {
        let (length, rest) = bytes.split_first_chunk()?;
        (*section, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    }
    bytes.is_empty().then_some(sections)
}
