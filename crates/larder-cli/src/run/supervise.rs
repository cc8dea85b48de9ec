//! Stands in for the program while it runs: signals go down, and its stops and its end come up.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use super::signals::{self, SignalSet};
use super::witness::Witness;
use super::{check, inherited};

pub struct Child {
    /// Not yet reaped, so the number cannot have gone to another process.
    pid: libc::pid_t,
    /// The signal that stopped the program, while it is stopped.
    stopped_by: Option<c_int>,
    /// Whether job control has asked us to stop since we last continued.
    asked_to_stop: bool,
    asked_to_end: bool,
    /// Without it, a signal to the group is passed on like any other.
    witness: Option<Witness>,
    /// Whether the witness lacked the last signal that stops or continues.
    missed_job_control: bool,
}

pub struct Ending {
    pub status: ExitStatus,
    /// In bytes, of the program or the largest child that it waited for.
    pub peak_resident: u64,
    /// Whether we too were told to end, other than by a key.
    pub asked_to_end: bool,
}

pub fn start(mut command: Command) -> io::Result<Child> {
    // From here on signals queue up for `wait`, so none is lost while the program starts.
    let blocked = SignalSet::all().block();
    // Were it ignored, the kernel would throw the program's exit status away.
    let sigchld_ignored = signals::set_ignored(libc::SIGCHLD, false);
    let parent = std::process::id();
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            // SIGKILL cannot be passed on, so the kernel does it for us.
            check(libc::prctl(
                libc::PR_SET_PDEATHSIG,
                libc::SIGKILL as libc::c_ulong,
            ))?;
            if std::os::unix::process::parent_id() != parent {
                libc::raise(libc::SIGKILL);
            }
            inherited::restore();
            signals::set_ignored(libc::SIGCHLD, sigchld_ignored);
            blocked.block();
            Ok(())
        });
    }
    let pid = command.spawn()?.id() as libc::pid_t;
    release_streams();
    Ok(Child {
        pid,
        stopped_by: None,
        asked_to_stop: false,
        asked_to_end: false,
        // After the program, so that it has no signal which the program lacks.
        witness: Witness::start().ok(),
        missed_job_control: false,
    })
}

/// Lets go of standard input and output, so that their pipes close when the program closes them.
fn release_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
            // SAFETY: both descriptors are open, and stay so.
            unsafe { libc::dup2(null.as_raw_fd(), stream) };
        }
    }
}

impl Child {
    pub fn wait(mut self) -> io::Result<Ending> {
        loop {
            let info = SignalSet::all().wait()?;
            match info.si_signo {
                libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU => self.asked_to_stop = true,
                libc::SIGCONT => self.asked_to_stop = false,
                libc::SIGHUP | libc::SIGTERM => self.asked_to_end = true,
                libc::SIGINT | libc::SIGQUIT => self.asked_to_end |= info.si_code <= libc::SI_USER,
                _ => {}
            }
            if self.should_forward(&info) {
                // SAFETY: it touches no memory.
                unsafe { libc::kill(self.pid, info.si_signo) };
            }
            if let Some(ending) = self.poll()? {
                return Ok(ending);
            }
            // The shell watches us, and not the program. But a program that was stopped behind our
            // back will be continued the same way, and then nobody would wake us.
            if self.asked_to_stop
                && let Some(signal) = self.stopped_by.take()
            {
                self.asked_to_stop = false;
                signals::suffer(signal);
            }
        }
    }

    /// Whether a signal went to the whole process group.
    fn was_to_group(&mut self, info: &libc::siginfo_t) -> bool {
        let answer = self.witness.as_mut().map(|witness| witness.has_seen(info));
        self.witness.take_if(|_| matches!(answer, Some(Err(_))));
        let is_seen = matches!(answer, Some(Ok(true)));
        match info.si_signo {
            // A later one of these may have cancelled the witness's copy. Passing that one on too
            // leaves the program as it asked.
            libc::SIGCONT | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU => {
                !std::mem::replace(&mut self.missed_job_control, !is_seen) && is_seen
            }
            _ => is_seen,
        }
    }

    fn should_forward(&mut self, info: &libc::siginfo_t) -> bool {
        let is_from_process = info.si_code <= libc::SI_USER;
        if info.si_signo == libc::SIGCHLD && !is_from_process {
            return false;
        }
        // Asked about a terminal's signals too, so that none stays pending in the witness.
        let was_to_group = self.was_to_group(info);
        // SAFETY: these calls touch no memory.
        let (same_group, leads_session) = unsafe {
            (
                libc::getpgid(self.pid) == libc::getpgrp(),
                libc::getsid(0) == libc::getpid(),
            )
        };
        if is_from_process {
            // The program has no use for what it sent to its own group or to its parent.
            // SAFETY: a signal sent by a process carries the sender.
            return unsafe { info.si_pid() } != self.pid && !(was_to_group && same_group);
        }
        match info.si_signo {
            // A terminal hangs up on the session's leader alone.
            libc::SIGHUP | libc::SIGCONT if leads_session => true,
            // Otherwise it signals the whole group, and the program has its own copy.
            libc::SIGHUP
            | libc::SIGCONT
            | libc::SIGINT
            | libc::SIGQUIT
            | libc::SIGTSTP
            | libc::SIGTTIN
            | libc::SIGTTOU
            | libc::SIGWINCH => !same_group,
            _ => true,
        }
    }

    /// Takes in whatever has happened to the program, without waiting.
    fn poll(&mut self) -> io::Result<Option<Ending>> {
        loop {
            let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::zeroed());
            let flags = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
            // SAFETY: both outputs are writable, and zeros are a valid `rusage`.
            let (changed, usage) = unsafe {
                (
                    check(libc::wait4(
                        self.pid,
                        &mut status,
                        flags,
                        usage.as_mut_ptr(),
                    ))?,
                    usage.assume_init(),
                )
            };
            if changed == 0 {
                return Ok(None);
            }
            let status = ExitStatus::from_raw(status);
            self.stopped_by = status.stopped_signal();
            if self.stopped_by.is_none() && !status.continued() {
                return Ok(Some(Ending {
                    status,
                    peak_resident: usage.ru_maxrss as u64 * 1024,
                    asked_to_end: self.asked_to_end,
                }));
            }
        }
    }
}

impl Ending {
    /// Ends this process as the program ended.
    pub fn imitate(&self) -> ExitCode {
        let Some(signal) = self.status.signal() else {
            return ExitCode::from(libc::WEXITSTATUS(self.status.into_raw()) as u8);
        };
        // Our core dump would overwrite the program's.
        // SAFETY: it touches no memory.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
        signals::suffer(signal);
        // The first process of a container cannot die by its own signal.
        ExitCode::from(128 + signal as u8)
    }
}
