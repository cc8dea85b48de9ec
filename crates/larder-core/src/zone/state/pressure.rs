//! Whether a zone is thrashing, and what capacity would have avoided that.

/// A block counts as thrashed if it is reloaded within this many frames of its last use.
const WINDOW: usize = 16;
/// Thrashing begins when this many frames of the window have such reloads,
const BAD_FRAMES: usize = 3;
/// and they add up to the capacity over this. It ends below a quarter of that.
const BAD_SHARE: usize = 32;

#[derive(Default)]
pub(in crate::zone) struct Pressure {
    /// For each frame of the window, from the current one back: the time at which it began,
    began: [u64; WINDOW],
    /// the bytes of the purged blocks that were last used in it,
    purged: [usize; WINDOW],
    /// and the bytes that were thrashed.
    thrashed: [usize; WINDOW],
    pub(in crate::zone) is_thrashing: bool,
    pub(in crate::zone) enough: usize,
}

impl Pressure {
    /// How many frames ago a time was, if that is within the window.
    fn age(&self, time: u64) -> Option<usize> {
        self.began.iter().position(|&began| began <= time)
    }

    pub(super) fn add_purged(&mut self, used_at: u64, size: usize) {
        if let Some(age) = self.age(used_at) {
            self.purged[age] = self.purged[age].wrapping_add(size);
        }
    }

    pub(super) fn remove_purged(&mut self, used_at: u64, size: usize) {
        if let Some(age) = self.age(used_at) {
            self.purged[age] = self.purged[age].wrapping_sub(size);
        }
    }

    /// The block would have stayed if it had fitted beside the `held` bytes, along with the other
    /// purged blocks that have been used as lately.
    pub(super) fn note_reload(&mut self, used_at: u64, size: usize, held: usize) {
        if let Some(age) = self.age(used_at) {
            self.thrashed[0] = self.thrashed[0].saturating_add(size);
            let purged = self.purged[..=age].iter().copied();
            let needed = purged.fold(held, usize::saturating_add);
            // Some room is always lost between blocks.
            self.note_need(needed.saturating_add(needed / 16));
        }
    }

    pub(super) fn note_need(&mut self, bytes: usize) {
        self.enough = self.enough.max(bytes);
    }

    /// Judges the window that has ended, and says whether the verdict has changed.
    pub(super) fn begin_frame(&mut self, time: u64, capacity: usize) -> bool {
        let bytes = self.thrashed.into_iter().fold(0, usize::saturating_add);
        let frames = self.thrashed.iter().filter(|&&bytes| bytes > 0).count();
        let changes = if self.is_thrashing {
            bytes <= capacity / BAD_SHARE / 4
        } else {
            frames >= BAD_FRAMES && bytes > capacity / BAD_SHARE
        };
        self.is_thrashing ^= changes;
        // The bytes in use may fit and still be purged, if they are at a low level or in the way.
        if self.is_thrashing && self.enough <= capacity {
            self.note_need(capacity.saturating_add(bytes));
        }
        self.began.rotate_right(1);
        self.purged.rotate_right(1);
        self.thrashed.rotate_right(1);
        (self.began[0], self.purged[0], self.thrashed[0]) = (time, 0, 0);
        changes
    }
}
