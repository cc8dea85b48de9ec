//! Tells AddressSanitizer and Memcheck which bytes may be used.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::symbols::{self, weak};
use super::valgrind::{self, Request};
use super::{Checker, current};

/// Whether [`forbid`] and [`allow`] do anything.
#[inline(always)]
pub fn is_poisoning() -> bool {
    matches!(current(), Some(Checker::Address | Checker::Memcheck))
}

/// Has each use of these bytes reported. AddressSanitizer may spare up to 7 bytes at their end.
///
/// # Safety
///
/// The bytes are the caller's, and it allows them again before it gives them up.
#[inline(always)]
pub unsafe fn forbid(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeNoAccess, start, len);
    }
}

/// Lets these bytes be used. To Memcheck they are now uninitialised.
///
/// # Safety
///
/// The bytes are the caller's.
#[inline(always)]
pub unsafe fn allow(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeUndefined, start, len);
    }
}

/// Lets these bytes be used, and read as they are.
///
/// # Safety
///
/// The bytes are the caller's.
#[inline(always)]
pub unsafe fn allow_initialised(start: *const u8, len: usize) {
    if is_poisoning() {
        mark(Request::MakeDefined, start, len);
    }
}

#[cold]
#[inline(never)]
fn mark(request: Request, start: *const u8, len: usize) {
    if len == 0 {
        return;
    }
    let sanitizers = match request {
        Request::MakeNoAccess => symbols::poison(),
        _ => symbols::unpoison(),
    };
    match sanitizers {
        // SAFETY: it changes only the sanitizer's own records.
        Some(mark) => unsafe { mark(start, len) },
        None => _ = valgrind::ask(request, start.addr(), len),
    }
}

/// Calls `tell`, which is one of the three above, for the bytes of `range` that are not in `kept`.
///
/// # Safety
///
/// As for `tell`.
#[inline(always)]
pub(crate) unsafe fn outside(range: Bytes, kept: Bytes, tell: unsafe fn(*const u8, usize)) {
    if is_poisoning() {
        let (start, len) = range;
        let offset = |address: usize| address.saturating_sub(start.addr()).min(len);
        let (below, above) = (offset(kept.0.addr()), offset(kept.0.addr() + kept.1));
        // SAFETY: passed on to the caller.
        unsafe {
            tell(start, below);
            tell(start.wrapping_add(above), len - above);
        }
    }
}

type Bytes = (*const u8, usize);

/// Has a checker report a block that is forbidden, as one that is freed a second time is.
///
/// # Safety
///
/// The byte can be read.
#[cold]
pub(crate) unsafe fn require_usable(block: *const u8) {
    // The sanitizer sees no access by an ordinary build, but does check this function's arguments.
    let copy = weak!(__asan_memcpy: fn(*mut u8, *const u8, usize));
    // SAFETY: passed on to the caller.
    unsafe {
        match copy {
            Some(copy) => copy(&mut 0, block, 1),
            None if is_poisoning() => {
                _ = core::hint::black_box(block.cast::<MaybeUninit<u8>>().read_volatile())
            }
            None => {}
        }
    }
}

/// Runs `work`, which switches to this stack and back. Memcheck would take that for a large frame.
#[inline(always)]
pub fn with_stack(start: *const u8, len: usize, work: impl FnOnce()) {
    let register = || valgrind::ask(Request::RegisterStack, start.addr(), start.addr() + len - 1);
    let id = (current() == Some(Checker::Memcheck)).then(register);
    work();
    id.inspect(|&id| _ = valgrind::ask(Request::DeregisterStack, id, 0));
}

/// While it lives, Memcheck reports nothing on this thread.
#[must_use]
pub struct Quiet(PhantomData<*const ()>);

impl Quiet {
    /// These nest.
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::deepen(1);
        Self(PhantomData)
    }

    #[inline(always)]
    fn deepen(change: isize) {
        if current() == Some(Checker::Memcheck) {
            valgrind::ask(Request::ChangeErrorDisablement, change as usize, 0);
        }
    }
}

impl Drop for Quiet {
    #[inline(always)]
    fn drop(&mut self) {
        Self::deepen(-1);
    }
}
