//! Has a thread leave its registers on its stack while it waits in one of glibc's blocking calls.
//!
//! Another thread can then read them. The alternatives are a signal, which would make the call fail
//! with `EINTR`, and `ptrace`, which would stop the thread. Only x86-64 has this.

#[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
pub(crate) use x86_64::{syscall, watch};

/// The word above the saved registers holds this, XORed with its own address.
const MARK: u64 = 0xa5c3_96e1_5ad2_78b4;
/// glibc's frames take less than this, and the frame of a signal that interrupts them takes more.
const MOST_DEPTH: usize = 1024;

/// Where a blocked thread has saved its registers, if it has, and the return address, stack pointer
/// and frame pointer of the call. `stack` is a copy of its memory from `sp` on.
pub(crate) fn saved_registers(sp: usize, stack: &[u8]) -> Option<(usize, [usize; 3])> {
    let (words, _) = stack.as_chunks();
    let word = |index: usize| words.get(index).map(|&it| u64::from_ne_bytes(it));
    let address = |index: usize| sp + 8 * index;
    let mark = (6..MOST_DEPTH / 8).find(|&it| word(it) == Some(MARK ^ address(it) as u64))?;
    let (pc, fp) = (word(mark + 2)? as usize, word(mark - 5)? as usize);
    Some((address(mark - 6), [pc, address(mark + 3), fp]))
}

/// `syscall`, in a form that saves the registers.
pub(crate) type Syscall = unsafe extern "C-unwind" fn(std::ffi::c_long, ...) -> std::ffi::c_long;

#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64")))]
pub(crate) unsafe fn watch() {}

#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64")))]
pub(crate) fn syscall() -> Option<Syscall> {
    None
}

#[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
mod x86_64 {
    use std::arch::naked_asm;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::super::imports::{self, Import};
    use super::{MARK, Syscall};

    static IS_WATCHING: AtomicBool = AtomicBool::new(false);

    /// Calls the function in `r11` with the caller's arguments, and `r10` as the seventh.
    /// A cancelled thread unwinds through it. It clears its copies, which would soon be stale.
    /// Like glibc's wrappers of system calls, it works on a stack that is not aligned.
    #[unsafe(naked)]
    unsafe extern "C-unwind" fn save_and_call() {
        naked_asm!(
            ".cfi_startproc",
            "sub rsp, 72",
            ".cfi_adjust_cfa_offset 72",
            "mov [rsp], r10",
            "mov [rsp + 8], rbx",
            "mov [rsp + 16], rbp",
            "mov [rsp + 24], r12",
            "mov [rsp + 32], r13",
            "mov [rsp + 40], r14",
            "mov [rsp + 48], r15",
            "mov qword ptr [rsp + 64], 0",
            "lea r10, [rsp + 56]",
            "movabs rax, {mark}",
            "xor r10, rax",
            "mov [rsp + 56], r10",
            "call r11",
            "xorps xmm1, xmm1",
            "movups [rsp + 48], xmm1",
            "movups [rsp + 32], xmm1",
            "movups [rsp + 16], xmm1",
            "movups [rsp], xmm1",
            "add rsp, 72",
            ".cfi_adjust_cfa_offset -72",
            "ret",
            ".cfi_endproc",
            mark = const MARK,
        )
    }

    /// `$seventh` loads that argument. A function that has none must not read above its return
    /// address, where the stack may end.
    macro_rules! stand_in {
        ($import:path, $seventh:literal) => {{
            #[unsafe(naked)]
            unsafe extern "C-unwind" fn stand_in() {
                naked_asm!(
                    ".cfi_startproc",
                    "endbr64",
                    $seventh,
                    "mov r11, [rip + {import}@GOTPCREL]",
                    "mov r11, [r11 + {real}]",
                    "jmp {save_and_call}",
                    ".cfi_endproc",
                    import = sym $import,
                    real = const Import::REAL_OFFSET,
                    save_and_call = sym save_and_call,
                )
            }
            stand_in as *const ()
        }};
    }

    macro_rules! stand_ins {
        ($($name:literal)*) => {
            [$({
                static IMPORT: Import = Import::new($name);
                (&IMPORT, stand_in!(IMPORT, "xor r10d, r10d"))
            }),*]
        };
    }

    /// # Safety
    ///
    /// This module is never unloaded, and one thread at a time redirects functions.
    pub(crate) unsafe fn watch() {
        let stand_ins = stand_ins!(
            c"sleep" c"usleep" c"nanosleep" c"clock_nanosleep" c"thrd_sleep" c"pause"
            c"poll" c"ppoll" c"select" c"pselect" c"epoll_wait" c"epoll_pwait"
            c"read" c"recv" c"recvfrom" c"recvmsg" c"accept" c"accept4" c"waitpid"
            c"sigwait" c"sigwaitinfo" c"sigtimedwait"
            c"sem_wait" c"sem_timedwait" c"sem_clockwait" c"cnd_wait" c"cnd_timedwait"
            c"pthread_cond_wait" c"pthread_cond_timedwait" c"pthread_cond_clockwait"
            c"pthread_barrier_wait" c"pthread_join" c"pthread_timedjoin_np"
        );
        if !IS_WATCHING.swap(true, Relaxed) {
            // SAFETY: passed on to the caller. Each function takes only words, and returns one.
            unsafe { imports::redirect(&stand_ins) };
        }
    }

    /// For the stand-in of `syscall`, which has been redirected.
    pub(crate) fn syscall() -> Option<Syscall> {
        let stand_in = stand_in!(super::super::sandbox::SYSCALL, "mov r10, [rsp + 8]");
        // SAFETY: it passes its arguments on to `syscall`.
        (IS_WATCHING.load(Relaxed))
            .then(|| unsafe { std::mem::transmute::<*const (), Syscall>(stand_in) })
    }
}
