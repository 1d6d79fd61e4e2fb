//! The lists that a federation merges.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tools,
    Prompts,
    Resources,
    Templates,
    /// Not a list of the protocol's, but fetched and kept like one: the names of a server's capabilities.
    Capabilities,
}

impl Kind {
    pub const COUNT: usize = 5;

    pub fn listed_by(method: &str) -> Option<Self> {
        [Self::Tools, Self::Prompts, Self::Resources, Self::Templates].into_iter().find(|kind| kind.method() == method)
    }

    pub fn method(self) -> &'static str {
        self.words().0
    }

    /// The member of the result that holds the items.
    pub fn list_key(self) -> &'static str {
        self.words().1
    }

    /// The member of an item that names it.
    pub fn name_key(self) -> &'static str {
        self.words().2
    }

    /// A URI takes none, because texts and other resources refer to it.
    pub fn takes_prefix(self) -> bool {
        matches!(self, Self::Tools | Self::Prompts)
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Tools => ("tools/list", "tools", "name"),
            Self::Prompts => ("prompts/list", "prompts", "name"),
            Self::Resources => ("resources/list", "resources", "uri"),
            Self::Templates => ("resources/templates/list", "resourceTemplates", "uriTemplate"),
            Self::Capabilities => ("server/discover", "capabilities", ""),
        }
    }
}
