//! A catalogue together with the bytes that it is a view of.

use toolweir_catalogue::{Catalogue, OpenError};
use toolweir_runtime::CatalogueBytes;

self_cell::self_cell! {
    pub struct OwnedCatalogue {
        owner: CatalogueBytes,
        #[covariant]
        dependent: Catalogue,
    }
}

impl OwnedCatalogue {
    pub fn open(bytes: CatalogueBytes) -> Result<Self, OpenError> {
        Self::try_new(bytes, |bytes| Catalogue::open(bytes))
    }

    #[inline]
    pub fn get(&self) -> Catalogue<'_> {
        *self.borrow_dependent()
    }
}
