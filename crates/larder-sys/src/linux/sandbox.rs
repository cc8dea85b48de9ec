//! Notices when the program puts itself under a seccomp filter.
//!
//! A filter may answer any call with death, even one that asks whether there is a filter. So Larder
//! stands in front of the C library's two ways to install one. From then on it only maps memory,
//! uses futexes and clocks, and writes. Every other call needs a [`Permit`].

use std::ffi::{c_int, c_long, c_ulong};
use std::process;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use super::imports::{self, Import};
use super::{blocking, locals, thread};
use crate::callback::Callback;
use crate::system::memory::Native;
use crate::{Os, thread_info};

const FREE: u8 = 0;
/// Some of the program's threads have a filter, which Larder's older threads lack.
const PROGRAMS_THREADS: u8 = 1;
const ALL_THREADS: u8 = 2;

static CONFINED: AtomicU8 = AtomicU8::new(FREE);
static PERMITS: AtomicUsize = AtomicUsize::new(0);
static OWN_THREADS: AtomicUsize = AtomicUsize::new(0);
/// This process's ID, unless it was made without the fork handlers.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// A permit's holder may be the very code that a signal handler has interrupted.
const PATIENCE_MS: u64 = 5000;

/// These are called before the first filter is installed: the tracker's while permits are still
/// given, and the heap's once all have been returned.
pub static TRACKER_PREPARES: Callback<(), ()> = Callback::new();
pub static HEAP_PREPARES: Callback<(), ()> = Callback::new();

/// While it lives, no filter is put on the calling thread.
pub struct Permit(());

