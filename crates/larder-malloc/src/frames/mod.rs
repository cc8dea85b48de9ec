//! Finds an unmodified program's frames, by standing between it and the calls that present them.
//! Vulkan's calls for device memory are hooked in the same ways.
//!
//! A program reaches such a call in three ways: by linking to it, and so to our export of the same
//! name; through `dlsym`; or through a getter such as `eglGetProcAddress`. The last two hand out a
//! stand-in for the very function that was found, since two libraries may share a name.

mod dlsym;
mod exports;
#[cfg_attr(not(target_arch = "x86_64"), path = "no_function.rs")]
pub mod function;
mod nesting;
mod scope;
mod stand_ins;
mod vulkan;
mod windows;

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;

use crate::region;
pub use dlsym::next_dlsym;
use exports::Hook;
use larder_sys::keeping_errno;
use windows::{Layer, Present};

type Address = *mut c_void;

/// An integer or a pointer in a register.
type Word = *mut c_void;

/// Every hooked function takes at most four words and returns at most one. Passing those registers
/// on untouched serves all of them, SDL 2's `void` and SDL 3's `bool` included.
type Function = unsafe extern "C-unwind" fn(Word, Word, Word, Word) -> Word;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Ends a frame.
    Present(Layer),
    DestroySwapchain,
    DeviceMemory(vulkan::Call),
    /// Returns the function that one of its arguments names.
    Getter {
        name_at: usize,
    },
}

/// Calls `real` for the program. Exceptions pass through, so this holds nothing to drop.
///
/// # Safety
/// `real` is a function of this kind, and the arguments are what the program passed for it.
unsafe fn call(kind: Kind, real: Address, arguments: [Word; 4]) -> Word {
    let [a, b, c, d] = arguments;
    // SAFETY: the caller's promise.
    let call_real = || unsafe { transmute::<Address, Function>(real)(a, b, c, d) };
    match kind {
        Kind::Present(layer) => {
            let window = match layer {
                Layer::Sdl => a.addr(),
                Layer::Gl => b.addr(),
                // SAFETY: the program is passing it to the driver.
                Layer::Vulkan => unsafe { windows::swapchain_of(b) }.unwrap_or(b.addr()),
            };
            present(layer, window, real, call_real)
        }
        Kind::DestroySwapchain => {
            keeping_errno(|| windows::forget_swapchain(b.addr()));
            call_real()
        }
        // SAFETY: the caller's promise.
        Kind::DeviceMemory(call) => unsafe { vulkan::call(call, real, arguments, call_real) },
        Kind::Getter { name_at } => {
            let found = call_real();
            // SAFETY: a getter's name is null or a C string.
            match unsafe { Hook::named(arguments[name_at].cast()) } {
                Some(hook) => keeping_errno(|| hooked(hook, found, real)),
                None => found,
            }
        }
    }
}

#[inline(never)]
fn present(layer: Layer, window: usize, real: Address, call_real: impl FnOnce() -> Word) -> Word {
    let marker = Cell::new(0);
    if function::is_in_use() || nesting::is_nested(real, &marker) {
        return call_real();
    }
    // Before the call, or a driver's thread could present again before this is noted.
    let frames = keeping_errno(|| {
        windows::frames_ended_by(Present {
            layer,
            window,
            thread: larder_sys::thread::id(),
        })
    });
    let result = nesting::as_outermost(real, &marker, call_real);
    keeping_errno(|| (0..frames).for_each(|_| end_frame()));
    result
}

fn end_frame() {
    if let Some(region) = region::active() {
        region.end_frame();
    }
    larder_abi::end_inferred_frame();
}

/// What to give the program in place of `found`, which the code at `finder` came up with.
fn hooked(hook: Hook, found: Address, finder: Address) -> Address {
    // A library that takes the address of its own function gets our export.
    let real = match found == hook.export() {
        true => scope::linked(hook, finder).unwrap_or(found),
        false => found,
    };
    if real.is_null() || real == hook.export() {
        real
    } else if scope::linked_globally(hook) == Some(real) {
        // The program may compare it with the address that it linked to.
        hook.export()
    } else {
        stand_ins::for_function(hook.kind(), real)
    }
}

/// The program called an export, and no library has the function: the loader would do this.
fn undefined(name: &CStr) -> ! {
    let name = name.to_str().unwrap_or_default();
    larder_sys::process::warn(format_args!(
        "symbol lookup error: undefined symbol: {name}"
    ));
    larder_sys::exit_now(127)
}
