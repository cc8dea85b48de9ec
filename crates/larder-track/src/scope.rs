//! Which category a thread allocates under, and whether it may allocate at all.
//!
//! Each `swap` changes something of the calling thread's, and returns what it was.

use crate::category::Category;
use crate::thread::{FORBIDDING, INSIDE, Thread};
use crate::usage;

/// `None` if the thread has no heap in this copy of Larder.
#[inline]
pub fn current_category() -> Option<Category> {
    Thread::current().map(Thread::category)
}

/// Does nothing if the thread has no heap in this copy of Larder.
#[inline]
pub fn try_swap_category(new: Category) -> Option<Category> {
    let old = larder_heap::fast::swap_tag(new.tag())?;
    Some(Category::from_tag(old).unwrap_or(Category::NONE))
}

pub fn swap_category(new: Category) -> Category {
    (Thread::warm().and_then(|_| try_swap_category(new))).unwrap_or(Category::NONE)
}

pub fn swap_forbidding(is_forbidding: bool) -> bool {
    if !is_forbidding {
        return Thread::current().is_some_and(|thread| thread.set(FORBIDDING, false));
    }
    let thread = Thread::warm();
    if thread.is_none() {
        usage::count_untracked();
    }
    thread.is_some_and(|thread| thread.set(FORBIDDING, true))
}

pub fn swap_inside(is_inside: bool) -> bool {
    Thread::warm().is_some_and(|thread| thread.set(INSIDE, is_inside))
}
