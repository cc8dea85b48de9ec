//! The systems with signals.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use crate::keeping_errno;

/// What touching a protected page raises.
#[cfg(not(target_vendor = "apple"))]
const ACCESS_FAULT: c_int = libc::SIGSEGV;
#[cfg(target_vendor = "apple")]
const ACCESS_FAULT: c_int = libc::SIGBUS;

struct Watch {
    explain: fn(usize),
    previous: libc::sigaction,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// Has `explain` called with the address of each access to a protected page. If it returns, the
/// fault takes its usual course. Only the first call counts: a later handler may well
/// chain to this one.
pub fn watch(explain: fn(usize)) {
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
        if cfg!(target_vendor = "apple") || (*info).si_code == SEGV_ACCERR {
            keeping_errno(|| explain((*info).si_addr().addr()));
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
pub fn die() -> ! {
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
