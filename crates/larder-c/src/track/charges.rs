//! Charges: bytes that count under a category, though they are no heap blocks of its own.

use larder::track::Pool;

use super::categories::{larder_category, numbered, optional};
use crate::arguments::invalid;
use crate::pool_stats::not_shown;
use crate::status::{Outcome, larder_status, status_of};

/// Adds bytes to a category's live bytes, peak and budget, or with a negative `change` takes them
/// back. They are never in the heap's totals. It does not allocate, but may call the budget handler.
///
/// If the bytes lie inside blocks of the heap, `backing` is the category of those blocks. The bytes
/// then move out of that category, so that they count only once. For other memory, such as the
/// GPU's, it is `LARDER_NO_CATEGORY`. A category's charges must stay between 0 and 2^48 bytes.
#[unsafe(no_mangle)]
pub extern "C" fn larder_charge(
    category: larder_category,
    backing: larder_category,
    change: i64,
) -> larder_status {
    status_of(|| {
        let name = numbered(category)?.name();
        optional(backing)?;
        match (larder_abi::tracker().charge)(category, backing, change) {
            true => Ok(()),
            false => Err(invalid(format_args!(
                "a change of {change} would take the charges of {name:?} below 0 or past 2^48 bytes"
            ))),
        }
    })
}

/// Keeps the used bytes of an allocator that the tracker shows charged to a category.
pub(crate) fn charge_to(
    pool: Option<&Pool>,
    category: larder_category,
    backing: larder_category,
) -> Outcome {
    let pool = pool.ok_or_else(not_shown)?;
    pool.charge_to(numbered(category)?, optional(backing)?);
    Ok(())
}
