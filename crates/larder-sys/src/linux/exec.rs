//! Stands in front of the `exec` family. Some of those take any number of arguments, so a stand-in
//! saves the argument registers, tells the watcher, and jumps to the real function.

use super::imports::Import;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn stand_ins() -> Vec<(&'static Import, *const ())> {
    Vec::new()
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) fn stand_ins() -> Vec<(&'static Import, *const ())> {
    macro_rules! stand_ins {
        ($($name:literal)*) => {vec![$({
            static IMPORT: Import = Import::new($name);

            extern "C" fn tell() -> *const () {
                super::endings::tell_of_exec();
                // SAFETY: only a redirected call gets here.
                unsafe { IMPORT.real() }
            }

            #[cfg(target_arch = "x86_64")]
            #[unsafe(naked)]
            unsafe extern "C" fn stand_in() {
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "push rax; push rdi; push rsi; push rdx; push rcx; push r8; push r9",
                    ".cfi_adjust_cfa_offset 56",
                    "call {}",
                    "mov r11, rax",
                    "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi; pop rax",
                    ".cfi_adjust_cfa_offset -56",
                    "jmp r11",
                    ".cfi_endproc",
                    sym tell,
                )
            }

            #[cfg(target_arch = "aarch64")]
            #[unsafe(naked)]
            unsafe extern "C" fn stand_in() {
                std::arch::naked_asm!(
                    "stp x29, x30, [sp, #-80]!",
                    "stp x0, x1, [sp, #16]",
                    "stp x2, x3, [sp, #32]",
                    "stp x4, x5, [sp, #48]",
                    "stp x6, x7, [sp, #64]",
                    "bl {}",
                    "mov x16, x0",
                    "ldp x0, x1, [sp, #16]",
                    "ldp x2, x3, [sp, #32]",
                    "ldp x4, x5, [sp, #48]",
                    "ldp x6, x7, [sp, #64]",
                    "ldp x29, x30, [sp], #80",
                    "br x16",
                    sym tell,
                )
            }

            (&IMPORT, stand_in as *const ())
        }),*]};
    }
    stand_ins!(
        c"execve" c"execveat" c"fexecve" c"execv" c"execvp" c"execvpe" c"execl" c"execle" c"execlp"
    )
}
