//! Categories as the numbers that the C API passes around.

use super::category::{Category, categories};

/// Not a stable interface.
#[doc(hidden)]
impl Category {
    /// Its place in [`categories`].
    #[inline]
    pub fn __number(self) -> u32 {
        self.index() as u32
    }

    /// The registered category of this number.
    #[inline]
    pub fn __from_number(number: u32) -> Option<Self> {
        let category = Self::from_index(number.try_into().ok()?)?;
        // One that is not registered has no name, but the empty name can be registered too.
        (!category.name().is_empty() || categories().contains(&category)).then_some(category)
    }
}
