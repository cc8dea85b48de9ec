//! Charges frame memory to the scopes that allocate it, at no cost to the arenas' fast paths.
//!
//! A thread that uses a frame arena asks to hear when its category changes, and then closes the fast
//! path. So its next allocation comes to [`Meter::follow_scope`], which notes how far the arena has got.

use larder_abi::{guest, tracker};
use larder_core::checker::IgnoreRaces;

use super::{Category, Charge};

/// The entry for a category in a sorted list. `None` means that there was no memory for it.
fn entry<T>(
    list: &mut Vec<(Category, T)>,
    category: Category,
    new: impl FnOnce() -> T,
) -> Option<&mut T> {
    let place = list.binary_search_by_key(&category, |it| it.0);
    if let Err(place) = place {
        // A frame within its reserve makes no call to the program's heap.
        if list.len() == list.capacity() {
            tracker().inside(|| list.try_reserve(1)).ok()?;
        }
        // ThreadSanitizer sees the move, but not how the list or its memory passed between threads.
        let _unseen = IgnoreRaces::new();
        list.insert(place, (category, new()));
    }
    Some(&mut list[place.unwrap_or_else(|place| place)].1)
}

/// Its moves are hidden as those of [`entry`] are.
fn retain<T>(list: &mut Vec<T>, is_kept: impl FnMut(&T) -> bool) {
    let _unseen = IgnoreRaces::new();
    list.retain(is_kept);
}

/// How much of one thread's arena each category has taken in this frame. Not public interface.
#[derive(Default)]
pub struct Meter {
    /// It has taken all that the arena has handed out past `used`.
    category: Option<Category>,
    used: u64,
    /// An entry stays while its category is in use, since making one moves those after it.
    shares: Vec<(Category, u64)>,
}

impl Meter {
    /// The thread is about to allocate from an arena that has handed out this much. Says whether
    /// tracking is on.
    pub fn follow_scope(&mut self, used: impl FnOnce() -> u64) -> bool {
        let number = guest::watch_scope();
        let category = number.map(Category::at).filter(|&it| it != Category::NONE);
        if category != self.category {
            self.settle(used());
            self.category = category;
        }
        number.is_some()
    }

    fn settle(&mut self, used: u64) {
        let taken = used.saturating_sub(self.used);
        let category = self.category.filter(|_| taken > 0);
        if let Some(share) = category.and_then(|it| entry(&mut self.shares, it, || 0)) {
            *share += taken;
        }
        self.used = self.used.max(used);
    }

    /// Hands over what has been taken so far.
    pub fn report(&mut self, used: u64, charges: &mut FrameCharges) {
        self.settle(used);
        retain(&mut self.shares, |it| it.1 > 0);
        for (category, share) in &mut self.shares {
            let backing = (!charges.is_outside_heap).then(crate::backing::category);
            let bytes = std::mem::take(share);
            let new = || (Charge::new(*category, backing), 0);
            if let Some((_, in_frame)) = entry(&mut charges.list, *category, new) {
                *in_frame += bytes;
            }
        }
    }

    /// The same, before the arena is reset.
    pub fn end_frame(&mut self, used: u64, charges: &mut FrameCharges) {
        self.report(used, charges);
        (self.category, self.used) = (None, 0);
    }
}

/// What a set of arenas has charged for its last frame, and has heard of this one. Not public interface.
pub struct FrameCharges {
    list: Vec<(Category, (Charge, u64))>,
    is_outside_heap: bool,
    is_first_frame: bool,
}

impl FrameCharges {
    /// For arenas whose memory is the heap's, under `Arenas`, unless it `is_outside_heap`.
    pub const fn new(is_outside_heap: bool) -> Self {
        Self {
            list: Vec::new(),
            is_outside_heap,
            is_first_frame: true,
        }
    }

    /// Until a frame has ended there is no last one to show, so this one shows as far as it has got.
    pub fn show_first_frame(&mut self, meter: &mut Meter, used: u64) {
        if self.is_first_frame {
            meter.report(used, self);
            (self.list.iter_mut()).for_each(|(_, (charge, in_frame))| charge.set(*in_frame));
        }
    }

    /// Charges what the meters have reported, in place of the last frame's bytes.
    pub fn end_frame(&mut self) {
        self.is_first_frame = false;
        // Falls come first, or a parent's peak would hold parts of two frames.
        for (_, (charge, in_frame)) in &mut self.list {
            charge.set(charge.bytes().min(*in_frame));
        }
        for (_, (charge, in_frame)) in &mut self.list {
            charge.set(std::mem::take(in_frame));
        }
        retain(&mut self.list, |(_, (charge, _))| charge.bytes() > 0);
    }
}
