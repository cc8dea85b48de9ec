//! Follows rules up a stack whose bounds are unknown, without touching unreadable memory.
//!
//! Unwind data can be wrong, and a fiber's stack can end without notice. So only the thread's own
//! stack is read freely. The kernel is asked about any other page, in every walk, since such
//! memory may have gone since the last.

use std::hint::cold_path;

use larder_sys::stack::top_above;

use super::arch;
use super::rule::{Kind, Rule};

/// The smallest size of a page.
pub(super) const PAGE: usize = 4096;
const WORD: usize = size_of::<usize>();

/// A range in which every word can be read.
#[derive(Clone, Copy)]
pub(super) struct Readable {
    first: usize,
    /// From the first word to the last.
    reach: usize,
}

impl Readable {
    /// # Safety
    ///
    /// The word at `address` is aligned and readable.
    #[inline(always)]
    pub(super) unsafe fn around(address: usize) -> Self {
        let first = address & !(PAGE - 1);
        let end = top_above(address).unwrap_or(0).max(first + PAGE);
        let reach = end - WORD - first;
        Self { first, reach }
    }

    #[inline(always)]
    pub(super) fn holds(self, address: usize) -> bool {
        address.wrapping_sub(self.first) <= self.reach
    }

    /// Reads a word anywhere, if it can be read, and then describes the memory there.
    #[cold]
    pub(super) fn read(&mut self, address: usize) -> Option<usize> {
        // SAFETY: the word is known to be readable, or the kernel has just read it.
        unsafe {
            if !self.holds(address) {
                *self = is_readable(address).then(|| Self::around(address))?;
            }
            Some(arch::load(address))
        }
    }
}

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
    readable: Readable,
}

impl Cursor {
    /// # Safety
    ///
    /// The word below `sp` is on this thread's stack.
    #[inline(always)]
    pub(super) unsafe fn new(pc: usize, sp: usize, fp: usize) -> Self {
        // SAFETY: passed on to the caller.
        let readable = unsafe { Readable::around(sp - WORD) };
        Self {
            pc,
            sp,
            fp,
            readable,
        }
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
            _ => self.ordinary_step(rule, Readable::read),
        }
    }

    /// The same, but it declines whatever would take a call.
    #[inline(always)]
    pub(super) fn familiar_step(&mut self, rule: Rule) -> bool {
        self.ordinary_step(rule, |_, _| None)
    }

    /// `read_elsewhere` reads a word that is not known to be readable.
    #[inline(always)]
    fn ordinary_step(
        &mut self,
        rule: Rule,
        read_elsewhere: impl Fn(&mut Readable, usize) -> Option<usize>,
    ) -> bool {
        let base = if rule.kind == Kind::FromSp {
            self.sp
        } else if rule.kind == Kind::FromFp {
            self.fp
        } else {
            return false;
        };
        let return_slot = offset(base, rule.return_slot);
        let fp_slot = offset(return_slot, rule.fp_slot.into());
        let (pc, saved_fp) = if self.readable.holds(return_slot) && self.readable.holds(fp_slot) {
            // SAFETY: both words are known to be readable.
            unsafe { (arch::load(return_slot), arch::load(fp_slot)) }
        } else {
            cold_path();
            let mut readable = self.readable;
            let mut read = |slot| read_elsewhere(&mut readable, slot);
            let Some((saved_fp, pc)) = read(fp_slot).zip(read(return_slot)) else {
                return false;
            };
            self.readable = readable;
            (pc, saved_fp)
        };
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
            self.fp = self.readable.read(sp.wrapping_add(context.fp))?;
            self.sp = self.readable.read(sp.wrapping_add(context.sp))?;
            // Like a return address, this then lies just past a byte of the instruction it names.
            self.pc = self
                .readable
                .read(sp.wrapping_add(context.pc))?
                .wrapping_add(1);
        } else {
            self.sp = self.readable.read(offset(fp, rule.caller_sp))?;
            self.fp = self.readable.read(offset(fp, rule.fp_slot.into()))?;
            self.pc =
                self.readable.read(offset(self.sp, rule.return_slot))? & arch::CODE_ADDRESS_MASK;
        }
        Some(self)
    }
}

#[inline(always)]
pub(super) fn offset(address: usize, by: i32) -> usize {
    address.wrapping_add_signed(by as isize)
}

/// Whether there is an aligned, readable word at `address`.
pub(super) fn is_readable(address: usize) -> bool {
    address >= PAGE && address.is_multiple_of(WORD) && larder_sys::is_readable(address)
}
