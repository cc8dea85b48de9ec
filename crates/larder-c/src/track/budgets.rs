//! A budget of live bytes for each category.

use std::ffi::c_void;

use larder::track::{self, OverBudget};

use super::categories::{larder_category, numbered};
use crate::handler::Handler;
use crate::status::{boundary, larder_status, status_of};

/// Is told that a category has risen above its budget: once, until it has been within it again.
pub type larder_budget_handler = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        category: larder_category,
        budget: u64,
        live_bytes: u64,
    ),
>;

static HANDLER: Handler<unsafe extern "C" fn(*mut c_void, larder_category, u64, u64)> =
    Handler::new();

fn tell(event: &OverBudget) {
    if let Some((handler, context)) = HANDLER.get() {
        let category = event.category.number();
        // SAFETY: whoever set the handler vouches for it and its context.
        unsafe { handler(context, category, event.budget, event.live_bytes) };
    }
}

/// Sets a category's budget of live bytes, or lifts it with `SIZE_MAX`. Allocations past it succeed.
#[unsafe(no_mangle)]
pub extern "C" fn larder_set_budget(category: larder_category, bytes: usize) -> larder_status {
    let bytes = (bytes != usize::MAX).then_some(bytes);
    status_of(|| numbered(category).map(|category| category.set_budget(bytes)))
}

/// A category's budget: `SIZE_MAX` if it has none, and on failure.
#[unsafe(no_mangle)]
pub extern "C" fn larder_category_budget(category: larder_category) -> usize {
    let budget = boundary(|| Ok(numbered(category)?.budget()));
    budget.ok().flatten().unwrap_or(usize::MAX)
}

/// Sets the process's budget handler. With null, a line goes to standard error instead. It runs
/// inside an allocation or a frame mark, so it should only try locks. It may allocate and free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_set_budget_handler(
    handler: larder_budget_handler,
    context: *mut c_void,
) {
    let _ = boundary(|| {
        HANDLER.set(handler, context, |is_set| {
            track::set_budget_handler(is_set.then_some(tell));
        });
        Ok(())
    });
}
