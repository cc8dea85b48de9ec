//! Which present calls end a frame, where a program has several windows or a driver presents again.
//!
//! One window is the *leader*, and each of its presents ends a frame. Another takes over when it
//! has presented often enough without it, and the frames that were missed meanwhile are made up.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};

/// The interface that a present call belongs to. Each may be built on those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Layer {
    Vulkan,
    Gl,
    Sdl,
}

#[derive(Clone, Copy)]
pub struct Present {
    pub layer: Layer,
    /// The handle of a window, renderer, surface or swapchain.
    pub window: usize,
    pub thread: usize,
}

#[derive(Clone, Copy)]
struct Follower {
    latest: Present,
    /// Its presents since the leader's last.
    presents: u32,
    /// Whether the leader has presented since this first did.
    is_alongside: bool,
}

struct Windows {
    leader: Option<Present>,
    followers: [Option<Follower>; 32],
    /// Whose place a new follower takes when all are in use.
    next: usize,
}

static WINDOWS: Mutex<Windows> = Mutex::new(Windows {
    leader: None,
    followers: [None; 32],
    next: 0,
});

impl Present {
    /// Two interfaces may give out the same number, but then hardly for one thread's use.
    fn is_of(&self, other: &Self) -> bool {
        self.window == other.window && (self.layer == other.layer || self.thread == other.thread)
    }
}

impl Follower {
    /// How many presents in a row show that the leader has stopped, or is the slower window.
    fn takes_over_at(&self, leader: &Present) -> u32 {
        if self.latest.thread == leader.thread {
            2
        } else if self.is_alongside && self.latest.layer < leader.layer {
            // A driver's thread, which may be working off a queue of the leader's frames.
            64
        } else {
            6
        }
    }
}

impl Windows {
    fn frames_ended_by(&mut self, present: Present) -> u32 {
        let Some(leader) = self.leader.filter(|leader| !leader.is_of(&present)) else {
            self.lead(present);
            return 1;
        };
        let follower = self.follower(present);
        (follower.latest, follower.presents) = (present, follower.presents + 1);
        if follower.presents < follower.takes_over_at(&leader) {
            return 0;
        }
        // Alongside the leader, its first present was part of the leader's last frame.
        let frames = follower.presents - u32::from(follower.is_alongside);
        self.lead(present);
        frames
    }

    fn lead(&mut self, present: Present) {
        self.leader = Some(present);
        for place in &mut self.followers {
            place.take_if(|follower| follower.latest.is_of(&present));
            if let Some(follower) = place {
                (follower.presents, follower.is_alongside) = (0, true);
            }
        }
    }

    fn follower(&mut self, present: Present) -> &mut Follower {
        let is_known = |it: &Option<Follower>| it.is_some_and(|it| it.latest.is_of(&present));
        let index = self.followers.iter().position(is_known).unwrap_or_else(|| {
            self.next = (self.next + 1) % self.followers.len();
            self.followers[self.next] = None;
            self.next
        });
        self.followers[index].get_or_insert(Follower {
            latest: present,
            presents: 0,
            is_alongside: false,
        })
    }
}

/// Gives up in the end, since a fork may have left the lock held.
fn lock() -> Option<MutexGuard<'static, Windows>> {
    (0..1000).find_map(|_| {
        WINDOWS
            .try_lock()
            .inspect_err(|_| larder_sys::thread::nap())
            .ok()
    })
}

/// Notes a present that is about to be made, and says how many frames it ends.
pub fn frames_ended_by(present: Present) -> u32 {
    lock().map_or(1, |mut windows| windows.frames_ended_by(present))
}

/// A resized window gets a new swapchain, which must not have to wait for the old one.
pub fn forget_swapchain(swapchain: usize) {
    let is_it = |it: &Present| it.layer == Layer::Vulkan && it.window == swapchain;
    if let Some(mut windows) = lock() {
        windows.leader.take_if(|leader| is_it(leader));
        for place in &mut windows.followers {
            place.take_if(|follower| is_it(&follower.latest));
        }
    }
}

/// The first swapchain of a `VkPresentInfoKHR`. A bad pointer is left for the driver to report.
///
/// # Safety
/// What it points to does not change meanwhile.
pub unsafe fn swapchain_of(info: *const c_void) -> Option<usize> {
    const SWAPCHAINS_AT: usize = 5;
    let read = |word: *const *const c_void| {
        let is_valid = !word.is_null() && word.is_aligned() && larder_sys::is_readable(word.addr());
        // SAFETY: the word is aligned and readable, and the caller's promise.
        is_valid.then(|| unsafe { word.read() })
    };
    let swapchains = read(info.cast::<*const c_void>().wrapping_add(SWAPCHAINS_AT))?;
    Some(read(swapchains.cast())?.addr())
}
