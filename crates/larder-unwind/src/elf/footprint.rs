//! The words of the stack that a walk depended on. If they are unchanged, so is its result, and
//! comparing them is several times faster than walking: no load waits for another.

use super::rule::Kind;
use super::stack::{Cursor, Readable, offset};
use super::{Address, Confirmed, arch, look_up};

/// The registers that a walk starts from.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Start {
    pub(super) pc: usize,
    pub(super) sp: usize,
    pub(super) fp: usize,
}

impl Start {
    /// Calls `work` with the registers of the function that this is inlined into. The borrow keeps
    /// that function's frame on the stack meanwhile.
    #[inline(always)]
    pub fn with<R>(_depth: usize, work: impl FnOnce(&Self) -> R) -> R {
        let mut start = Self::default();
        arch::read_caller_registers(&mut start);
        work(&start)
    }

    /// Fills `out` with return addresses as they are in memory, and says how many there were.
    pub fn return_addresses(&self, out: &mut [usize]) -> usize {
        // SAFETY: a `Start` exists only while its frame is on this thread's stack.
        let mut cursor = unsafe { Cursor::new(self.pc, self.sp, self.fp) };
        let mut confirmed = Confirmed::default();
        for (index, slot) in out.iter_mut().enumerate() {
            *slot = cursor.pc();
            if !cursor.step(look_up(*slot, &mut confirmed).rule) {
                return index + 1;
            }
        }
        out.len()
    }

    /// The same for all walks that one footprint can match.
    #[inline]
    pub fn key(&self) -> u64 {
        (self.sp as u64).wrapping_add((self.pc as u64) << 32)
    }
}

/// Enough for the default depth, with frame pointers in half of the frames.
const WORDS: usize = 24;

/// The default matches nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Footprint {
    start: Start,
    len: u8,
    /// Whether the walk used the frame pointer that it started with.
    needs_fp: bool,
    /// The highest of the slots.
    furthest: u16,
    /// In the order in which they were read, as distances from the starting stack pointer.
    slots: [u16; WORDS],
    values: [usize; WORDS],
}

impl Footprint {
    #[inline]
    pub fn matches(&self, start: &Start) -> bool {
        if (self.start.pc, self.start.sp) != (start.pc, start.sp)
            || (self.needs_fp && self.start.fp != start.fp)
        {
            return false;
        }
        // SAFETY: a `Start` exists only while its frame is on this thread's stack.
        let readable = unsafe { Readable::around(start.sp - size_of::<usize>()) };
        if !readable.holds(self.address(self.furthest)) {
            return self.matches_with_care(readable);
        }
        // SAFETY: the words lie between the stack pointer and one that is known to be readable.
        self.all_match(|address| Some(unsafe { arch::load(address) }))
    }

    /// For a stack that is not the thread's own, and so may have been replaced by a shorter one.
    #[cold]
    fn matches_with_care(&self, mut readable: Readable) -> bool {
        self.all_match(|address| readable.read(address))
    }

    #[inline(always)]
    fn address(&self, slot: u16) -> usize {
        self.start.sp + usize::from(slot) * size_of::<usize>()
    }

    #[inline(always)]
    fn all_match(&self, mut read: impl FnMut(usize) -> Option<usize>) -> bool {
        (0..usize::from(self.len).min(WORDS)).all(|index| {
            let word = read(self.address(self.slots[index]));
            word.is_some_and(|word| word & arch::CODE_ADDRESS_MASK == self.values[index])
        })
    }

    #[inline]
    fn add(&mut self, address: usize, value: usize) -> Option<()> {
        let slot = address.wrapping_sub(self.start.sp) / size_of::<usize>();
        let slot = u16::try_from(slot).ok()?;
        *self.slots.get_mut(usize::from(self.len))? = slot;
        self.furthest = self.furthest.max(slot);
        self.values[usize::from(self.len)] = value;
        self.len += 1;
        Some(())
    }
}

/// Fills `out` as `capture` does, and returns how much of it. The footprint is left out if the walk
/// was long or unusual, or passed through a library that could be unloaded.
pub fn capture_from(start: &Start, out: &mut [Address]) -> (usize, Option<Footprint>) {
    // SAFETY: a `Start` exists only while its frame is on this thread's stack.
    let mut cursor = unsafe { Cursor::new(start.pc, start.sp, start.fp) };
    let mut footprint = Footprint {
        start: *start,
        ..Footprint::default()
    };
    let mut confirmed = Confirmed::default();
    // Where the frame pointer was last read from; zero while it is the starting one.
    let mut fp_source = 0;
    let mut len = 0;
    while let Some(slot) = out.get_mut(len) {
        let entry = look_up(cursor.pc(), &mut confirmed);
        let rule = entry.rule;
        *slot = entry.address;
        len += 1;
        // A zero is no frame, and may have come from a neighbouring mapping that will not last.
        if entry.unloadable || cursor.pc() == 0 {
            break;
        }
        if len == out.len() || rule.kind == Kind::Outermost {
            return (len, Some(footprint));
        }
        let base = match rule.kind {
            Kind::FromSp => cursor.sp(),
            Kind::FromFp if fp_source == 0 => {
                footprint.needs_fp = true;
                cursor.fp()
            }
            Kind::FromFp if footprint.add(fp_source, cursor.fp()).is_some() => cursor.fp(),
            _ => break,
        };
        let return_slot = offset(base, rule.return_slot);
        let mut next = cursor;
        if !next.step(rule) || footprint.add(return_slot, next.pc()).is_none() {
            break;
        }
        if rule.fp_slot != 0 {
            fp_source = offset(return_slot, rule.fp_slot.into());
        }
        cursor = next;
    }
    // The ordinary walk takes over, from the frame that could not be traced.
    let done = len.saturating_sub(1);
    let rest = &mut out[done..];
    (done + super::walk_on(cursor, rest).len, None)
}
