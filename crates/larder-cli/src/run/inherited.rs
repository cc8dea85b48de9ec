//! What this process was started with and Rust's runtime changes before `main`: it ignores
//! `SIGPIPE`, and opens `/dev/null` on closed standard streams. The program gets the originals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::signals;

static SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);
static STREAM_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = remember;

extern "C" fn remember() {
    SIGPIPE_IGNORED.store(signals::set_ignored(libc::SIGPIPE, true), Relaxed);
    for (fd, closed) in (0..).zip(&STREAM_CLOSED) {
        // SAFETY: it only reads a descriptor's flags.
        closed.store(unsafe { libc::fcntl(fd, libc::F_GETFD) } == -1, Relaxed);
    }
}

/// To be called between `fork` and `exec`.
pub fn restore() {
    signals::set_ignored(libc::SIGPIPE, SIGPIPE_IGNORED.load(Relaxed));
    for (fd, closed) in (0..).zip(&STREAM_CLOSED) {
        if closed.load(Relaxed) {
            // SAFETY: it only sets a descriptor's flags.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}
