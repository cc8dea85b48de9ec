//! Tells a recording of what would otherwise cut it short: `_exit`, a fatal signal, the loss of root.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, sigaction as Action, sighandler_t as Handler, siginfo_t as Info};

use super::imports::{self, Import};
use super::reentry::FAULTS;
use super::{keeping_errno, modules, sandbox, spare_stack, thread};
use crate::Os;
use crate::system::memory::Native;

/// The first three may be called from a signal handler, or in the child of a `vfork`.
pub struct Watcher {
    /// The process ends without its exit handlers.
    pub on_exit: fn(),
    /// A signal will probably end the process.
    pub on_signal: fn(),
    /// Another program may be about to replace this one.
    pub on_exec: fn(),
    /// The process may lose its access to files.
    pub on_restriction: fn(),
    /// Does some work while the watcher has no threads, if it can. The program has only one.
    pub without_threads: fn(&mut dyn FnMut()),
}

static WATCHER: OnceLock<Watcher> = OnceLock::new();
/// Hears of `_exit`, and of a request to stop that the program does not handle.
static REPORTER: OnceLock<fn()> = OnceLock::new();
static HAS_STAND_INS: AtomicBool = AtomicBool::new(false);

/// The usual ways to stop a program that has not crashed.
const REQUESTS: [c_int; 5] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGPIPE,
];

/// The program's own handlers with `SA_ONSTACK` come to run there too, so it is as large as a thread's.
const SIGNAL_STACK_BYTES: usize = 8 << 20;
/// Rust's is smaller, and has no room for a second signal: the `abort` that follows an overflow.
const LEAST_SIGNAL_STACK_BYTES: usize = 16 << 10;

/// By signal: the handler that [`before_handler`] stands for.
static HANDLERS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; _];

fn tell(event: fn(&Watcher) -> fn()) {
    keeping_errno(|| WATCHER.get().inspect(|watcher| event(watcher)()));
}

/// The process and thread that a signal is about to end, and until when others wait for that.
static DYING_PROCESS: AtomicU32 = AtomicU32::new(0);
static DYING_THREAD: AtomicUsize = AtomicUsize::new(0);
static DYING_UNTIL_MS: AtomicU64 = AtomicU64::new(0);
/// How long the watcher may take, and then the default action or a handler, which may end nothing.
const WATCHER_MS: u64 = 30_000;
const DEFAULT_ACTION_MS: u64 = 1000;
const HANDLER_MS: u64 = 20;

/// The child of a `vfork` shares these variables.
fn process_id() -> u32 {
    sandbox::unless_confined(std::process::id).unwrap_or(0)
}

fn tell_of_signal(then_ms: u64) {
    DYING_PROCESS.store(process_id(), Relaxed);
    DYING_THREAD.store(thread::id(), Relaxed);
    DYING_UNTIL_MS.store(Native.now_ms() + WATCHER_MS, Release);
    tell(|watcher| watcher.on_signal);
    DYING_UNTIL_MS.store(Native.now_ms() + then_ms, Release);
}

/// Keeps an exit from overtaking another thread's crash, which has only waited for the watcher.
pub fn yield_to_crash() {
    while Native.now_ms() < DYING_UNTIL_MS.load(Acquire)
        && DYING_THREAD.load(Relaxed) != thread::id()
        && DYING_PROCESS.load(Relaxed) == process_id()
    {
        thread::nap();
    }
}

fn tell_of_exit() {
    yield_to_crash();
    report();
    tell(|watcher| watcher.on_exit);
    yield_to_crash();
}

fn report() {
    keeping_errno(|| REPORTER.get().inspect(|report| report()));
}

pub(super) fn without_threads(work: &mut dyn FnMut()) {
    WATCHER.get().inspect(|it| (it.without_threads)(work));
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) fn tell_of_exec() {
    tell(|watcher| watcher.on_exec);
}

/// Only the first call counts. It keeps this module loaded for good.
pub fn watch(watcher: Watcher) {
    if WATCHER.set(watcher).is_ok() {
        sandbox::unless_confined(give_signal_stack);
        stand_in();
    }
}

/// Has `report` called, perhaps from a signal handler, if the process ends without its exit
/// handlers and has not crashed. Only the first call counts, and the process is still starting.
pub fn report_abrupt_end(report: fn()) {
    if REPORTER.set(report).is_ok() {
        stand_in();
    }
}

