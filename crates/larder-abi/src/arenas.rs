//! The C API's scratch and frame arenas. A host in Rust has none, so these entries are filled in by
//! the first copy of the C library to offer them.

use std::ffi::{c_char, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::{is_transient, table};

/// What [`Table::share`](crate::Table) knows these entries by.
const KEY: u32 = 0;

/// A `larder_status`. An entry keeps to those that existed when it was added.
pub type Status = i32;

/// The fields of a `larder_scratch_mark_t`.
#[repr(C)]
#[derive(Default)]
pub struct Mark(pub u64, pub u64, pub usize);

/// A fiber's scratch memory. `None` stands for the thread's own.
pub type Fiber = Option<NonNull<c_void>>;

type Allocate = extern "C" fn(usize, usize, &mut *mut c_void) -> Status;
/// It takes a `larder_pool_figures`.
pub type Stats = unsafe extern "C" fn(NonNull<c_void>) -> Status;

/// Each entry is as the C function of its name. They are only ever added, at the end: check `size`
/// before calling a later one.
#[repr(C)]
pub struct Arenas {
    pub size: usize,
    pub last_message: extern "C" fn() -> *const c_char,
    pub thread_cursors: extern "C" fn(u32, &mut *mut c_void) -> Status,
    pub scratch_mark: extern "C" fn(&mut Mark) -> Status,
    pub scratch_alloc: Allocate,
    /// With `true`, it unwinds.
    pub scratch_release: extern "C" fn(&Mark, bool) -> Status,
    pub scratch_reserve: extern "C" fn(usize) -> Status,
    pub scratch_trim: extern "C" fn() -> Status,
    pub scratch_stats: Stats,
    pub scratch_innermost: extern "C" fn(&mut u64) -> Status,
    pub frame_alloc: Allocate,
    pub frame_reset: unsafe extern "C" fn() -> Status,
    pub frame_reserve: extern "C" fn(usize) -> Status,
    pub frame_trim: unsafe extern "C" fn() -> Status,
    pub frame_stats: Stats,

    // Since 1.2.
    pub lease_take: extern "C" fn(u64, &mut *mut c_void) -> Status,
    pub lease_alloc: unsafe extern "C" fn(NonNull<c_void>, usize, usize) -> *mut c_void,
    pub lease_free: unsafe extern "C" fn(NonNull<c_void>, *mut c_void, usize) -> bool,
    /// Makes scratch memory that belongs to no thread.
    pub fiber_create: extern "C" fn(&mut Fiber) -> Status,
    /// Exchanges it with what the thread uses.
    pub fiber_swap: unsafe extern "C" fn(&mut Fiber) -> Status,
    pub fiber_destroy: unsafe extern "C" fn(Fiber),
}

/// The process's arenas. If they are `ours`, this library stays loaded for good.
///
/// # Safety
///
/// The entries of `ours` do what their C functions promise.
#[inline]
pub unsafe fn chosen(ours: &'static Arenas) -> &'static Arenas {
    static CHOSEN: AtomicPtr<Arenas> = AtomicPtr::new(ptr::null_mut());

    let mut chosen = CHOSEN.load(Acquire);
    if chosen.is_null() {
        chosen = (table().share)(KEY, NonNull::from(ours).cast())
            .cast()
            .as_ptr();
        if ptr::eq(chosen, ours) && is_transient() {
            larder_sys::modules::stay_loaded();
        }
        CHOSEN.store(chosen, Release);
    }
    // SAFETY: nothing else is offered under the key, and the module that won stays loaded.
    unsafe { &*chosen }
}