impl Permit {
    /// `None` means that the calling thread may have a filter.
    pub fn take() -> Option<Self> {
        PERMITS.fetch_add(1, SeqCst);
        let permit = Self(());
        (!is_confined()).then_some(permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        _ = PERMITS.try_update(SeqCst, Relaxed, |count| count.checked_sub(1));
    }
}

/// Whether the calling thread may have a filter.
pub fn is_confined() -> bool {
    match CONFINED.load(SeqCst) {
        FREE => false,
        PROGRAMS_THREADS => !locals::with(|it| it.is_larders.get()),
        _ => true,
    }
}

pub fn unless_confined<R>(work: impl FnOnce() -> R) -> Option<R> {
    let _permit = Permit::take()?;
    Some(work())
}

/// Whether the thread has a filter that was not seen being installed, and that may be strict. A
/// container's filter, which allows much, is set by a privileged parent without the second flag.
fn has_unseen_filter() -> bool {
    // SAFETY: plain queries.
    let ask = |option| unsafe { libc::prctl(option, 0usize, 0usize, 0usize, 0usize) };
    super::keeping_errno(|| ask(libc::PR_GET_SECCOMP) > 0 && ask(libc::PR_GET_NO_NEW_PRIVS) != 0)
}

/// For calls that Larder can do without. Even systemd's lenient filter answers `mincore` with death.
pub fn unless_filtered<R>(work: impl FnOnce() -> R) -> Option<R> {
    unless_confined(|| (!has_unseen_filter()).then(work))?
}

/// Marks one of a recording's threads, which blocks all signals for good.
pub(crate) fn note_own_thread() {
    OWN_THREADS.fetch_add(1, Relaxed);
    locals::with(|it| {
        it.is_larders.set(true);
        it.blocks_signals.set(true);
        it.has_deep_stack.set(true);
    });
}

pub(crate) fn is_own_thread() -> bool {
    locals::with(|it| it.is_larders.get())
}

pub(crate) fn note_own_threads_end() {
    OWN_THREADS.fetch_sub(1, Relaxed);
}

/// How many threads recordings have. They use the heap, but are not the program's.
pub fn own_threads() -> usize {
    OWN_THREADS.load(Relaxed)
}

/// The child has none of those, nor of the threads that held permits.
pub(crate) fn after_fork_in_child() {
    PERMITS.store(0, Relaxed);
    crate::address_space::note_end_of_own_threads();
    OWN_THREADS.store(0, Relaxed);
    super::mappings::claim_process();
    unless_confined(|| PROCESS.store(process::id(), Relaxed));
}

/// Whether this is known to be a child that was made without the fork handlers.
pub(super) fn is_raw_child() -> bool {
    unless_confined(process::id).is_some_and(|id| id != PROCESS.load(Relaxed))
}

/// Whether this is the child of a `vfork`, whose filter is nothing to the parent.
fn shares_parents_memory() -> bool {
    const KCMP_VM: c_int = 1;
    // SAFETY: plain queries.
    process::id() != PROCESS.load(Relaxed)
        && unsafe {
            libc::syscall(
                libc::SYS_kcmp,
                libc::getpid(),
                libc::getppid(),
                KCMP_VM,
                0,
                0,
            )
        } == 0
}

#[cold]
fn confine(threads: u8) {
    super::keeping_errno(|| {
        let is_first = CONFINED.load(SeqCst) == FREE;
        if is_first && shares_parents_memory() {
            return;
        }
        if is_first {
            TRACKER_PREPARES.get().inspect(|prepare| prepare(&()));
            super::endings::before_confinement();
        }
        CONFINED.fetch_max(threads, SeqCst);
        let deadline = Native.now_ms() + PATIENCE_MS;
        while PERMITS.load(SeqCst) != 0 && Native.now_ms() < deadline {
            thread::nap();
        }
        if let Some(prepare) = HEAP_PREPARES.get().filter(|_| is_first) {
            prepare(&());
        }
    });
}

/// Libraries find out what the kernel supports by calls that it must refuse.
fn note_request(is_strict: bool, flags: c_ulong, filter: c_ulong) {
    if is_strict && flags == 0 || !is_strict && filter != 0 {
        confine(match flags & libc::SECCOMP_FILTER_FLAG_TSYNC {
            0 => PROGRAMS_THREADS,
            _ => ALL_THREADS,
        });
    }
}

fn note_prctl(option: c_int, mode: c_ulong, filter: c_ulong) {
    if option == libc::PR_SET_SECCOMP {
        note_request(mode as u32 == libc::SECCOMP_MODE_STRICT, 0, filter);
    }
}

static PRCTL: Import = Import::new(c"prctl");
pub(super) static SYSCALL: Import = Import::new(c"syscall");

type Word = c_ulong;

// Both functions are variadic. On Linux their words are passed as fixed arguments are.

unsafe extern "C-unwind" fn prctl(option: c_int, a: Word, b: Word, c: Word, d: Word) -> c_int {
    note_prctl(option, a, b);
    // SAFETY: the program's own call.
    let result = unsafe {
        PRCTL.real::<unsafe extern "C-unwind" fn(c_int, ...) -> c_int>()(option, a, b, c, d)
    };
    if option == libc::PR_SET_NAME && result == 0 {
        // SAFETY: the kernel has taken the name.
        unsafe { thread_info::note_name(thread_info::id(), a as _) };
    }
    result
}

unsafe extern "C-unwind" fn syscall(
    number: c_long,
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    e: Word,
    f: Word,
) -> c_long {
    match (number, a as u32) {
        (libc::SYS_prctl, option) => note_prctl(option as c_int, b, c),
        (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_STRICT) => note_request(true, b as u32 as _, 0),
        (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER) => note_request(false, b, c),
        _ => {}
    }
    // SAFETY: the program's own call.
    let real = || unsafe {
        let saving = blocking::syscall().filter(|_| number == libc::SYS_futex);
        saving.unwrap_or_else(|| SYSCALL.real())(number, a, b, c, d, e, f)
    };
    match number {
        libc::SYS_unshare => super::namespaces::unshare(a as c_int, |flags| {
            // SAFETY: it is the program's call, or a part of it.
            unsafe {
                SYSCALL.real::<unsafe extern "C" fn(c_long, ...) -> c_long>()(number, flags as Word)
            }
        }),
        libc::SYS_setns => super::namespaces::setns(real),
        libc::SYS_munmap => super::mappings::unmapping(a as _, b as _, real),
        _ => real(),
    }
}

/// # Safety
///
/// This module is never unloaded.
pub(super) unsafe fn watch() {
    // SAFETY: passed on to the caller, and each stand-in passes its call on.
    unsafe {
        imports::redirect(&[
            (&PRCTL, prctl as _),
            (&SYSCALL, syscall as _),
            super::naming::STAND_IN,
        ])
    };
}

thread::at_load!(watch_if_permanent);

extern "C" fn watch_if_permanent() {
    super::stack::note_loading_thread();
    PROCESS.store(process::id(), Relaxed);
    if imports::is_this_module_permanent() {
        // SAFETY: as was just checked.
        unsafe { watch() };
    }
}