fn stand_in() {
    if !HAS_STAND_INS.swap(true, Relaxed) {
        if !imports::is_this_module_permanent() {
            modules::stay_loaded();
        }
        let others = [super::exec::stand_ins(), super::namespaces::stand_ins()].concat();
        // SAFETY: the module stays loaded, and each stand-in passes its call on.
        unsafe {
            sandbox::watch();
            imports::redirect(&[stand_ins(), others].concat());
            // Registered early, it runs after the program's own handlers.
            at_quick_exit(on_quick_exit);
        }
    }
    sandbox::unless_confined(|| (1..HANDLERS.len() as c_int).for_each(cover));
}

unsafe extern "C" {
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

extern "C" fn on_quick_exit() {
    tell_of_exit();
}

/// Lets the calling thread handle the overflow of its stack.
fn give_signal_stack() {
    // SAFETY: zeros are a valid description, and the new stack is never unmapped.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut stack) == 0
            && (stack.ss_flags == libc::SS_DISABLE || stack.ss_size < LEAST_SIGNAL_STACK_BYTES)
            && let Some(start) = spare_stack::map(SIGNAL_STACK_BYTES)
        {
            stack.ss_sp = start.as_ptr().cast();
            (stack.ss_flags, stack.ss_size) = (0, SIGNAL_STACK_BYTES);
            libc::sigaltstack(&stack, ptr::null_mut());
        }
    }
}

