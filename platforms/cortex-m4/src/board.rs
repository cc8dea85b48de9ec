//! Start-up, the timer, and a lock that interrupt handlers may take too.

use core::arch::{asm, global_asm};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use larder_core::lock::{GuardNoSend, RawMutex};

global_asm!(
    r#"
    .section .vectors, "a"
    .word stack_top, reset
    .rept 13
    .word {fault}
    .endr
    .word {tick}

    .section .text.reset, "ax"
    .global reset
    .thumb_func
reset:
    // Switch the floating-point unit on.
    ldr r0, =0xE000ED88
    mov r1, 0xF << 20
    str r1, [r0]
    dsb
    isb

    ldr r0, =data_start
    ldr r1, =data_image
    ldr r2, =data_end
    sub r2, r0
    bl __aeabi_memcpy4

    ldr r0, =bss_start
    ldr r1, =bss_end
    sub r1, r0
    bl __aeabi_memclr4

    b {main}
    .ltorg
    "#,
    main = sym crate::main,
    tick = sym crate::interrupts::tick,
    fault = sym fault,
);

extern "C" fn fault() -> ! {
    panic!("the processor faulted")
}

/// Interrupts a hundred times a second from now on.
pub fn start_timer() {
    const SYSTICK: *mut u32 = core::ptr::with_exposed_provenance_mut(0xE000_E010);
    // SAFETY: these are SysTick's registers, for its period and then its switches.
    unsafe {
        SYSTICK.add(1).write_volatile(250_000);
        SYSTICK.write_volatile(0b111);
    }
}

/// Masks interrupts while it is held.
pub struct InterruptLock {
    is_held: AtomicBool,
    was_masked: AtomicBool,
}

// SAFETY: on one core nothing else runs while interrupts are masked, and the holder itself is refused.
unsafe impl RawMutex for InterruptLock {
    const INIT: Self = Self {
        is_held: AtomicBool::new(false),
        was_masked: AtomicBool::new(false),
    };
    type GuardMarker = GuardNoSend;

    fn lock(&self) {
        assert!(self.try_lock(), "the lock's holder asked for it again");
    }

    fn try_lock(&self) -> bool {
        let mask: u32;
        // SAFETY: masking is always allowed. No access to memory is moved across it.
        unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) mask) };
        if self.is_held.swap(true, Relaxed) {
            return false;
        }
        self.was_masked.store(mask & 1 != 0, Relaxed);
        true
    }

    unsafe fn unlock(&self) {
        self.is_held.store(false, Relaxed);
        if !self.was_masked.load(Relaxed) {
            // SAFETY: interrupts were on before the lock was taken.
            unsafe { asm!("cpsie i") };
        }
    }
}
