//! Follows rules up a stack whose bounds are unknown, without touching unreadable memory.
//!
//! Unwind data can be wrong, and a fiber's stack can end without notice. So before a step reads
//! another page, the kernel is asked whether it may. A step that then finds a true return address
//! is remembered, by function and page, and not asked about again.

use std::hint::cold_path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::rule::{Kind, Rule};
use super::{arch, loader};

/// The smallest size of a page.
pub(super) const PAGE: usize = 4096;
const WORD: usize = size_of::<usize>();
/// Keeps an address's page, and the bits that are zero if it is aligned.
const PAGE_AND_ALIGNMENT: usize = !(PAGE - WORD);

const CROSSING_BITS: u32 = 15;
pub(super) const BYTES: usize = size_of::<u64>() << CROSSING_BITS;

static SOUND_CROSSINGS: [AtomicU64; 1 << CROSSING_BITS] =
    [const { AtomicU64::new(0) }; 1 << CROSSING_BITS];

/// Where a signal frame holds the interrupted registers, from its stack pointer.
pub(super) struct SignalContext {
    pub(super) pc: usize,
    pub(super) sp: usize,
    pub(super) fp: usize,
}

/// The registers of one frame.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pc: usize,
    sp: usize,
    fp: usize,
    /// A page that is known to be readable.
    page: usize,
}

impl Cursor {
    /// # Safety
    ///
    /// The word below `sp` is on this thread's stack.
    #[inline(always)]
    pub(super) unsafe fn new(pc: usize, sp: usize, fp: usize) -> Self {
        let page = (sp - WORD) & !(PAGE - 1);
        Self { pc, sp, fp, page }
    }

    #[inline(always)]
    pub(super) fn pc(&self) -> usize {
        self.pc
    }

    #[inline(always)]
    pub(super) fn sp(&self) -> usize {
        self.sp
    }

    #[inline(always)]
    pub(super) fn fp(&self) -> usize {
        self.fp
    }

    /// Moves to the caller's frame, or returns false.
    #[inline(always)]
    pub(super) fn step(&mut self, rule: Rule) -> bool {
        match rule.kind {
            Kind::Realigned | Kind::Signal => {
                self.unusual_step(rule).map(|next| *self = next).is_some()
            }
            _ => self.ordinary_step(rule, Crossing::try_out),
        }
    }

    /// The same, but it declines whatever would take a call.
    #[inline(always)]
    pub(super) fn familiar_step(&mut self, rule: Rule) -> bool {
        self.ordinary_step(rule, |_| false)
    }

    /// `permit` decides on an unfamiliar crossing.
    #[inline(always)]
    fn ordinary_step(&mut self, rule: Rule, permit: impl FnOnce(Crossing) -> bool) -> bool {
        let base = if rule.kind == Kind::FromSp {
            self.sp
        } else if rule.kind == Kind::FromFp {
            self.fp
        } else {
            return false;
        };
        let return_slot = offset(base, rule.return_slot);
        let fp_slot = offset(return_slot, rule.fp_slot.into());
        if ((return_slot ^ self.page) | (fp_slot ^ self.page)) & PAGE_AND_ALIGNMENT != 0 {
            cold_path();
            let crossing = Crossing {
                pc: self.pc,
                return_slot,
                fp_slot,
            };
            if !crossing.is_familiar() && !permit(crossing) {
                return false;
            }
            self.page = return_slot & !(PAGE - 1);
        }
        // SAFETY: both words are aligned, and in pages known to be readable.
        let (pc, saved_fp) = unsafe { (arch::load(return_slot), arch::load(fp_slot)) };
        self.pc = pc & arch::CODE_ADDRESS_MASK;
        self.sp = offset(base, rule.caller_sp);
        self.fp = if rule.fp_slot == 0 { self.fp } else { saved_fp };
        true
    }

    #[cold]
    fn unusual_step(mut self, rule: Rule) -> Option<Self> {
        let Self { sp, fp, .. } = self;
        if rule.kind == Kind::Signal {
            let context = arch::SIGNAL_CONTEXT?;
            self.fp = self.read(sp.wrapping_add(context.fp))?;
            self.sp = self.read(sp.wrapping_add(context.sp))?;
            // Like a return address, this then lies just past a byte of the instruction it names.
            self.pc = self.read(sp.wrapping_add(context.pc))?.wrapping_add(1);
        } else {
            self.sp = self.read(offset(fp, rule.caller_sp))?;
            self.fp = self.read(offset(fp, rule.fp_slot.into()))?;
            self.pc = self.read(offset(self.sp, rule.return_slot))? & arch::CODE_ADDRESS_MASK;
        }
        Some(self)
    }

    fn read(&mut self, address: usize) -> Option<usize> {
        if address & PAGE_AND_ALIGNMENT != self.page && !is_readable(address) {
            return None;
        }
        self.page = address & !(PAGE - 1);
        // SAFETY: the word is aligned, and in a page known to be readable.
        Some(unsafe { arch::load(address) })
    }
}

#[inline(always)]
pub(super) fn offset(address: usize, by: i32) -> usize {
    address.wrapping_add_signed(by as isize)
}

/// A step that reads two words outside the current page.
#[derive(Clone, Copy)]
struct Crossing {
    pc: usize,
    return_slot: usize,
    fp_slot: usize,
}

impl Crossing {
    /// Its place in the table, and its mark there.
    #[inline(always)]
    fn record(self) -> (&'static AtomicU64, u64) {
        let page = |slot: usize| (slot & PAGE_AND_ALIGNMENT) as u64;
        let pages = page(self.return_slot).rotate_left(20) ^ page(self.fp_slot);
        let mark = ((self.pc as u64).rotate_left(40) ^ pages).wrapping_mul(super::GOLDEN_RATIO);
        (
            &SOUND_CROSSINGS[(mark >> (u64::BITS - CROSSING_BITS)) as usize],
            mark,
        )
    }

    #[inline(always)]
    fn is_familiar(self) -> bool {
        let (place, mark) = self.record();
        place.load(Relaxed) == mark
    }

    #[cold]
    fn try_out(self) -> bool {
        let together = (self.return_slot ^ self.fp_slot) & PAGE_AND_ALIGNMENT == 0;
        if !is_readable(self.return_slot) || !(together || is_readable(self.fp_slot)) {
            return false;
        }
        // SAFETY: the kernel has just read this word.
        let caller = unsafe { arch::load(self.return_slot) } & arch::CODE_ADDRESS_MASK;
        if loader::image_at(caller).is_some() {
            let (place, mark) = self.record();
            place.store(mark, Relaxed);
        }
        true
    }
}

/// Whether there is an aligned, readable word at `address`.
pub(super) fn is_readable(address: usize) -> bool {
    address >= PAGE && address.is_multiple_of(WORD) && larder_sys::is_readable(address)
}
