//! C++'s twenty replaceable allocation operators.
//!
//! Four of them reach the heap: `new` and `delete`, plain and aligned. The standard defines the
//! other sixteen in terms of those, and a program may replace any subset, so the sixteen call
//! whichever definition the loader chose.

mod runtime;

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::{self, DEFAULT_ALIGN};
use runtime::Symbol;

type Pointer = *mut c_void;
/// `const std::nothrow_t&`
type Nothrow = *const c_void;

/// A mangled name, with `size_t` between its two parts.
#[cfg(target_pointer_width = "64")]
macro_rules! mangle {
    ($before:literal $after:literal) => {
        concat!($before, "m", $after)
    };
}
#[cfg(target_pointer_width = "32")]
macro_rules! mangle {
    ($before:literal $after:literal) => {
        concat!($before, "j", $after)
    };
}

/// The C++ runtime's own definition of a name.
macro_rules! runtime_symbol {
    ($name:expr) => {{
        static SYMBOL: Symbol = match CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()) {
            Ok(name) => Symbol::new(name),
            Err(_) => panic!("a symbol's name holds no NUL"),
        };
        &SYMBOL
    }};
}

/// Declares `CHOSEN`, the definitions in force. The table is in assembly so that the loader fills
/// it in: the compiler would bind the names to this library's own functions.
macro_rules! chosen_operators {
    ($($field:ident: fn($($parameter:ty),*) $(-> $result:ty)? = $name:expr;)*) => {
        #[repr(C)]
        struct Chosen {
            $($field: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?,)*
        }
        std::arch::global_asm!(
            ".pushsection .data.rel.ro.larder_chosen_operators, \"aw\"",
            ".balign 8",
            ".globl larder_chosen_operators",
            ".hidden larder_chosen_operators",
            "larder_chosen_operators:",
            $(concat!(".dc.a ", $name),)*
            ".popsection",
        );
        unsafe extern "C" {
            #[link_name = "larder_chosen_operators"]
            safe static CHOSEN: Chosen;
        }
    };
}

chosen_operators! {
    new: fn(usize) -> Pointer = mangle!("_Znw" "");
    new_array: fn(usize) -> Pointer = mangle!("_Zna" "");
    new_aligned: fn(usize, usize) -> Pointer = mangle!("_Znw" "St11align_val_t");
    new_array_aligned: fn(usize, usize) -> Pointer = mangle!("_Zna" "St11align_val_t");
    delete: fn(Pointer) = "_ZdlPv";
    delete_array: fn(Pointer) = "_ZdaPv";
    delete_aligned: fn(Pointer, usize) = "_ZdlPvSt11align_val_t";
    delete_array_aligned: fn(Pointer, usize) = "_ZdaPvSt11align_val_t";
}

/// Whether a function lies in this library.
fn is_ours(function: *const ()) -> bool {
    unsafe extern "C" {
        // The linker puts these at the start of the library and at the end of its code.
        static __ehdr_start: u8;
        static _etext: u8;
    }
    (&raw const __ehdr_start..&raw const _etext).contains(&function.cast())
}

#[unsafe(export_name = mangle!("_Znw" ""))]
extern "C-unwind" fn new(size: usize) -> Pointer {
    backend::alloc_cached(size).map_or_else(|| new_missed(size), |block| block.as_ptr())
}

#[cold]
#[inline(never)]
extern "C-unwind" fn new_missed(size: usize) -> Pointer {
    let shared = backend::alloc_shared(size);
    shared.map_or_else(
        || alloc_or_throw(size, DEFAULT_ALIGN),
        |block| block.as_ptr(),
    )
}

#[unsafe(export_name = mangle!("_Znw" "St11align_val_t"))]
extern "C-unwind" fn new_aligned(size: usize, align: usize) -> Pointer {
    alloc_or_throw(size, align)
}

#[inline(always)]
fn alloc_or_throw(size: usize, align: usize) -> Pointer {
    match backend::alloc(size, align) {
        Some(block) => block.as_ptr(),
        None => retry_or_throw(size, align),
    }
}

/// Calls the `new_handler` until the request succeeds, and throws `bad_alloc` once there is none.
#[cold]
#[inline(never)]
fn retry_or_throw(size: usize, align: usize) -> Pointer {
    while let Some(handler) = runtime::new_handler() {
        // SAFETY: the program installed it to be called here. It may throw.
        unsafe { handler() };
        if let Some(block) = backend::alloc(size, align) {
            return block.as_ptr();
        }
    }
    if let Some(address) = runtime_symbol!(mangle!("_Znw" "")).find() {
        // SAFETY: the name gives the type. No allocator can serve this size, so the call throws.
        unsafe {
            let new = transmute::<Pointer, unsafe extern "C-unwind" fn(usize) -> Pointer>(address);
            new(usize::MAX);
        }
    }
    larder_sys::process::warn(format_args!(
        "operator new cannot allocate {size} bytes, and found no C++ runtime to throw std::bad_alloc"
    ));
    std::process::abort()
}

#[unsafe(export_name = "_ZdlPv")]
unsafe extern "C" fn delete(block: Pointer) {
    // SAFETY: C++ passes null or a live block from `new`.
    unsafe { backend::free(block) }
}

#[unsafe(export_name = "_ZdlPvSt11align_val_t")]
unsafe extern "C" fn delete_aligned(block: Pointer, _align: usize) {
    // SAFETY: C++ passes null or a live block from `new`.
    unsafe { backend::free(block) }
}

