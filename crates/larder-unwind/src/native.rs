//! Stacks where the system does the walk.

use std::ops::Range;

use larder_sys::walk;

use super::registry::{self, Identity};
use super::{Address, Captured};
use crate::MAX_FRAMES;

pub const TABLE_BYTES: usize = registry::BYTES;

/// A report of misuse asks for a few more frames than a site can have.
const MOST_FRAMES: usize = MAX_FRAMES + 16;

/// A module in memory. Its file's addresses count from the start.
struct Loaded {
    addresses: Range<usize>,
    /// Its place in the registry, if there was room.
    index: Option<usize>,
}

impl Loaded {
    fn new(image: walk::LoadedImage) -> Self {
        let identity = Identity {
            build_id: image.build_id,
            name: image.name,
            build_id_offset: 0,
        };
        Self {
            addresses: image.addresses,
            index: registry::index_of(&identity, image.path),
        }
    }
}

/// The system can only walk from where it is called, so this holds the whole walk.
pub struct Start {
    addresses: [usize; MOST_FRAMES],
    len: usize,
}

impl Start {
    #[inline(always)]
    pub fn with<R>(depth: usize, work: impl FnOnce(&Self) -> R) -> R {
        let mut start = Self {
            addresses: [0; MOST_FRAMES],
            len: 0,
        };
        start.len = walk::return_addresses(&mut start.addresses[..depth.min(MOST_FRAMES)]);
        work(&start)
    }

    pub fn key(&self) -> u64 {
        0
    }
}

/// None is ever made: the walk has been paid for by the time that one could save it.
#[derive(Clone, Copy, Default)]
pub struct Footprint(());

impl Footprint {
    pub fn matches(&self, _start: &Start) -> bool {
        false
    }
}

#[inline(always)]
pub fn capture(out: &mut [Address]) -> Captured {
    let len = Start::with(out.len(), |start| capture_from(start, out).0);
    Captured {
        len,
        broken: len == 0,
    }
}

pub fn capture_from(start: &Start, out: &mut [Address]) -> (usize, Option<Footprint>) {
    let mut module: Option<Loaded> = None;
    for (slot, &pc) in out.iter_mut().zip(&start.addresses[..start.len]) {
        // The call is before the return address, which may lie past the end of the module.
        let call = pc.wrapping_sub(1);
        // SAFETY: the module has a frame on this thread's stack, and so stays loaded.
        let find = || unsafe { walk::with_image_at(call, Loaded::new) };
        module = (module.filter(|it| it.addresses.contains(&call))).or_else(find);
        *slot = match &module {
            Some(Loaded {
                addresses,
                index: index @ Some(_),
            }) => Address::new(*index, (pc - addresses.start) as u64),
            _ => Address::new(None, pc as u64),
        };
    }
    (start.len.min(out.len()), None)
}

/// # Safety
///
/// A module that holds the byte before `pc` stays loaded meanwhile.
pub unsafe fn locate(pc: usize) -> Address {
    let (addresses, mut found) = ([pc; MOST_FRAMES], [Address::default()]);
    capture_from(&Start { addresses, len: 1 }, &mut found);
    found[0]
}

pub fn before_fork() {}

pub fn after_fork() {}

pub fn after_fork_in_child() {}

pub fn leads_to_threads_start(_: [usize; 3], _: impl FnMut(usize) -> Option<usize>) -> bool {
    false
}

pub fn find_paths() {}

pub fn is_in_loader() -> bool {
    false
}
