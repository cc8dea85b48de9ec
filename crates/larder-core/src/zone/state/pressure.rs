//! Whether a zone is thrashing, and what capacity would have avoided that.

/// A block counts as thrashed if it is reloaded within this many frames of its last use.
const WINDOW: usize = 16;
/// Thrashing begins when this many frames of the window have such reloads,
const BAD_FRAMES: usize = 3;
/// and they add up to the capacity over this. It ends below a quarter of that.
const BAD_SHARE: usize = 32;

#[derive(Default)]
pub(in crate::zone) struct Pressure {
    /// By frame, the bytes of the blocks that were last used in it, purged or not. Permanent blocks
    /// are left out. One more entry takes the counts for all earlier frames, and means nothing.
    last_used: [usize; WINDOW + 1],
    /// By frame, the bytes that were thrashed.
    thrashed: [usize; WINDOW],
    pub(in crate::zone) is_thrashing: bool,
    pub(in crate::zone) enough: usize,
}

impl Pressure {
    #[inline(always)]
    fn entry(&mut self, frame: u32, age: u32) -> &mut usize {
        let index = frame.wrapping_sub(age) as usize % WINDOW;
        &mut self.last_used[core::hint::select_unpredictable(age < WINDOW as u32, index, WINDOW)]
    }

    /// Counts a block that was last used `age` frames before `frame`.
    #[inline(always)]
    pub(super) fn add(&mut self, frame: u32, age: u32, size: usize) {
        let entry = self.entry(frame, age);
        *entry = entry.wrapping_add(size);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, frame: u32, age: u32, size: usize) {
        let entry = self.entry(frame, age);
        *entry = entry.wrapping_sub(size);
    }

    /// The block would have stayed if all that has been used since had fitted beside it.
    pub(super) fn note_reload(&mut self, frame: u32, age: u32, size: usize, permanent: usize) {
        if age < WINDOW as u32 {
            let thrashed = &mut self.thrashed[frame as usize % WINDOW];
            *thrashed = thrashed.saturating_add(size);
            let since = (0..=age).map(|age| *self.entry(frame, age));
            let needed = since.fold(permanent, usize::saturating_add);
            // Some room is always lost between blocks.
            self.note_need(needed.saturating_add(needed / 16));
        }
    }

    pub(super) fn note_need(&mut self, bytes: usize) {
        self.enough = self.enough.max(bytes);
    }

    /// Judges the window that has ended, and says whether the verdict has changed.
    pub(super) fn begin_frame(&mut self, frame: u32, capacity: usize) -> bool {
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
        self.thrashed[frame as usize % WINDOW] = 0;
        self.last_used[frame as usize % WINDOW] = 0;
        changes
    }
}
