//! Steps of the fast paths in x86-64's own instructions, each beside the portable form that it
//! equals. The compiler never folds an atomic access into a comparison or a subtraction, which would
//! cost a preloaded `malloc` and `free` a sixth more instructions.

use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::segment::{SEGMENT, SLICE};

/// Runs `asm!` on x86-64, and elsewhere gives the value of the block.
macro_rules! asm_or {
    ($portable:block, $fused:block) => {
        cfg_select! {
            all(target_arch = "x86_64", target_pointer_width = "64") => $fused
            _ => $portable
        }
    };
}
pub(crate) use asm_or;

/// What an address says of its segment.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The segment's last address.
    pub(crate) last: usize,
    /// The low 16 bits of the segment's number.
    pub(crate) number: usize,
    pub(crate) slice: usize,
}

impl Place {
    #[inline(always)]
    pub(crate) fn of(address: usize) -> Self {
        asm_or!({ Self::portably_of(address) }, {
            if SEGMENT != 1 << 26 || SLICE != 1 << 14 {
                return Self::portably_of(address);
            }
            let (last, number, slice): (usize, usize, usize);
            // SAFETY: it is arithmetic, in which one shift serves two fields.
            unsafe {
                std::arch::asm!(
                    "mov {number}, {address}",
                    "shr {number}, 10",
                    "movzx {slice:e}, {number:x}",
                    "shr {number:e}, 16",
                    "shr {slice:e}, 4",
                    address = in(reg) address,
                    number = out(reg) number,
                    slice = out(reg) slice,
                    options(pure, nomem, nostack),
                );
                std::arch::asm!(
                    "or {0}, {1}",
                    inout(reg) address => last,
                    const SEGMENT - 1,
                    options(pure, nomem, nostack),
                );
            }
            Self {
                last,
                number,
                slice,
            }
        })
    }

    #[inline(always)]
    pub(crate) fn portably_of(address: usize) -> Self {
        Self {
            last: address | (SEGMENT - 1),
            number: address / SEGMENT % (1 << 16),
            slice: address % SEGMENT / SLICE,
        }
    }
}

/// Whether `words[index]` is `value`.
///
/// # Safety
///
/// The index is in bounds.
#[inline(always)]
pub(crate) unsafe fn holds(words: &[AtomicUsize], index: usize, value: usize) -> bool {
    // SAFETY: passed on to the caller. The instruction is a relaxed load.
    unsafe {
        asm_or!(
            {
                words
                    .get_unchecked(index)
                    .load(std::sync::atomic::Ordering::Relaxed)
                    == value
            },
            {
                std::arch::asm!(
                    "cmp {value}, qword ptr [{words} + 8 * {index}]",
                    "jne {differs}",
                    words = in(reg) words.as_ptr(),
                    index = in(reg) index,
                    value = in(reg) value,
                    differs = label { return false },
                    options(nostack, readonly),
                );
                true
            }
        )
    }
}

/// A word that only this thread writes, by a plain read, which the compiler does fold.
///
/// # Safety
///
/// No other thread writes the word.
#[inline(always)]
pub(crate) unsafe fn load_own(word: &AtomicU64) -> u64 {
    // SAFETY: reads race only with reads.
    unsafe { *word.as_ptr() }
}

/// Whether `value` is before `limit`, among numbers that wrap. It is quickest if the caller has the
/// address of the word before `limit` in a register.
#[inline(always)]
pub(crate) fn is_before(value: u64, limit: &AtomicU64) -> bool {
    asm_or!(
        { (value.wrapping_sub(limit.load(std::sync::atomic::Ordering::Relaxed)) as i64) < 0 },
        {
            // SAFETY: the instruction is a relaxed load of the limit.
            unsafe {
                std::arch::asm!(
                    "cmp {value}, qword ptr [{before} + 8]",
                    "jns {reached}",
                    value = in(reg) value,
                    before = in(reg) limit.as_ptr().wrapping_sub(1),
                    reached = label { return false },
                    options(nostack, readonly),
                );
            }
            true
        }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_find_the_same_place() {
        let mut rng = larder_testkit::Rng::new(1);
        for address in (0..1000).map(|_| rng.below(usize::MAX)) {
            assert_eq!(Place::of(address), Place::portably_of(address));
        }
    }
}