/// Sets a signal's true action, and returns the old one.
fn exchange(signal: c_int, new: Option<&Action>) -> Action {
    // SAFETY: zeros are a valid action, and each handler has the type that its flags say.
    keeping_errno(|| unsafe {
        let real: unsafe extern "C" fn(c_int, *const Action, *mut Action) -> c_int =
            match SIGACTION.is_redirected() {
                true => SIGACTION.real(),
                false => libc::sigaction,
            };
        let mut old = default_action();
        real(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    })
}

fn default_action() -> Action {
    // SAFETY: zeros are `SIG_DFL`, with no flags.
    unsafe { mem::zeroed() }
}

const INSTEAD_OF_DEFAULT: *const () = instead_of_default as _;
const BEFORE_HANDLER: *const () = before_handler as _;

/// Puts a handler of ours in front of an action that ends the process, or may.
fn cover(signal: c_int) {
    // Programs ask whether these are handled before they take them, so ours must stay hidden.
    let is_request = REQUESTS.contains(&signal) && SIGACTION.stands_in_for(libc::sigaction as _);
    let is_crash = FAULTS.contains(&signal) || signal == libc::SIGABRT;
    if !(is_request || is_crash && WATCHER.get().is_some()) {
        return;
    }
    let old = exchange(signal, None);
    let mut new = old;
    match old.sa_sigaction {
        SIG_DFL => {
            new.sa_sigaction = INSTEAD_OF_DEFAULT.addr();
            new.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            if sandbox::is_confined() {
                new.sa_flags |= libc::SA_RESETHAND;
            }
            // SAFETY: the set is ours.
            unsafe { libc::sigfillset(&mut new.sa_mask) };
        }
        SIG_IGN => return,
        ours if ours == INSTEAD_OF_DEFAULT.addr() || ours == BEFORE_HANDLER.addr() => return,
        // In these two cases the default action comes back unseen.
        handler
            if signal == libc::SIGABRT || !is_request && old.sa_flags & libc::SA_RESETHAND != 0 =>
        {
            HANDLERS[signal as usize].store(handler, Relaxed);
            new.sa_sigaction = BEFORE_HANDLER.addr();
        }
        _ => return,
    }
    let replaced = exchange(signal, Some(&new));
    if replaced.sa_sigaction != old.sa_sigaction {
        // Another thread has set it meanwhile.
        exchange(signal, Some(&replaced));
    }
}

/// A filter may keep our handler from putting the default action back, or from sending its signal
/// again. So the kernel is to do the first, and only the signals of a crash stay covered.
pub(super) fn before_confinement() {
    for signal in (1..HANDLERS.len() as c_int).filter(|_| HAS_STAND_INS.load(Relaxed)) {
        let mut action = exchange(signal, None);
        if action.sa_sigaction == INSTEAD_OF_DEFAULT.addr() {
            match REQUESTS.contains(&signal) {
                true => action = default_action(),
                false => action.sa_flags |= libc::SA_RESETHAND,
            }
            exchange(signal, Some(&action));
        }
    }
}

/// Other threads that get the same signal meanwhile wait here too. The default action is taken
/// when this returns.
unsafe extern "C" fn instead_of_default(signal: c_int, info: *mut Info, _: *mut c_void) {
    tell_of_signal(DEFAULT_ACTION_MS);
    // After a crash, the heap's books may be damaged.
    if REQUESTS.contains(&signal) {
        report();
    }
    sandbox::unless_confined(|| exchange(signal, Some(&default_action())));
    // SAFETY: the kernel passes valid details, and a handler that chains to this passes those or none.
    unsafe {
        // An instruction that faults again leaves the true cause in the core file.
        let repeats = matches!(signal, libc::SIGSEGV | libc::SIGFPE)
            && info.as_ref().is_some_and(|info| info.si_code > 0);
        if !repeats {
            libc::raise(signal);
        }
    }
}

unsafe extern "C-unwind" fn before_handler(signal: c_int, info: *mut Info, context: *mut c_void) {
    type Informed = unsafe extern "C-unwind" fn(c_int, *mut Info, *mut c_void);

    tell_of_signal(HANDLER_MS);
    let handler: *const () = ptr::with_exposed_provenance(HANDLERS[signal as usize].load(Relaxed));
    // SAFETY: it was installed for this signal. One that takes fewer arguments ignores the rest.
    unsafe { mem::transmute::<*const (), Informed>(handler)(signal, info, context) }
}

/// The handler that the program believes in.
fn disguise(signal: c_int, handler: Handler) -> Handler {
    match handler {
        _ if handler == INSTEAD_OF_DEFAULT.addr() => SIG_DFL,
        _ if handler == BEFORE_HANDLER.addr() => HANDLERS[signal as usize].load(Relaxed),
        _ => handler,
    }
}

/// Defines each stand-in, in whose body `$real` is the function that it stands for.
macro_rules! stand_ins {
    ($($(
        $import:ident = $name:literal
    ),+: fn $parameters:tt -> $result:ty, |$real:ident| $body:block)+) => {
        $($(static $import: Import = Import::new($name);)+)+

        fn stand_ins() -> Vec<(&'static Import, *const ())> {
            vec![$($((&$import, {
                unsafe extern "C" fn stand_in $parameters -> $result {
                    // SAFETY: only a redirected call gets here, and it is the program's own.
                    unsafe {
                        let $real = $import.real::<unsafe extern "C" fn $parameters -> $result>();
                        $body
                    }
                }
                stand_in as *const ()
            })),+),+]
        }
    };
}

stand_ins! {
    EXIT = c"_exit", ISO_EXIT = c"_Exit": fn(code: c_int) -> !, |real| {
        tell_of_exit();
        real(code)
    }
    SIGACTION = c"sigaction": fn(signal: c_int, new: *const Action, old: *mut Action) -> c_int, |real| {
        let result = real(signal, new, old);
        if let Some(old) = old.as_mut().filter(|_| result == 0) {
            match disguise(signal, old.sa_sigaction) {
                SIG_DFL if old.sa_sigaction != SIG_DFL => *old = default_action(),
                handler => old.sa_sigaction = handler,
            }
        }
        if !new.is_null() {
            cover_again(signal);
        }
        result
    }
    SIGNAL = c"signal", BSD_SIGNAL = c"bsd_signal", SYSV_SIGNAL = c"sysv_signal",
    ISO_SIGNAL = c"__sysv_signal", SIGSET = c"sigset": fn(signal: c_int, new: Handler) -> Handler, |real| {
        let old = disguise(signal, real(signal, new));
        cover_again(signal);
        old
    }
    // Each of these takes at most three words.
    SETUID = c"setuid", SETEUID = c"seteuid", SETREUID = c"setreuid", SETRESUID = c"setresuid",
    CHROOT = c"chroot": fn(a: usize, b: usize, c: usize) -> c_int, |real| {
        if sandbox::unless_confined(|| libc::geteuid()) == Some(0) {
            tell(|watcher| watcher.on_restriction);
        }
        real(a, b, c)
    }
    DAEMON = c"daemon": fn(keeps_folder: c_int, keeps_streams: c_int) -> c_int, |real| {
        // The parent ends by a call inside the C library, just after the fork handlers.
        LEAVING.store(thread::id(), Relaxed);
        libc::pthread_atfork(None, Some(leave_if_daemonising), None);
        let result = real(keeps_folder, keeps_streams);
        LEAVING.store(0, Relaxed);
        result
    }
}

fn cover_again(signal: c_int) {
    if !REQUESTS.contains(&signal) || !sandbox::is_confined() {
        cover(signal);
    }
}

/// The thread that is in `daemon`, or zero.
static LEAVING: AtomicUsize = AtomicUsize::new(0);

extern "C" fn leave_if_daemonising() {
    if LEAVING.load(Relaxed) == thread::id() {
        tell_of_exit();
    }
}
