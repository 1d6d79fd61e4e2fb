//! Protocol versions, the two eras, and what each version has.
//!
//! Code outside this crate asks what a version has, and never which one it is.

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
    /// For the answer to a request whose own version is not known.
    pub const ASSUMED: Self = Self::MODERN;
    /// The one version that has batches.
    pub const WITH_BATCHES: Self = Self::V2025_03_26;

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
        if self.has_sessions() { Era::Legacy } else { Era::Modern }
    }

    /// Whether a client begins with `initialize`, and a server may send it requests at any time.
    pub fn has_sessions(self) -> bool {
        self < Self::V2026_07_28
    }

    /// Whether a result may ask the client to send its request again with more input.
    pub fn has_rounds(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Whether a result says what type it is, and for how long and by whom it may be kept.
    pub fn has_result_details(self) -> bool {
        self >= Self::V2026_07_28
    }

    pub fn has_task_extension(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Whether a client owes an `Mcp-Param-*` header for each mirrored argument.
    pub fn mirrors_params(self) -> bool {
        self >= Self::V2026_07_28
    }

    /// Whether `structuredContent`, and so an `outputSchema`, must be an object.
    pub fn needs_object_output(self) -> bool {
        self < Self::V2026_07_28
    }

    /// This version or, if it has no resource links, the first that has.
    pub fn with_links(self) -> Self {
        self.max(Self::V2025_06_18)
    }

    /// The HTTP status for the JSON-RPC error of a well-formed request. Legacy clients show one only with 200.
    pub fn error_status(self, status: u16) -> u16 {
        if self.has_sessions() { 200 } else { status }
    }
}
