//! Tells a signal that was sent to the whole process group from one that was sent to `larder` alone.
//!
//! Both look the same, but the program has its own copy of the first. So a further process waits in
//! the group with all signals blocked, and says whether it has got the signal too. Linux signals a
//! group's newest member first, so the witness has its copy before `larder` does.

use std::ffi::{CStr, OsStr, c_int};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::signals::SignalSet;

const ROLE: &str = "--signal-witness";
/// It answers at once, unless something has frozen it.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Witness {
    process: Child,
    socket: UnixStream,
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        let (socket, its_socket) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        // Under the loader's name, it is spared by whoever signals each process called `larder`.
        let mut command = Command::new(loader().ok_or(io::ErrorKind::NotFound)?);
        command
            .args(["/proc/self/fd/0", ROLE])
            .env_remove("LD_PRELOAD")
            .stdin(File::open("/proc/self/exe")?)
            .stdout(OwnedFd::from(its_socket))
            .stderr(Stdio::null());
        let block_all = || {
            SignalSet::all().block();
            Ok(())
        };
        // SAFETY: the closure makes only async-signal-safe calls.
        let process = unsafe { command.pre_exec(block_all) }.spawn()?;
        Ok(Self { process, socket })
    }

    /// Whether it has this signal too, which it then forgets. After an error it is of no more use.
    pub fn has_seen(&mut self, info: &libc::siginfo_t) -> io::Result<bool> {
        if self.is_stopped() {
            return Ok(false);
        }
        self.socket.write_all(&[info.si_signo as u8])?;
        let mut answer = NOBODY;
        self.socket.read_exact(&mut answer)?;
        Ok(answer == sender(info))
    }

    fn is_stopped(&self) -> bool {
        let flags = libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: zeros are valid details, and the call only writes them.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            libc::waitid(libc::P_PID, self.process.id(), &mut info, flags);
            info.si_pid() != 0
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

const NOBODY: [u8; 4] = [0xff; 4];

fn sender(info: &libc::siginfo_t) -> [u8; 4] {
    // SAFETY: the details are initialised throughout, and any bytes are a valid number.
    unsafe { info.si_pid() }.to_ne_bytes()
}

/// The path of the dynamic loader.
fn loader() -> Option<&'static OsStr> {
    // SAFETY: `dladdr` takes any address. The loader's name is a C string that is never freed.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        let is_found = libc::dladdr(libc::getauxval(libc::AT_BASE) as _, &mut found) != 0;
        is_found.then(|| OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()))
    }
}

/// If this process was started as a witness, answers until `larder` has gone, and then returns true.
pub fn serve_as_witness() -> bool {
    if std::env::args_os().nth(1).is_none_or(|it| it != ROLE) {
        return false;
    }
    let serve = || -> io::Result<()> {
        let mut socket = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        loop {
            let mut signal = [0];
            socket.read_exact(&mut signal)?;
            let pending = SignalSet::only(c_int::from(signal[0])).take();
            socket.write_all(&pending.as_ref().map_or(NOBODY, sender))?;
        }
    };
    serve().is_err()
}
