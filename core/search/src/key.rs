//! Dictionaries hold 64-bit digests in place of text. A collision could only add a wrong match.

/// What a text stands for. The same text has another key in each role. Cached tables depend on the numbers.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Stem = 0,
    ToolName = 1,
    ParameterName = 2,
    IdPattern = 3,
    FirstPiece = 4,
    LaterPiece = 5,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(u64);

impl Key {
    pub fn new(role: Role, text: &str) -> Self {
        Self::fnv1a(role, text.bytes().map(u64::from))
    }

    /// One key for `dry_run`, `dryRun` and `Dry Run`.
    pub fn of_identifier(role: Role, text: &str) -> Self {
        Self::fnv1a(role, text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).map(u64::from))
    }

    fn fnv1a(role: Role, units: impl Iterator<Item = u64>) -> Self {
        let step = |hash: u64, unit: u64| (hash ^ unit).wrapping_mul(0x100_0000_01b3);
        Self(units.fold(step(0xcbf2_9ce4_8422_2325, role as u64), step))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }

    pub fn position_in(self, sorted: &[[u8; 8]]) -> Option<usize> {
        sorted.binary_search_by_key(&self.0, |key| u64::from_le_bytes(*key)).ok()
    }
}
