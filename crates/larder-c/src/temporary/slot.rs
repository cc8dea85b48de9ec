//! The thread-local word in which shared libraries remember a thread's cursors.
//!
//! A library's own thread-locals lie at another distance from the thread pointer on each thread. So
//! inline code could only reach one by its address, which a compiler keeps across a fiber's switch.

/// For `larder/inline.h` on x86-64 Linux: where, from the thread pointer, it keeps the cursors.
/// cbindgen:postfix=LARDER_CONST_
#[unsafe(no_mangle)]
pub extern "C" fn larder_cursors_offset() -> isize {
    storage::offset()
}

/// cbindgen:ignore
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod storage {
    use std::arch::{asm, global_asm};

    use crate::temporary::cursors::{NO_MARK, NOT_INLINE, NOWHERE, larder_cursor, larder_cursors};

    const NO_ROOM: larder_cursor = larder_cursor {
        top: NOWHERE,
        limit: NOWHERE,
    };

    /// The word starts out pointing here, where every fast path fails.
    static UNKNOWN: larder_cursors = larder_cursors {
        scratch: NO_ROOM,
        innermost: NO_MARK | NOT_INLINE,
        frame: NO_ROOM,
        last_id: 0,
    };

    global_asm!(
        ".pushsection .tdata,\"awT\",@progbits",
        ".balign 8",
        ".globl {unknown}_slot",
        ".hidden {unknown}_slot",
        ".type {unknown}_slot,@tls_object",
        ".size {unknown}_slot,8",
        "{unknown}_slot:",
        ".quad {unknown}",
        ".popsection",
        unknown = sym UNKNOWN,
    );

    pub(super) fn offset() -> isize {
        let offset;
        // SAFETY: it reads a constant that the loader has filled in.
        unsafe {
            asm!(
                "mov {offset}, qword ptr [rip + {unknown}_slot@GOTTPOFF]",
                unknown = sym UNKNOWN,
                offset = out(reg) offset,
                options(nostack, preserves_flags, pure, nomem),
            );
        }
        offset
    }
}

/// cbindgen:ignore
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod storage {
    pub(super) fn offset() -> isize {
        0
    }
}
