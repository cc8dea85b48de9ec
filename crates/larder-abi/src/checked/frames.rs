//! Calls a checker so that its reports name the program's lines.
//!
//! AddressSanitizer and LeakSanitizer take the stack of a `malloc` or `free` from the chain of frame
//! pointers, and Larder is built without those. So the call gets a chain that is made for it.

use std::ptr;

/// # Safety
///
/// `function` is a C function of up to three words, and the call keeps its contract.
#[inline(never)]
pub(super) unsafe fn call(function: *const (), [a, b, c]: [usize; 3]) -> *mut u8 {
    #[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
    if let Some(Checker::Address | Checker::Leak) = larder_core::checker::current() {
        let mut calls = [0; DEPTH];
        let len = larder_track::return_addresses(&mut calls);
        let mut chain = [[0; 2]; DEPTH + 1];
        let first = chain.as_mut_ptr().expose_provenance();
        for (index, &call) in calls[..len].iter().enumerate() {
            chain[index] = [first + (index + 1) * size_of::<[usize; 2]>(), call];
        }
        // SAFETY: passed on to the caller.
        return unsafe { call_with_chain(a, b, c, function, chain.as_ptr()) };
    }
    type Function = unsafe extern "C" fn(usize, usize, usize) -> usize;
    // SAFETY: passed on to the caller. Where there are checkers, spare arguments and results do no harm.
    ptr::with_exposed_provenance_mut(unsafe {
        std::mem::transmute::<*const (), Function>(function)(a, b, c)
    })
}

cfg_select! {
    all(feature = "stacks", target_os = "linux", target_arch = "x86_64") => {
        use larder_core::checker::Checker;

        /// As many frames as the sanitizers keep by default.
        const DEPTH: usize = 30;

        #[unsafe(naked)]
        unsafe extern "C" fn call_with_chain(
            _a: usize,
            _b: usize,
            _c: usize,
            _function: *const (),
            _chain: *const [usize; 2],
        ) -> *mut u8 {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "push rbp",
                ".cfi_def_cfa_offset 16",
                ".cfi_offset rbp, -16",
                "mov rbp, r8",
                "call rcx",
                "pop rbp",
                ".cfi_def_cfa_offset 8",
                "ret",
                ".cfi_endproc",
            )
        }
    }
    _ => {}
}
