//! Linux and macOS.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{io, mem, ptr};

#[cfg(target_os = "linux")]
use libc::__errno_location as errno_location;
#[cfg(target_os = "macos")]
use libc::__error as errno_location;

/// What touching a protected page raises.
#[cfg(target_os = "linux")]
const ACCESS_FAULT: c_int = libc::SIGSEGV;
#[cfg(target_os = "macos")]
const ACCESS_FAULT: c_int = libc::SIGBUS;

pub(crate) fn on_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}

/// Has `hook` called with `argument`, which is not null, as this thread ends, if the system can.
/// Every call passes the same hook, and comes from the copy that stays loaded.
pub(crate) fn on_thread_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    const NONE: usize = usize::MAX;
    static KEY: AtomicUsize = AtomicUsize::new(NONE);

    let mut created = 0;
    // SAFETY: only a key that was created here is set or deleted.
    unsafe {
        if KEY.load(Acquire) == NONE
            && libc::pthread_key_create(&mut created, Some(hook)) == 0
            && (KEY.compare_exchange(NONE, created as usize, AcqRel, Acquire)).is_err()
        {
            libc::pthread_key_delete(created);
        }
        if let key @ ..NONE = KEY.load(Acquire) {
            libc::pthread_setspecific(key as libc::pthread_key_t, argument);
        }
    }
}

/// Pages that are unmapped when this is dropped.
pub(crate) struct Mapping {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

impl Mapping {
    const FLAGS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

    pub(crate) fn new(len: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the system chooses unused addresses.
        match unsafe { libc::mmap(ptr::null_mut(), len, access, Self::FLAGS, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                start: start.expose_provenance(),
                len,
            }),
        }
    }

    fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.start)
    }

    /// Gives the memory back, and keeps the addresses so that any access faults.
    pub(crate) fn forbid(&self) {
        let (start, len) = (self.pointer(), self.len);
        // SAFETY: the pages are this mapping's, and Rust holds no reference into them.
        unsafe {
            if cfg!(target_os = "macos") {
                // Advice would not lower the process's footprint there.
                let flags = Self::FLAGS | libc::MAP_FIXED;
                libc::mmap(start, len, libc::PROT_NONE, flags, -1, 0);
            } else {
                libc::mprotect(start, len, libc::PROT_NONE);
                libc::madvise(start, len, libc::MADV_DONTNEED);
            }
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: as in `forbid`.
        unsafe { libc::munmap(self.pointer(), self.len) };
    }
}

struct Watch {
    explain: fn(usize),
    previous: libc::sigaction,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// Has `explain` called with the address of each access to a protected page. If it returns, the
/// fault takes its usual course. Only the first call counts: a later handler may well
/// chain to this one.
pub(crate) fn on_access_fault(explain: fn(usize)) {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);

    if IS_WATCHING.swap(true, Relaxed) {
        return;
    }
    // SAFETY: zeros are a valid `sigaction`, and the handler has the type that the flags say.
    unsafe {
        let mut previous: libc::sigaction = mem::zeroed();
        libc::sigaction(ACCESS_FAULT, ptr::null(), &mut previous);
        WATCH.get_or_init(|| Watch { explain, previous });
        // With its mask and flags, the program's handler runs as if the system had called it.
        let mut action = previous;
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags |= libc::SA_SIGINFO;
        libc::sigaction(ACCESS_FAULT, &action, ptr::null_mut());
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    const SEGV_ACCERR: c_int = 2;
    const SI_USER_ON_MACOS: c_int = 0x10001;
    type Plain = unsafe extern "C" fn(c_int);
    type Informed = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    let Some(Watch { explain, previous }) = WATCH.get() else {
        return;
    };
    // SAFETY: the system passes valid details, and the previous handler has the type that it stated.
    unsafe {
        if cfg!(target_os = "macos") || (*info).si_code == SEGV_ACCERR {
            let errno = *errno_location();
            explain((*info).si_addr().addr());
            *errno_location() = errno;
        }
        let was_sent = !(1..SI_USER_ON_MACOS).contains(&(*info).si_code);
        match previous.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A real fault happens again on return.
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Informed>(handler)(signal, info, context);
            }
            handler => mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}

/// Ends the process as an unhandled fault does.
pub(crate) fn die_of_access_fault() -> ! {
    // SAFETY: these calls only change how the signal is handled.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, ACCESS_FAULT);
        libc::signal(ACCESS_FAULT, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
        libc::raise(ACCESS_FAULT);
    }
    std::process::abort()
}
