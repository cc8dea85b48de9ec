//! A fixed table from return address to name and rule, shared by all threads. Nobody waits: a
//! slot that is being written is a miss to readers, and is left alone by other writers.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{
    AtomicBool, AtomicI16, AtomicI32, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence,
};

use super::rule::{Kind, Rule};
use super::{Address, arch};

const INDEX_BITS: u32 = 16;
const SLOT_COUNT: usize = 1 << INDEX_BITS;
pub(super) const BYTES: usize = SLOT_COUNT * size_of::<Slot>();

static SLOTS: [Slot; SLOT_COUNT] = [const { Slot::new() }; SLOT_COUNT];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) address: Address,
    pub(super) rule: Rule,
    /// Whether other code may have taken this address since.
    pub(super) unloadable: bool,
}

/// An entry under a sequence lock. All zeros is the entry for address zero: an unknown rule.
#[repr(align(32))]
struct Slot {
    /// Odd during a write.
    version: AtomicU32,
    pc: AtomicUsize,
    address: AtomicU64,
    return_slot: AtomicI32,
    caller_sp: AtomicI32,
    fp_slot: AtomicI16,
    kind: AtomicU8,
    unloadable: AtomicBool,
}

impl Slot {
    const fn new() -> Self {
        Self {
            version: AtomicU32::new(0),
            pc: AtomicUsize::new(0),
            address: AtomicU64::new(0),
            return_slot: AtomicI32::new(0),
            caller_sp: AtomicI32::new(0),
            fp_slot: AtomicI16::new(0),
            kind: AtomicU8::new(0),
            unloadable: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    fn read(&self, pc: usize) -> Option<Entry> {
        let version = self.version.load(Acquire);
        if self.pc.load(Relaxed) != pc {
            return None;
        }
        let entry = Entry {
            address: Address(self.address.load(Relaxed)),
            rule: Rule {
                return_slot: self.return_slot.load(Relaxed),
                caller_sp: self.caller_sp.load(Relaxed),
                fp_slot: self.fp_slot.load(Relaxed),
                kind: Kind::from_number(self.kind.load(Relaxed)),
            },
            unloadable: self.unloadable.load(Relaxed),
        };
        fence(Acquire);
        (self.version.load(Relaxed) == version & !1).then_some(entry)
    }

    fn write(&self, pc: usize, entry: Entry) {
        let version = self.version.fetch_or(1, Acquire);
        if version & 1 != 0 {
            return;
        }
        fence(Release);
        self.pc.store(pc, Relaxed);
        self.address.store(entry.address.bits(), Relaxed);
        self.return_slot.store(entry.rule.return_slot, Relaxed);
        self.caller_sp.store(entry.rule.caller_sp, Relaxed);
        self.fp_slot.store(entry.rule.fp_slot, Relaxed);
        self.kind.store(entry.rule.kind as u8, Relaxed);
        self.unloadable.store(entry.unloadable, Relaxed);
        self.version.store(version.wrapping_add(2), Release);
    }
}

/// Each frame waits for this index, so it is the address's own low bits and not a hash.
#[inline(always)]
fn first_slot(pc: usize) -> &'static Slot {
    &SLOTS[(pc >> arch::ALIGNMENT_BITS) % SLOT_COUNT]
}

fn second_slot(pc: usize) -> &'static Slot {
    &SLOTS[((pc as u64).wrapping_mul(super::GOLDEN_RATIO) >> (u64::BITS - INDEX_BITS)) as usize]
}

#[inline(always)]
pub(super) fn first_choice(pc: usize) -> Option<Entry> {
    first_slot(pc).read(pc)
}

pub(super) fn second_choice(pc: usize) -> Option<Entry> {
    second_slot(pc).read(pc)
}

/// A new entry takes its first slot, and the one that was there moves to its own second slot.
pub(super) fn insert(pc: usize, entry: Entry) {
    let slot = first_slot(pc);
    let old_pc = slot.pc.load(Relaxed);
    if old_pc != 0
        && old_pc != pc
        && let Some(displaced) = slot.read(old_pc)
    {
        second_slot(old_pc).write(old_pc, displaced);
    }
    slot.write(pc, entry);
}