/// Defines operators that only call another.
macro_rules! forward {
    ($($name:expr, $parameters:tt $(-> $result:ty)? => $target:ident $arguments:tt;)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn operator $parameters $(-> $result)? {
                // SAFETY: the standard gives this operator the contract of its target.
                unsafe { (CHOSEN.$target) $arguments }
            }
        };
    )*};
}

forward! {
    mangle!("_Zna" ""), (size: usize) -> Pointer => new(size);
    mangle!("_Zna" "St11align_val_t"), (size: usize, align: usize) -> Pointer
        => new_aligned(size, align);

    "_ZdaPv", (block: Pointer) => delete(block);
    "_ZdlPvRKSt9nothrow_t", (block: Pointer, _: Nothrow) => delete(block);
    "_ZdaPvRKSt9nothrow_t", (block: Pointer, _: Nothrow) => delete_array(block);

    "_ZdaPvSt11align_val_t", (block: Pointer, align: usize) => delete_aligned(block, align);
    "_ZdlPvSt11align_val_tRKSt9nothrow_t", (block: Pointer, align: usize, _: Nothrow)
        => delete_aligned(block, align);
    "_ZdaPvSt11align_val_tRKSt9nothrow_t", (block: Pointer, align: usize, _: Nothrow)
        => delete_array_aligned(block, align);
}

/// Defines the sized forms of `delete`. On its first call, each finds out whether the form without a
/// size is ours. If so it frees by itself, so that the `guard` level learns the size.
macro_rules! sized {
    ($($name:expr, ($block:ident $(, $align:ident)?) => $target:ident $(=> $base:ident)?;)*) => {$(
        const _: () = {
            type Operator = unsafe extern "C-unwind" fn(Pointer, usize $(, $align: usize)?);
            static DEFINITION: AtomicPtr<()> = AtomicPtr::new(choose as *mut ());

            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn operator($block: Pointer, size: usize $(, $align: usize)?) {
                // SAFETY: it is one of the three functions below.
                unsafe {
                    transmute::<*mut (), Operator>(DEFINITION.load(Relaxed))($block, size $(, $align)?)
                }
            }

            unsafe extern "C-unwind" fn choose($block: Pointer, size: usize $(, $align: usize)?) {
                let ours = is_ours(CHOSEN.$target as _) $(&& is_ours(CHOSEN.$base as _))?;
                let chosen: Operator = if ours { free } else { forward };
                DEFINITION.store(chosen as *mut (), Relaxed);
                // SAFETY: it is the same operator.
                unsafe { chosen($block, size $(, $align)?) }
            }

            #[allow(unused_variables)]
            unsafe extern "C-unwind" fn free($block: Pointer, size: usize $(, $align: usize)?) {
                // SAFETY: C++ passes null or a live block from `new`.
                unsafe { backend::free_sized($block, size) }
            }

            unsafe extern "C-unwind" fn forward($block: Pointer, _: usize $(, $align: usize)?) {
                // SAFETY: the standard gives this operator the contract of its target.
                unsafe { (CHOSEN.$target)($block $(, $align)?) }
            }
        };
    )*};
}

sized! {
    mangle!("_ZdlPv" ""), (block) => delete;
    mangle!("_ZdaPv" ""), (block) => delete_array => delete;
    mangle!("_ZdlPv" "St11align_val_t"), (block, align) => delete_aligned;
    mangle!("_ZdaPv" "St11align_val_t"), (block, align) => delete_array_aligned => delete_aligned;
}

/// Defines the `nothrow` forms of `new`, each of which calls a throwing form and catches. Rust
/// cannot catch a C++ exception, so whenever one is possible the runtime's definition takes over.
macro_rules! nothrow {
    ($($name:expr, ($size:ident $(, $align:ident)?) => $target:ident $(=> $base:ident)?;)*) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn operator(
                $size: usize, $($align: usize,)? tag: Nothrow
            ) -> Pointer {
                let ours = is_ours(CHOSEN.$target as _) $(&& is_ours(CHOSEN.$base as _))?;
                if ours && let Some(block) = backend::alloc($size, DEFAULT_ALIGN $(.max($align))?) {
                    return block.as_ptr();
                }
                if ours && runtime::new_handler().is_none() {
                    return ptr::null_mut();
                }
                type Operator =
                    unsafe extern "C-unwind" fn(usize, $($align: usize,)? Nothrow) -> Pointer;
                match runtime_symbol!($name).find() {
                    // SAFETY: it is the same operator, with the same arguments.
                    Some(address) => unsafe {
                        transmute::<Pointer, Operator>(address)($size, $($align,)? tag)
                    },
                    None if ours => ptr::null_mut(),
                    // SAFETY: `new` accepts any size.
                    None => unsafe { (CHOSEN.$target)($size $(, $align)?) },
                }
            }
        };
    )*};
}

nothrow! {
    mangle!("_Znw" "RKSt9nothrow_t"), (size) => new;
    mangle!("_Zna" "RKSt9nothrow_t"), (size) => new_array => new;
    mangle!("_Znw" "St11align_val_tRKSt9nothrow_t"), (size, align) => new_aligned;
    mangle!("_Zna" "St11align_val_tRKSt9nothrow_t"), (size, align)
        => new_array_aligned => new_aligned;
}
