//! Symbol look-up: the functions, files and lines of a call stack, or of any address.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{self, NonNull};

use larder::track::{Call, Stack};

use super::as_tracker;
use crate::arguments::{c_text, callback, invalid};
use crate::object::{self, Object, Sealed};
use crate::status::{Outcome, larder_status, status_of};

/// A call stack, lent to a callback.
pub struct larder_stack(NonNull<Stack>);

impl Object for larder_stack {
    const NAME: &str = "larder_stack";
}

impl larder_stack {
    /// C may use the result for as long as `stack` lives.
    pub(super) fn lend(stack: &Stack) -> Sealed<Self> {
        Sealed::new(Self(stack.into()))
    }

    /// # Safety
    ///
    /// As for [`object::open`], and a stack that was lent lasts for `'a`.
    unsafe fn open<'a>(stack: *const Self) -> Outcome<&'a Stack> {
        // SAFETY: passed on to the caller.
        Ok(unsafe { object::open(stack)?.as_ref().0.as_ref() })
    }
}

/// One call in a stack.
#[repr(C)]
pub struct larder_call {
    /// How much of this struct the library knows.
    pub struct_size: usize,
    /// As much as is known, on one line with no control characters. It is never null.
    pub text: *const c_char,
    /// The calling function's name, demangled, or null if that is not known.
    pub function: *const c_char,
    /// Its source file, or null.
    pub file: *const c_char,
    /// The line in that file, or 0.
    pub line: u32,
    /// The path of its executable or library, or null.
    pub module: *const c_char,
    /// The return address or the one that was asked about, as the module's file counts it.
    pub offset: u64,
}

/// Is lent a call, and returns whether to go on. It may call Larder.
pub type larder_call_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, call: *const larder_call) -> bool>;

fn texts_of(call: &Call) -> [Option<CString>; 4] {
    let text = call.to_string();
    [Some(&*text), call.function(), call.file(), call.module()].map(|text| text.map(c_text))
}

/// # Safety
///
/// The visitor may be called with its context.
unsafe fn visit(
    calls: impl FnOnce() -> Vec<Call>,
    visitor: larder_call_visitor,
    context: *mut c_void,
) -> Outcome {
    let visitor = callback(visitor, "visitor")?;
    for call in as_tracker(calls)? {
        let texts = as_tracker(|| texts_of(&call))?;
        let [text, function, file, module] =
            (texts.each_ref()).map(|text| text.as_ref().map_or(ptr::null(), |text| text.as_ptr()));
        let lent = larder_call {
            struct_size: size_of::<larder_call>(),
            text,
            function,
            file,
            line: call.line().unwrap_or(0),
            module,
            offset: call.offset(),
        };
        // SAFETY: the caller vouches for the visitor and its context.
        if !unsafe { visitor(context, &lent) } {
            break;
        }
    }
    Ok(())
}

/// Visits a stack's calls, innermost first, with those that were inlined and without Larder's own.
/// The first look-up in a module reads its debug information, which can take long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_stack_calls(
    stack: *const larder_stack,
    visitor: larder_call_visitor,
    context: *mut c_void,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let stack = unsafe { larder_stack::open(stack) }?;
        // SAFETY: likewise.
        unsafe { visit(|| stack.calls(), visitor, context) }
    })
}

/// # Safety
///
/// `buffer` has room for `capacity` bytes, and `length` is null or can be written.
unsafe fn write_text(
    text: impl FnOnce() -> String,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> Outcome {
    if buffer.is_null() && capacity > 0 {
        return Err(invalid("`buffer` is null, but its capacity is not 0"));
    }
    let text = as_tracker(text)?;
    // SAFETY: the caller has promised the room, and `kept` is below the capacity.
    unsafe {
        if let Some(room) = capacity.checked_sub(1) {
            let kept = text.floor_char_boundary(room);
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), kept);
            buffer.add(kept).write(0);
        }
        if !length.is_null() {
            length.write(text.len());
        }
    }
    Ok(())
}

/// Writes a stack as text, with an indented line for each call, cut to fit and ending in a zero.
/// Unless it is null, `length` gets the whole text's bytes, without the zero. The buffer may be null
/// if its capacity is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_stack_text(
    stack: *const larder_stack,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let stack = unsafe { larder_stack::open(stack) }?;
        // SAFETY: likewise.
        unsafe { write_text(|| stack.to_string(), buffer, capacity, length) }
    })
}

/// Visits what lies at an address, innermost first: all but the last were inlined. Any address will
/// do, and is not read, but its module must stay loaded meanwhile. For the line of a call, pass its
/// return address less one. The first look-up in a module reads its debug information.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_address_calls(
    address: *const c_void,
    visitor: larder_call_visitor,
    context: *mut c_void,
) -> larder_status {
    // SAFETY: the caller's promise.
    status_of(|| unsafe { visit(|| Call::at(address.addr()), visitor, context) })
}

/// Writes those calls as text, with a line for each, in the way of `larder_stack_text`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_address_text(
    address: *const c_void,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> larder_status {
    // SAFETY: the caller's promise.
    status_of(|| unsafe {
        let lines = || Vec::from_iter(Call::at(address.addr()).iter().map(Call::to_string));
        write_text(|| lines().join("\n"), buffer, capacity, length)
    })
}
