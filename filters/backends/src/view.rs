//! What one caller is shown of the backends' lists.

use toolweir_mcp::ListKind;
use toolweir_policy::Kind as ItemKind;
use toolweir_runtime::Request;

#[derive(Clone, Copy)]
pub struct View<'a> {
    /// With this, lists have only what it accepts, and are private.
    pub visible: Option<&'a dyn Fn(Listed<'_>) -> bool>,
    /// Definitions that come before all others in `tools/list`.
    pub first: &'a [&'a str],
    /// A server is asked for a resource only if this accepts that.
    pub readable: &'a dyn Fn(Listed<'_>) -> bool,
    /// Hears of each entry that is read in a server's list, shown or not.
    pub on_listed: &'a dyn Fn(Listed<'_>),
}

impl View<'_> {
    pub fn shows(self, listed: Listed<'_>) -> bool {
        self.visible.is_none_or(|visible| visible(listed))
    }

    /// The list that a request asks for, if the caller may not see all of it.
    #[inline]
    pub(crate) fn filtered_list(self, request: &Request<'_>) -> Option<ListKind> {
        self.visible?;
        ListKind::listed_by(&request.message.method)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Listed<'a> {
    pub kind: ListKind,
    /// A name with its prefix, a URI or a URI template.
    pub name: &'a str,
    /// A position in the settings' backends.
    pub backend: usize,
}

impl Listed<'_> {
    pub fn item_kind(self) -> ItemKind {
        match self.kind {
            ListKind::Tools => ItemKind::Tool,
            ListKind::Prompts => ItemKind::Prompt,
            ListKind::Resources | ListKind::Templates | ListKind::Capabilities => ItemKind::Resource,
        }
    }
}

/// The list that has items of this kind.
pub fn list_of(kind: ItemKind) -> ListKind {
    match kind {
        ItemKind::Tool => ListKind::Tools,
        ItemKind::Prompt => ListKind::Prompts,
        ItemKind::Resource => ListKind::Resources,
    }
}
