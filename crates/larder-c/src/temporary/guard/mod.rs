//! The `guard` level's checks. It keeps the inline code from marks and from frame memory, so that
//! each call comes to the library and leaves its stack.

mod marks;
mod pages;

pub(super) use marks::OpenMarks;
pub(super) use pages::{PAGES, allocate, reset};
