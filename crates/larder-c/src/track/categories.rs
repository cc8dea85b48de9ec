//! Categories, their names, and scopes.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Release};

use larder::track::Category;

use super::as_tracker;
use crate::arguments::{invalid, required};
use crate::status::{Outcome, boundary};

/// What allocations are attributed to. The numbers run from 0 without a gap, and are the same in
/// every module. A block stays with the category that allocated it, whoever resizes or frees it.
pub type larder_category = u32;

/// What is allocated outside any scope.
pub const LARDER_CATEGORY_NONE: larder_category = 0;
/// Stands for every name after the first 65,000, or longer than 256 bytes.
#[allow(dead_code, reason = "it is for the header")]
pub const LARDER_CATEGORY_OVERFLOW: larder_category = 1;
/// Is no category: the parent of an outermost one, or the backing of memory outside the heap.
pub const LARDER_NO_CATEGORY: larder_category = 0xffff_ffff;

const HINT_BITS: u32 = 10;

/// The category that a name at each address, hashed, last was. It is only a hint, because a buffer
/// can be rewritten, and a library unloaded.
static HINTS: [AtomicU16; 1 << HINT_BITS] = [const { AtomicU16::new(0) }; 1 << HINT_BITS];

#[inline]
pub(crate) fn numbered(category: larder_category) -> Outcome<Category> {
    Category::from_number(category)
        .ok_or_else(|| invalid(format_args!("{category} is no category")))
}

pub(crate) fn optional(category: larder_category) -> Outcome<Option<Category>> {
    ((category != LARDER_NO_CATEGORY).then(|| numbered(category))).transpose()
}

/// The category of a name, for about the cost of comparing it once.
///
/// # Safety
///
/// `name` is null, or a C string.
#[inline]
pub(crate) unsafe fn named(name: *const c_char) -> Outcome<Category> {
    required(name, "name")?;
    let hash = (name.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hint = &HINTS[(hash >> (u64::BITS - HINT_BITS)) as usize];
    // SAFETY: passed on to the caller.
    let name = unsafe { CStr::from_ptr(name) };
    let hinted = Category::from_number(hint.load(Acquire).into());
    let hinted = hinted.filter(|category| category.name().as_bytes() == name.to_bytes());
    hinted.map_or_else(|| look_up(name, hint), Ok)
}

#[cold]
fn look_up(name: &CStr, hint: &AtomicU16) -> Outcome<Category> {
    let category = match name.to_str() {
        Ok(name) => Category::named(name),
        Err(_) => as_tracker(|| Category::named(&name.to_string_lossy()))?,
    };
    hint.store(category.number() as u16, Release);
    Ok(category)
}

/// The category of this name, which is registered if it is new. Names nest: `Render/Textures` lies
/// in `Render`, which is registered first, and whose figures and budget include it. Null gives `LARDER_CATEGORY_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_category_named(name: *const c_char) -> larder_category {
    // SAFETY: the caller's promise.
    boundary(|| unsafe { named(name) }).map_or(LARDER_CATEGORY_NONE, Category::number)
}

/// A category's name. It lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn larder_category_name(category: larder_category) -> *const c_char {
    // The host keeps a zero after each name.
    boundary(|| Ok(numbered(category)?.name().as_ptr().cast())).unwrap_or(ptr::null())
}

/// The category that this one lies in. It is `LARDER_NO_CATEGORY` for an outermost one, and on failure.
#[unsafe(no_mangle)]
pub extern "C" fn larder_category_parent(category: larder_category) -> larder_category {
    let parent = boundary(|| Ok(numbered(category)?.parent()));
    (parent.ok().flatten()).map_or(LARDER_NO_CATEGORY, Category::number)
}

/// How many categories there are, the two built-in ones included.
#[unsafe(no_mangle)]
pub extern "C" fn larder_category_count() -> u32 {
    boundary(|| Ok((larder_abi::tracker().category_count)())).unwrap_or(0)
}

/// The category that this thread allocates under. Enter it on another thread to take it along.
#[unsafe(no_mangle)]
pub extern "C" fn larder_current_category() -> larder_category {
    boundary(|| Ok(Category::current())).map_or(LARDER_CATEGORY_NONE, Category::number)
}

/// Makes this the thread's category, and returns the one before, to pass to `larder_scope_leave`.
/// It returns that on failure too.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scope_enter(category: larder_category) -> larder_category {
    let outer = larder_current_category();
    switch_to(category);
    outer
}

/// Ends a scope, given what `larder_scope_enter` returned.
#[unsafe(no_mangle)]
pub extern "C" fn larder_scope_leave(outer: larder_category) {
    switch_to(outer);
}

#[inline]
fn switch_to(category: larder_category) {
    let _ = boundary(|| numbered(category).map(|category| std::mem::forget(category.enter())));
}
