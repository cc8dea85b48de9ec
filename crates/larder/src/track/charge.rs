//! Charges: bytes that count under a category, though they are no heap blocks of its own.

use larder_abi::tracker;
use larder_abi::tracker::NO_CATEGORY;

use super::Category;

/// Counts bytes under a category until it is dropped: a texture on the GPU, an asset in a zone, or
/// whatever else the heap does not hand out block by block.
///
/// ```
/// use larder::track::{Category, Charge};
///
/// let mut charge = Charge::new(Category::named("Render/Textures"), None);
/// charge.set(16 << 20);
/// assert_eq!(Category::named("Render").stats().live_bytes, 16 << 20);
/// ```
///
/// The bytes are in the category's live bytes, peak and budget, at every level of tracking. They are
/// never in the [totals](super::totals), which are the heap's.
#[derive(Debug)]
#[must_use = "the bytes stop counting when this is dropped"]
pub struct Charge {
    category: Category,
    backing: Option<Category>,
    bytes: u64,
}

pub(super) fn backing_number(backing: Option<Category>) -> u32 {
    backing.map_or(NO_CATEGORY, Category::number)
}

impl Charge {
    /// Makes a charge of no bytes.
    ///
    /// If the bytes lie inside blocks of the heap, as those of an arena do, `backing` is the category
    /// of those blocks. The bytes then move out of that category, so that they count only once.
    pub const fn new(category: Category, backing: Option<Category>) -> Self {
        Self {
            category,
            backing,
            bytes: 0,
        }
    }

    /// Changes how many bytes are charged. It does not allocate, but may call the budget handler.
    /// If the category's charges would then pass 2⁴⁸ bytes, nothing changes.
    pub fn set(&mut self, bytes: u64) {
        let change = i64::try_from(bytes).unwrap_or(i64::MAX) - self.bytes as i64;
        let (category, backing) = (self.category.number(), backing_number(self.backing));
        if change != 0 && (tracker().charge)(category, backing, change) {
            self.bytes = bytes;
        }
    }

    /// How many bytes are charged.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The category that they count under.
    pub fn category(&self) -> Category {
        self.category
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
