//! Safe wrappers for the signal calls. All but the last two may be used between `fork` and `exec`.

use std::ffi::{CStr, c_int};
use std::io;
use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn all() -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `sigfillset` initialises the set.
        unsafe {
            libc::sigfillset(set.as_mut_ptr());
            Self(set.assume_init())
        }
    }

    pub fn only(signal: c_int) -> Self {
        let mut set = Self::all();
        // SAFETY: the set is initialised.
        unsafe {
            libc::sigemptyset(&mut set.0);
            libc::sigaddset(&mut set.0, signal);
        }
        set
    }

    fn without(mut self, signal: c_int) -> Self {
        // SAFETY: the set is initialised.
        unsafe { libc::sigdelset(&mut self.0, signal) };
        self
    }

    /// Blocks exactly these signals, and returns those that were blocked before.
    pub fn block(&self) -> Self {
        let mut previous = *self;
        // SAFETY: both sets are initialised.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.0, &mut previous.0) };
        previous
    }

    /// Takes one of these signals, which must be blocked, if one is pending.
    pub fn take(&self) -> Option<libc::siginfo_t> {
        // SAFETY: zeros are valid details, and mean that the call does not wait.
        unsafe {
            let (mut info, no_time) = std::mem::zeroed();
            (libc::sigtimedwait(&self.0, &mut info, &no_time) > 0).then_some(info)
        }
    }

    /// Waits for one of these signals, which must be blocked.
    pub fn wait(&self) -> io::Result<libc::siginfo_t> {
        let mut info = MaybeUninit::zeroed();
        // SAFETY: `sigwaitinfo` fills `info` in, and zeros are valid for it.
        unsafe {
            while let Err(error) = super::check(libc::sigwaitinfo(&self.0, info.as_mut_ptr())) {
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
            Ok(info.assume_init())
        }
    }
}

/// Ignores a signal or gives it its default action, and says whether it was ignored before.
pub fn set_ignored(signal: c_int, ignored: bool) -> bool {
    let action = if ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(signal, action) == libc::SIG_IGN }
}

/// Takes a signal's default action on this process. Returns if that was to stop, once continued.
pub fn suffer(signal: c_int) {
    set_ignored(signal, false);
    let blocked = SignalSet::all().without(signal).block();
    // SAFETY: no handler is installed for it.
    unsafe { libc::raise(signal) };
    blocked.block();
}

/// Such as "Segmentation fault".
pub fn describe(signal: c_int) -> String {
    // SAFETY: glibc returns a C string for any number, which is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }
        .to_string_lossy()
        .into_owned()
}

/// Starts a thread that leaves all signals to the supervisor, as do the threads that it starts.
pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let blocked = SignalSet::all().block();
    let spawned = std::thread::Builder::new().spawn(work);
    blocked.block();
    spawned.map(drop)
}
