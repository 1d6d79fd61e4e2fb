//! Protocol versions and the two eras.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub fn name(self) -> &'static str {
        match self {
            Self::Legacy => "legacy",
            Self::Modern => "modern",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Legacy => Self::Modern,
            Self::Modern => Self::Legacy,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// Never offered, but an old server and client may settle on it between themselves.
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Version {
    pub const MODERN: Self = Self::V2026_07_28;
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;

    pub fn parse(text: &[u8]) -> Option<Self> {
        match text {
            b"2026-07-28" => Some(Self::V2026_07_28),
            b"2025-11-25" => Some(Self::V2025_11_25),
            b"2025-06-18" => Some(Self::V2025_06_18),
            b"2025-03-26" => Some(Self::V2025_03_26),
            b"2024-11-05" => Some(Self::V2024_11_05),
            _ => None,
        }
    }

    /// The answer to an `initialize` that asks for `wanted`: the same if we speak it, else our newest.
    pub fn negotiate(wanted: &str) -> Self {
        let spoken = Self::V2025_03_26..=Self::NEWEST_LEGACY;
        Self::parse(wanted.as_bytes()).filter(|version| spoken.contains(version)).unwrap_or(Self::NEWEST_LEGACY)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub fn era(self) -> Era {
        if self < Self::MODERN { Era::Legacy } else { Era::Modern }
    }
}
