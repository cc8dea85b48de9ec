//! How a call fails: a code, and a message that the thread can ask for.

use std::ffi::c_char;
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The outcome of a call. Later versions may add codes.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum larder_status {
    /// It worked.
    LARDER_OK = 0,
    /// An argument is null, out of range, or not what its type says.
    LARDER_INVALID_ARGUMENT = 1,
    /// There is no room, or a limit has been reached.
    LARDER_OUT_OF_MEMORY = 2,
    /// The handle or mark is no longer valid, or is another allocator's.
    LARDER_STALE = 3,
    /// The block is pinned, or the resource is in use.
    LARDER_BUSY = 4,
    /// The process's heap was built without this, or it is too late to choose it.
    LARDER_UNSUPPORTED = 5,
    /// A file could not be written.
    LARDER_IO_ERROR = 6,
    /// A module was built for another version of the ABI.
    LARDER_ABI_MISMATCH = 7,
    /// A check found an allocator's records damaged.
    LARDER_CORRUPT = 8,
    /// A defect in Larder. Please report it.
    LARDER_INTERNAL_ERROR = 9,
    /// The zone has purged the block. Its handle can be refilled or freed.
    LARDER_PURGED = 10,
}

pub(crate) use larder_status::*;

const MESSAGE_BYTES: usize = 512;

larder_sys::lasting_local! {
    static STATUS: Cell<larder_status> = LARDER_OK;
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = [0; MESSAGE_BYTES];
}

/// Proof that a failure has been recorded as the thread's last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed(larder_status);

pub(crate) type Outcome<T = ()> = Result<T, Failed>;

/// Cuts a message that is too long, and always ends in a zero.
struct Message {
    bytes: [u8; MESSAGE_BYTES],
    len: usize,
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = text.floor_char_boundary(MESSAGE_BYTES - 1 - self.len);
        self.bytes[self.len..][..kept].copy_from_slice(&text.as_bytes()[..kept]);
        self.len += kept;
        (kept == text.len()).then_some(()).ok_or(fmt::Error)
    }
}

/// Records a failure, without allocating.
#[cold]
#[inline(never)]
pub(crate) fn fail(status: larder_status, cause: impl fmt::Display) -> Failed {
    let mut message = Message {
        bytes: [0; MESSAGE_BYTES],
        len: 0,
    };
    let _ = write!(message, "{cause}");
    STATUS.set(status);
    MESSAGE.set(message.bytes);
    Failed(status)
}

/// Runs a function's body, so that no panic reaches C.
#[inline(always)]
pub(crate) fn boundary<T>(body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = (panic.downcast_ref::<&str>().copied())
            .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        let text = text.unwrap_or("no message");
        Err(fail(
            LARDER_INTERNAL_ERROR,
            format_args!("Larder panicked: {text}"),
        ))
    })
}

/// The [`boundary`] of a function that returns a status.
#[inline(always)]
pub(crate) fn status_of(body: impl FnOnce() -> Outcome) -> larder_status {
    boundary(body).map_or_else(|failed| failed.0, |()| LARDER_OK)
}

/// The [`boundary`] of a function that returns a pointer.
#[inline(always)]
pub(crate) fn or_null<T>(body: impl FnOnce() -> Outcome<*mut T>) -> *mut T {
    boundary(body).unwrap_or(std::ptr::null_mut())
}

/// The code of this thread's last failed call. A call that works leaves it as it is.
#[unsafe(no_mangle)]
pub extern "C" fn larder_last_status() -> larder_status {
    STATUS.get()
}

/// Why that call failed, in UTF-8. The text lasts until this thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn larder_last_message() -> *const c_char {
    message()
}

pub(crate) fn message() -> *const c_char {
    MESSAGE.with(|buffer| buffer.as_ptr().cast_const().cast())
}
