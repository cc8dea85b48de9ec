//! Valgrind's client requests: instructions that do nothing unless it is running them.

#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Request {
    RegisterStack = 0x1501,
    DeregisterStack,
    ChangeErrorDisablement = 0x1801,
    MakeNoAccess = 0x4d43_0000,
    MakeUndefined,
    MakeDefined,
}

/// The answer is zero unless a tool knows the request.
pub(super) fn ask(request: Request, first: usize, second: usize) -> usize {
    let _words = [request as usize, first, second, 0, 0, 0];
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64") => {
            let mut answer = 0;
            // SAFETY: the rotations add up to none. Valgrind only reads the words.
            unsafe {
                core::arch::asm!(
                    "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                    in("rax") &raw const _words,
                    inout("rdx") answer,
                    options(nostack),
                );
            }
            answer
        }
        all(target_os = "linux", target_arch = "aarch64", target_pointer_width = "64") => {
            let mut answer = 0;
            // SAFETY: the rotations add up to none. Valgrind only reads the words.
            unsafe {
                core::arch::asm!(
                    "ror x12, x12, #3", "ror x12, x12, #13", "ror x12, x12, #51", "ror x12, x12, #61",
                    "orr x10, x10, x10",
                    in("x4") &raw const _words,
                    inout("x3") answer,
                    options(nostack),
                );
            }
            answer
        }
        _ => { 0 }
    }
}
