//! The walk up a stack, on systems with ELF and `.eh_frame`.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "x86", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod arch;
mod cache;
mod footprint;
mod fork;
mod image;
mod loader;
mod modules;
mod other_thread;
mod row;
mod rule;
mod stack;
#[cfg(test)]
mod tests;

use larder_sys::callback::contain;
use larder_sys::spare_stack;

use super::{Address, Captured};
use cache::Entry;
use image::Image;
use rule::{Kind, Rule};
use stack::Cursor;

pub use footprint::{Footprint, Start, capture_from};
pub use fork::{after_fork, after_fork_in_child, before_fork, is_in_loader};
pub use modules::{find_paths, locate};
pub use other_thread::leads_to_threads_start;

pub const TABLE_BYTES: usize = cache::BYTES + super::registry::BYTES;

/// Spreads a number's bits upwards.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
pub fn capture(out: &mut [Address]) -> Captured {
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { arch::walk_from_caller(out.as_mut_ptr(), out.len()) }
}

/// # Safety
///
/// `out` and `capacity` make a mutable slice, and the rest are the caller's registers.
unsafe extern "C" fn walk(
    out: *mut Address,
    capacity: usize,
    pc: usize,
    sp: usize,
    fp: usize,
) -> Captured {
    // SAFETY: passed on to the caller.
    let out = unsafe { std::slice::from_raw_parts_mut(out, capacity) };
    // SAFETY: `sp` is this thread's stack pointer.
    walk_on(unsafe { Cursor::new(pc, sp, fp) }, out)
}

fn walk_on(mut cursor: Cursor, out: &mut [Address]) -> Captured {
    let capacity = out.len();
    let mut confirmed = Confirmed::default();
    let mut index = 0;
    loop {
        index += walk_familiar(&mut cursor, &mut out[index..], confirmed.latest());
        let Some(slot) = out.get_mut(index) else {
            return Captured {
                len: capacity,
                broken: false,
            };
        };
        let entry = look_up(cursor.pc(), &mut confirmed);
        *slot = entry.address;
        if !cursor.step(entry.rule) {
            // A return address of zero is how hand-made stacks mark their end.
            let (len, complete) = match cursor.pc() {
                0 => (index, true),
                _ => (index + 1, entry.rule.kind == Kind::Outermost),
            };
            let broken = !complete && len < capacity;
            return Captured { len, broken };
        }
        index += 1;
    }
}

/// Walks while frames are ordinary and cached, and returns how many it wrote. It calls nothing, so
/// that its state stays in registers.
#[inline(never)]
fn walk_familiar(cursor: &mut Cursor, out: &mut [Address], confirmed: u64) -> usize {
    let mut here = *cursor;
    let mut len = 0;
    while len < out.len()
        && let Some(entry) = cache::first_choice(here.pc())
        && (!entry.unloadable || Confirmed::placement(here.pc(), entry.address) == confirmed)
        && here.familiar_step(entry.rule)
    {
        out[len] = entry.address;
        len += 1;
    }
    *cursor = here;
    len
}

/// The libraries that this walk has found still in place. One with a frame on this thread's stack
/// stays, so each is checked once.
#[derive(Default)]
struct Confirmed {
    placements: [u64; 4],
    count: usize,
}

impl Confirmed {
    /// The same for all addresses of one module at one load address, and never zero.
    fn placement(pc: usize, address: Address) -> u64 {
        address.bits().wrapping_sub(pc as u64)
    }

    fn latest(&self) -> u64 {
        self.placements[0]
    }

    fn holds(&mut self, pc: usize, address: Address) -> bool {
        let placement = Self::placement(pc, address);
        if let Some(index) = self.placements.iter().position(|&p| p == placement) {
            self.placements.swap(0, index);
            return true;
        }
        if !modules::is_still_at(pc, address) {
            return false;
        }
        self.count += 1;
        self.placements[self.count % self.placements.len()] = self.placements[0];
        self.placements[0] = placement;
        true
    }
}

#[inline(always)]
fn look_up(pc: usize, confirmed: &mut Confirmed) -> Entry {
    match cache::first_choice(pc).or_else(|| cache::second_choice(pc)) {
        Some(entry) if !entry.unloadable || confirmed.holds(pc, entry.address) => entry,
        _ => read_entry(pc),
    }
}

#[inline(never)]
fn read_entry(pc: usize) -> Entry {
    // The call is before the return address, which may lie past the end of the function.
    let call = pc.wrapping_sub(1);
    let Some(image) = loader::image_at(call) else {
        return Entry {
            address: Address::new(None, pc as u64),
            rule: Rule::UNKNOWN,
            unloadable: true,
        };
    };
    // Parsing unwind data takes 3 KiB of stack.
    spare_stack::on_small(|| parse_entry(pc, call, &image))
}

fn parse_entry(pc: usize, call: usize, image: &Image) -> Entry {
    let module = modules::index_of(image);
    let entry = Entry {
        address: match module {
            Some(_) => Address::new(module, pc.wrapping_sub(image.bias()) as u64),
            None => Address::new(None, pc as u64),
        },
        // The parser checks its arithmetic in a debug build, and so may panic at nonsense.
        rule: (contain(|| Rule::at(call, image)).flatten()).unwrap_or(Rule::UNKNOWN),
        unloadable: !loader::is_permanent(image),
    };
    // Only a build ID tells a library from its successor at the same address.
    if !entry.unloadable || (module.is_some() && !image.build_id().is_empty()) {
        cache::insert(pc, entry);
    }
    entry
}
