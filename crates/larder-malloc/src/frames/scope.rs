//! What a hooked name would mean to the program if our exports were not there.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Mutex;

use super::dlsym::next_dlsym;
use super::{Address, Hook};
use crate::region;
use larder_sys::keeping_errno;
use larder_sys::objects;

/// Looks a name up, and gives `None` for null and for our own export.
///
/// # Safety
/// `handle` is a valid first argument for `dlsym`.
unsafe fn find(handle: *mut c_void, hook: Hook) -> Option<Address> {
    // SAFETY: the caller's promise.
    let found = unsafe { next_dlsym()(handle, hook.name().as_ptr()) };
    (!found.is_null() && found != hook.export()).then_some(found)
}

/// Among the libraries that every object sees. A failure is left for `dlerror`.
pub fn in_global(hook: Hook) -> Option<Address> {
    // SAFETY: it is a valid scope.
    unsafe { find(libc::RTLD_NEXT, hook) }
}

/// In a loaded object and the libraries that it needs.
fn in_object(name: &CStr, hook: Hook) -> Option<Address> {
    // SAFETY: the handle is open.
    objects::with_handle(name, |handle| unsafe { find(handle, hook) })
}

/// In the plug-in that holds `caller`, and the libraries that it needs.
pub fn beside(hook: Hook, caller: Address) -> Option<Address> {
    // SAFETY: the handle is open.
    objects::with_handle_at(caller, |handle| unsafe { find(handle, hook) })
}

/// The function that the code at `caller` linked to.
pub fn linked(hook: Hook, caller: Address) -> Option<Address> {
    // A tail call hides the true caller, and a plug-in may rely on what its sibling needs.
    let anywhere = || objects::find_map(|name| in_object(name, hook));
    let local = || beside(hook, caller).or_else(anywhere);
    remembered(hook, caller, || in_global(hook).or_else(local))
}

pub fn linked_globally(hook: Hook) -> Option<Address> {
    remembered(hook, ptr::null_mut(), || in_global(hook))
}

struct Answer {
    hook: Hook,
    caller: usize,
    real: Address,
}

/// The answers since a library was last unloaded. Asking the loader in every frame would allocate,
/// clear `dlerror` and wait for any thread that is loading a library.
struct Answers {
    unloads: u64,
    recent: [Option<Answer>; 64],
    next: usize,
}

// SAFETY: the addresses are of code, which belongs to no thread.
unsafe impl Send for Answers {}

static ANSWERS: Mutex<Answers> = Mutex::new(Answers {
    unloads: 0,
    recent: [const { None }; 64],
    next: 0,
});

/// Never waits for the lock, which a fork may have left held.
fn remembered(
    hook: Hook,
    caller: Address,
    ask: impl FnOnce() -> Option<Address>,
) -> Option<Address> {
    let (caller, unloads) = (caller.addr(), objects::unloads());
    if let Ok(answers) = ANSWERS.try_lock()
        && answers.unloads == unloads
        && let Some(answer) = (answers.recent.iter().flatten())
            .find(|answer| answer.hook == hook && answer.caller == caller)
    {
        return Some(answer.real);
    }
    let real = keeping_errno(|| {
        region::outside(|| {
            let real = ask();
            objects::forget_error();
            real
        })
    })?;
    if let Ok(mut answers) = ANSWERS.try_lock() {
        if answers.unloads != unloads {
            answers.unloads = unloads;
            answers.recent.fill_with(|| None);
        }
        let slot = answers.next;
        answers.recent[slot] = Some(Answer { hook, caller, real });
        answers.next = (slot + 1) % answers.recent.len();
    }
    Some(real)
}
