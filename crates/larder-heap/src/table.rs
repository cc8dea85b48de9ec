//! A bin table: one thread's bins for one tag, and the gates of the fast paths through them.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU16};

use super::bin::Bin;
use super::class::{CLASSES, Class};
use super::fused::{Place, asm_or};
use super::local::ThreadHeap;
use super::tags;
use super::tally::{Step, Tally};

/// One thread's counts for one tag.
#[repr(C)]
pub(crate) struct Counter {
    pub(crate) allocated: Tally,
    pub(crate) freed: Tally,
}

impl Counter {
    #[inline]
    pub(crate) fn close(&self) {
        self.allocated.close();
        self.freed.close();
    }
}

const UNTAGGED: i32 = -1;

/// What decides a bin's limit.
pub(crate) struct Sizing {
    /// Zero while the bin is not in use. It is atomic only so that statistics may read it.
    pub(crate) limit: AtomicU16,
    /// How many blocks have overflowed since the bin last ran dry.
    pub(crate) spilled: Cell<u16>,
    pub(crate) ran_dry: Cell<bool>,
    pub(crate) overflowed: Cell<bool>,
}

/// While a gate is open, every block in the bins bears the table's tag. So a counted allocation
/// writes no tag, and a free that finds the same tag is counted here.
///
/// All zeros is a table that is closed, empty and full, and that the fast paths never write to.
#[repr(C, align(64))]
pub(crate) struct Table {
    pub(crate) counter: Counter,
    /// A copy of the byte, or [`UNTAGGED`] while frees need read none.
    free_gate: AtomicI32,
    pub(crate) tag: u16,
    /// The byte that shows a block to be of that tag.
    pub(crate) byte: u8,
    /// Another thread has taken the blocks, and the bins' room is stale.
    pub(crate) is_reclaimed: AtomicBool,
    pub(crate) heap: Option<NonNull<ThreadHeap>>,
    next: AtomicPtr<Table>,
    /// The last stands for blocks of no class, and is always full.
    bins: [Bin; CLASSES + 1],
    sizing: [Sizing; CLASSES],
}

impl Table {
    /// A table that counts nothing has its tallies count blocks, for the ticks.
    ///
    /// # Safety
    ///
    /// `table` is all zeros, and nobody else knows of it.
    pub(crate) unsafe fn init(mut table: NonNull<Self>, heap: NonNull<ThreadHeap>, tag: u16) {
        // SAFETY: passed on to the caller.
        let table = unsafe { table.as_mut() };
        (table.heap, table.tag) = (Some(heap), tag);
        table.byte = tags::expected_byte(tag);
        table.free_gate = AtomicI32::new(table.byte.into());
        for (index, bin) in table.bins.iter_mut().enumerate() {
            let class = Class::from_index(index).unwrap_or(Class::LARGEST);
            bin.tag_shift = class.tag_shift();
            bin.step = if tag == 0 { Step::of(1) } else { class.step() };
        }
    }

    #[inline(always)]
    pub(crate) fn bin(&self, class: Class) -> &Bin {
        // SAFETY: a class's code is a code.
        unsafe { self.bin_by_code(class.code().into()) }
    }

    /// # Safety
    ///
    /// `code` is that of a class, or [`Class::NO_CODE`].
    #[inline(always)]
    unsafe fn bin_by_code(&self, code: usize) -> &Bin {
        let offset = code * (size_of::<Bin>() / Class::CODE_STEP);
        // SAFETY: codes count the bins in steps.
        unsafe { &*self.bins.as_ptr().byte_add(offset) }
    }

    pub(crate) fn sizing(&self, class: Class) -> &Sizing {
        &self.sizing[class.index()]
    }

    #[inline]
    pub(crate) fn limit(&self, class: Class) -> usize {
        self.sizing(class).limit.load(Relaxed).into()
    }

    /// The fast path of allocation. Only the table's thread calls it.
    #[inline(always)]
    pub(crate) fn pop(&self, class: Class) -> Option<NonNull<u8>> {
        let bin = self.bin(class);
        let first = bin.first()?;
        let admitted = self.counter.allocated.announce(bin.step)?;
        // SAFETY: a thread that reclaims the bins first closes the gate, and waits for this count.
        let block = unsafe { bin.remove(first) };
        admitted.count();
        Some(block)
    }

