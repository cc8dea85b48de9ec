//! Finds the game among the processes of a run, where a launcher has started it.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use super::follower::{Follower, Naming};
use crate::child_captures;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A run may have thousands of processes, so looking takes at most this fraction of the time.
const LOOKING_SHARE: u32 = 20;

pub(super) struct Family {
    parent: Follower,
    /// The one with the largest capture, and the parent's run that it belongs to.
    child: Option<(Follower, u64)>,
    next_look: Instant,
}

impl Family {
    pub(super) fn new(path: &Path, naming: Naming) -> Self {
        Self {
            parent: Follower::new(path, naming),
            child: None,
            next_look: Instant::now(),
        }
    }

    /// Reads on, and gives the parent, unless it marks no frames and a child does.
    pub(super) fn poll(&mut self, holds: &[Range<u64>], has_ended: bool) -> &Follower {
        self.parent.poll(holds, has_ended);
        self.child.take_if(|(_, run)| *run != self.parent.run);
        if self.parent.has_marked_frames() {
            return &self.parent;
        }
        let is_found = (self.child.as_ref()).is_some_and(|(it, _)| it.has_marked_frames());
        if !is_found && Instant::now() >= self.next_look {
            self.look_for_child();
        }
        if let Some((child, _)) = &mut self.child {
            // The launcher's end says nothing of the game's.
            child.poll(holds, false);
            if child.has_marked_frames() {
                return child;
            }
        }
        &self.parent
    }

    fn look_for_child(&mut self) {
        let Some(capture) = self.parent.capture() else {
            return;
        };
        let start = Instant::now();
        let files = child_captures(&self.parent.path, capture).into_iter();
        let largest = files.max_by_key(|file| file.metadata().map_or(0, |it| it.len()));
        if largest.as_ref() != self.child.as_ref().map(|(it, _)| &it.path) {
            let follow = |file| Follower::new(file, self.parent.naming.clone());
            self.child = (largest.as_deref()).map(|file| (follow(file), self.parent.run));
        }
        self.next_look = Instant::now() + LOOK_EVERY.max(start.elapsed() * LOOKING_SHARE);
    }
}
