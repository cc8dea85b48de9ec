//! Categories as the numbers that the C API passes around.

use super::category::Category;

/// Not a stable interface.
#[doc(hidden)]
impl Category {
    /// Its place in [`categories`](super::categories).
    #[inline]
    pub fn __number(self) -> u32 {
        self.index() as u32
    }

    /// The registered category of this number.
    #[inline]
    pub fn __from_number(number: u32) -> Option<Self> {
        Self::from_index(number.try_into().ok()?).filter(|_| number < Self::__count())
    }

    /// How many are registered, the built-in ones included.
    #[inline]
    pub fn __count() -> u32 {
        Self::all().len() as u32
    }
}