    /// The fast path of freeing. With the gates closed it does not read through `block`.
    ///
    /// # Safety
    ///
    /// `block` is of `class`, and the caller gives it up on success.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, class: Class, block: NonNull<u8>) -> bool {
        let bin = self.bin(class);
        // SAFETY: passed on to the caller.
        unsafe { self.push_to(bin, class.tag_shift(), block) }
    }

    #[inline(always)]
    unsafe fn push_to(&self, bin: &Bin, tag_shift: u8, block: NonNull<u8>) -> bool {
        let gate = self.free_gate.load(Relaxed);
        // SAFETY: passed on to the caller. The tally opens only once tags are enabled, and only a
        // block's owner writes its tag.
        unsafe {
            if gate < 0 {
                return bin.push(block);
            }
            let Some(admitted) = self.counter.freed.admit(bin.step) else {
                return false;
            };
            if *tags::in_band(block, tag_shift).as_ptr() != gate as u8 || !bin.push(block) {
                return false;
            }
            admitted.count();
            true
        }
    }

    /// [`Self::push`], for a block at this place in a listed segment, whose slice has this code.
    #[inline(always)]
    pub(crate) unsafe fn push_found(&self, code: usize, block: NonNull<u8>, _at: Place) -> bool {
        // SAFETY: passed on to the caller. The instructions are those of `push_to`, step by step,
        // but that they count before they link, and put the room back once it has wrapped.
        unsafe {
            asm_or!(
                {
                    let bin = self.bin_by_code(code);
                    self.push_to(bin, bin.tag_shift, block)
                },
                {
                    use std::mem::offset_of;
                    const BINS: usize = offset_of!(Table, bins);
                    const FREED: usize = offset_of!(Table, counter.freed);

                    std::arch::asm!(
                        "mov r9d, dword ptr [{table} + {gate_at}]",
                        "test r9d, r9d",
                        "jns 2f",
                        "sub word ptr [{table} + 8 * {code} + {room}], 1",
                        "jae {has_room}",
                        "3:",
                        "mov word ptr [{table} + 8 * {code} + {room}], 0",
                        "jmp {fails}",
                        "2:",
                        "mov r10d, dword ptr [{table} + 8 * {code} + {step}]",
                        "add r10, qword ptr [{table} + {packed}]",
                        "cmp r10, qword ptr [{table} + {limit}]",
                        "jns {fails}",
                        "lea r11, [{block} + 2 * {segment} - 1]",
                        "sub r11, {last}",
                        "movzx ecx, byte ptr [{table} + 8 * {code} + {shift}]",
                        "shr r11, cl",
                        "cmp r9b, byte ptr [{last} + r11 - {segment} + 1]",
                        "jne {fails}",
                        "sub word ptr [{table} + 8 * {code} + {room}], 1",
                        "jb 3b",
                        "mov qword ptr [{table} + {packed}], r10",
                        table = in(reg) self,
                        code = in(reg) code,
                        block = in(reg) block.as_ptr(),
                        last = in(reg) _at.last,
                        out("r9") _,
                        out("r10") _,
                        out("r11") _,
                        out("rcx") _,
                        gate_at = const offset_of!(Table, free_gate),
                        packed = const FREED + offset_of!(Tally, packed),
                        limit = const FREED + offset_of!(Tally, limit),
                        step = const BINS + offset_of!(Bin, step),
                        room = const BINS + offset_of!(Bin, room),
                        shift = const BINS + offset_of!(Bin, tag_shift),
                        segment = const super::segment::SEGMENT,
                        has_room = label {},
                        fails = label { return false },
                        options(nostack),
                    );
                    self.bin_by_code(code).link(block);
                    true
                }
            )
        }
    }

    #[inline(always)]
    pub(crate) fn is_untagged(&self) -> bool {
        self.free_gate.load(Relaxed) == UNTAGGED
    }

    pub(crate) fn open_untagged(&self) {
        self.free_gate.store(UNTAGGED, Relaxed);
    }

    /// Any thread may close the gates. Only the table's thread opens them.
    #[inline]
    pub(crate) fn close(&self) {
        self.free_gate.store(self.byte.into(), Relaxed);
        self.counter.close();
    }

    /// Lists another of the same thread's tables after this one.
    pub(crate) fn link(&self, other: &'static Self) {
        other.next.store(self.next.load(Relaxed), Relaxed);
        (self.next).store(std::ptr::from_ref(other).cast_mut(), Release);
    }

    /// This table and those that are listed after it.
    pub(crate) fn and_later(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: tables live for good.
        std::iter::successors(Some(self), |table| unsafe {
            table.next.load(Acquire).as_ref()
        })
    }

    /// Any thread may ask this. It is exact while the table's thread is not in a slow path.
    pub(crate) fn cached_bytes(&self) -> usize {
        let blocks = |class| self.limit(class).saturating_sub(self.bin(class).room());
        match self.is_reclaimed.load(Relaxed) {
            true => 0,
            false => Class::all().map(|class| blocks(class) * class.size()).sum(),
        }
    }
}
