//! Puts what the checks find into words.

use std::ptr::NonNull;

use super::block::{Damage, Guarded};
use crate::fault::{self, Fault, FaultKind};
use crate::record;
use crate::stack::{self, Stack};
use crate::thread::{INSIDE, Thread};
use larder_sys::callback::contain;
use larder_sys::keeping_errno;
use larder_unwind as unwind;

/// When a write came to light, which is later than it was made.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Release,
    Eviction,
    Check,
    Exit,
}

#[derive(Clone, Copy)]
pub(crate) enum Misuse {
    FreedAgain(Guarded),
    /// An address in or just beside a block was freed.
    Interior(NonNull<u8>, Guarded),
    /// An address in the heap's memory, but in no guarded block, was freed.
    NoBlock(NonNull<u8>),
    Foreign(NonNull<u8>),
    Written(Guarded, Damage, Occasion),
    WrongSize(Guarded, usize),
}

/// A report is made this many more calls down than a block is recorded.
const REPORTING_FRAMES: usize = if cfg!(debug_assertions) { 16 } else { 5 };

#[inline(always)]
fn current_stack() -> Stack {
    let mut addresses = vec![unwind::Address::default(); stack::depth(true) + REPORTING_FRAMES];
    let len = unwind::capture(&mut addresses).len;
    addresses.truncate(len);
    Stack { addresses }
}

impl Misuse {
    /// The caller holds none of the tracker's locks, unless it is inside the tracker. Nothing is
    /// reported from there, so that a fault handler is never called by its own frees.
    #[cold]
    #[inline(never)]
    pub(crate) fn report(self, thread: Thread) {
        if !thread.has(INSIDE) {
            keeping_errno(|| thread.inside(|| contain(|| fault::raise(&self.describe()))));
        }
    }

    fn describe(self) -> Fault {
        let (kind, address, block) = match self {
            Self::FreedAgain(block) => (FaultKind::DoubleFree, block.start, Some(block)),
            Self::Interior(address, block) => (FaultKind::ForeignFree, address, Some(block)),
            Self::NoBlock(address) | Self::Foreign(address) => {
                (FaultKind::ForeignFree, address, None)
            }
            Self::WrongSize(block, _) => (FaultKind::WrongSize, block.start, Some(block)),
            Self::Written(block, damage, _) => (damage.kind, block.start, Some(block)),
        };
        Fault {
            kind,
            address: address.addr().get(),
            size: block.map(|block| block.size),
            stack: current_stack(),
            allocated_at: (block.and_then(|block| block.allocated_at)).map(record::sites::stack),
            freed_at: (block.and_then(|block| block.freed_at)).map(record::free_stack),
            detail: self.detail(),
        }
    }

    fn detail(self) -> Option<String> {
        Some(match self {
            Self::FreedAgain(_) => return None,
            Self::Interior(address, block) => {
                let offset = address.addr().get().wrapping_sub(block.start.addr().get()) as isize;
                format!(
                    "the address is at offset {offset} of the block at {:p}, not at its start",
                    block.start
                )
            }
            Self::NoBlock(_) => "the address is in Larder's heap, but no block starts there".into(),
            Self::Foreign(_) => "the address is not from Larder's heap, which is the usual sign \
                                 of a module built without Larder's operators new and delete"
                .into(),
            Self::WrongSize(_, size) => format!(
                "it was freed as {size} bytes, which is the usual sign of a delete through a base \
                 with no virtual destructor"
            ),
            Self::Written(_, Damage { first, last, .. }, occasion) => {
                let bytes = match first == last {
                    true => format!("the byte at offset {first} was"),
                    false => format!("bytes from offset {first} to {last} were"),
                };
                let when = match occasion {
                    Occasion::Release => "when the block was freed or resized",
                    Occasion::Eviction => "when the block left the quarantine",
                    Occasion::Check => "by a check of the heap",
                    Occasion::Exit => "at exit",
                };
                format!("{bytes} written, as was found {when}")
            }
        })
    }
}
