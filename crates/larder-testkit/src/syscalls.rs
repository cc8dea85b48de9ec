//! Proves, with a seccomp filter, that a piece of code makes no system call, or none for memory.

use std::ffi::{c_int, c_long, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, mem, ptr, thread};

/// What a test needs to pace and measure itself. Reading the clock is a call on some machines.
const ALLOWED: [c_long; 4] = [
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_nanosleep,
    libc::SYS_getrusage,
];
/// The call behind `mmap`.
#[cfg(not(target_arch = "x86"))]
pub const MAP: c_long = libc::SYS_mmap;
/// The call behind `mmap`.
#[cfg(target_arch = "x86")]
pub const MAP: c_long = libc::SYS_mmap2;
const MEMORY_CALLS: [c_long; 6] = [
    libc::SYS_brk,
    libc::SYS_madvise,
    MAP,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
];
const NONE: i32 = -1;

static FORBIDDEN_CALL: AtomicI32 = AtomicI32::new(NONE);
static USED: AtomicBool = AtomicBool::new(false);

/// The number of the first system call that was made.
#[derive(Debug, PartialEq, Eq)]
pub struct SystemCall(pub c_long);

/// On a new thread, runs `prepare`, and then `work` with every system call forbidden but those that
/// sleep, read the clock or count page faults.
///
/// A filter cannot be lifted, so the thread never ends: use this once, in an
/// [`isolated`](crate::isolated) test. A panic in `work` shows as a call to `write`.
pub fn forbid<State, Output: Copy + Send + Sync + 'static>(
    prepare: impl FnOnce() -> State + Send + 'static,
    work: impl FnOnce(&mut State) -> Output + Send + 'static,
) -> Result<Output, SystemCall> {
    assert!(!USED.swap(true, Ordering::Relaxed), "once per process");
    let output = Arc::new(OnceLock::new());
    let thread_output = Arc::clone(&output);
    let worker = thread::spawn(move || {
        let mut state = prepare();
        install_filter(&ALLOWED, libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_TRAP);
        thread_output.set(work(&mut state)).ok();
        sleep_forever()
    });
    wait_for(|| {
        assert!(!worker.is_finished(), "the preparation failed");
        output.get().copied()
    })
}

/// Forbids this thread to map, unmap, protect or release memory, for good. A thread that tries sleeps
/// for ever, and [`wait_for`] reports it. So it cannot end: use this in an
/// [`isolated`](crate::isolated) test.
pub fn forbid_memory_calls() {
    install_filter(
        &MEMORY_CALLS,
        libc::SECCOMP_RET_TRAP,
        libc::SECCOMP_RET_ALLOW,
    );
}

/// Polls for other threads' result, unless one of them makes a forbidden call.
pub fn wait_for<Output>(mut poll: impl FnMut() -> Option<Output>) -> Result<Output, SystemCall> {
    loop {
        match (poll(), FORBIDDEN_CALL.load(Ordering::Relaxed)) {
            (Some(output), NONE) => return Ok(output),
            (None, NONE) => thread::sleep(Duration::from_millis(5)),
            (_, number) => return Err(SystemCall(number.into())),
        }
    }
}

/// The start of the kernel's `siginfo_t` for `SIGSYS`.
#[repr(C)]
struct TrapInfo {
    header: [c_int; 3],
    instruction: *mut c_void,
    number: c_int,
}

extern "C" fn on_forbidden_call(_signal: c_int, info: &TrapInfo, _context: *mut c_void) {
    FORBIDDEN_CALL.store(info.number, Ordering::Relaxed);
    sleep_forever()
}

fn sleep_forever() -> ! {
    loop {
        thread::sleep(Duration::from_secs(3600));
    }
}

fn install_filter(listed: &[c_long], if_listed: u32, otherwise: u32) {
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let load_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let mut filter = vec![load_number];
    for &number in listed {
        filter.push(instruction(libc::BPF_JMP | libc::BPF_JEQ, number as u32, 1));
        filter.push(instruction(libc::BPF_RET, if_listed, 0));
    }
    filter.push(instruction(libc::BPF_RET, otherwise, 0));
    // Leaked, because freeing it under the filter might make a system call.
    let filter = filter.leak();
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let [zero, one, mode] = [0, 1, libc::SECCOMP_MODE_FILTER].map(libc::c_ulong::from);
    // SAFETY: the handler has the `SA_SIGINFO` signature, and `program` describes `filter`.
    let installed = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = (on_forbidden_call as *const ()).expose_provenance();
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSYS, &action, ptr::null_mut()) == 0
            && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, one, zero, zero, zero) == 0
            && install_unnoticed(mode, &program)
    };
    assert!(installed, "seccomp: {}", io::Error::last_os_error());
}

/// Larder leaves some calls out once it has seen a filter, which would hide them from the test.
///
/// # Safety
///
/// `program` describes a filter.
unsafe fn install_unnoticed(mode: libc::c_ulong, program: &libc::sock_fprog) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => {
                let mut result = libc::SYS_prctl;
                std::arch::asm!(
                    "syscall",
                    inout("rax") result,
                    in("rdi") libc::PR_SET_SECCOMP,
                    in("rsi") mode,
                    in("rdx") program,
                    out("rcx") _,
                    out("r11") _,
                );
                result == 0
            }
            _ => { libc::prctl(libc::PR_SET_SECCOMP, mode, ptr::from_ref(program)) == 0 }
        }
    }
}
