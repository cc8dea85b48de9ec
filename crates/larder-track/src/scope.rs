//! Which category a thread allocates under, and whether it may allocate at all.
//!
//! Each `swap` changes something of the calling thread's, and returns what it was.

use crate::category::Category;
use crate::settings::{self, Level};
use crate::thread::{FORBIDDING, INSIDE, Thread};
use crate::usage;

/// `None` if the thread has no heap in this copy of Larder.
#[inline]
pub fn current_category() -> Option<Category> {
    Thread::current().map(Thread::category)
}

/// Does nothing if the thread has no heap in this copy of Larder, or if its category is watched.
#[inline]
pub fn try_swap_category(new: Category) -> Option<Category> {
    let old = larder_heap::fast::swap_tag(new.tag())?;
    Some(Category::from_tag(old).unwrap_or(Category::NONE))
}

/// `tell` is called first, if the thread has asked to [hear of it](watch).
pub fn swap_category(new: Category, tell: impl FnOnce()) -> Category {
    let Some(thread) = Thread::warm() else {
        return Category::NONE;
    };
    if thread.0.watch_tag(false) {
        tell();
    }
    try_swap_category(new).unwrap_or(Category::NONE)
}

/// The thread's category, unless tracking is off. Its next change then misses the fast path.
pub fn watch() -> Option<Category> {
    let thread = (settings::level() != Level::Off).then(Thread::warm)??;
    thread.0.watch_tag(true);
    Some(thread.category())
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
