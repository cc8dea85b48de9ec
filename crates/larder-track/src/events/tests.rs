//! The order of events, as a recording viewer sees it.

use std::alloc::Layout;
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use larder_testkit::{Rng, isolated};

use super::ANNOUNCED;
use crate::{self as track, Category, Level, hooks, scope};
use Event::{Allocated, Frame, Freed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    Allocated(usize, usize, Category),
    Freed(usize, Category),
    Frame,
}

/// What the connected viewer has received, if there is one.
static VIEWER: Mutex<Option<Vec<Event>>> = Mutex::new(None);
/// Spares other tests the lock, which their forked children could inherit.
static EVER_CONNECTED: AtomicBool = AtomicBool::new(false);

pub(super) mod sink {
    use super::*;

    pub(crate) fn is_connected() -> bool {
        EVER_CONNECTED.load(Relaxed) && VIEWER.lock().unwrap().is_some()
    }

    fn send(event: Event) {
        if is_connected()
            && let Some(events) = &mut *VIEWER.lock().unwrap()
        {
            events.push(event);
        }
    }

    pub(crate) fn allocated(address: usize, size: usize, category: Category) {
        send(Allocated(address, size, category));
    }

    pub(crate) fn freed(address: usize, category: Category) {
        send(Freed(address, category));
    }

    pub(crate) fn frame() {
        send(Frame);
    }
}

fn connect() {
    EVER_CONNECTED.store(true, Relaxed);
    *VIEWER.lock().unwrap() = Some(Vec::new());
}

fn disconnect() -> Vec<Event> {
    VIEWER.lock().unwrap().take().unwrap()
}

fn set_level(level: Level) {
    track::set_level(level).unwrap();
}

fn under<R>(category: Category, work: impl FnOnce() -> R) -> R {
    let outer = scope::swap_category(category, || ());
    let result = work();
    scope::swap_category(outer, || ());
    result
}

struct Block(NonNull<u8>, Layout);

// SAFETY: any thread may resize or free a block.
unsafe impl Send for Block {}

impl Block {
    fn new(size: usize) -> Self {
        let layout = Layout::from_size_align(size, 8).unwrap();
        Self(hooks::allocate(layout, false).unwrap(), layout)
    }

    fn address(&self) -> usize {
        self.0.addr().get()
    }

    fn resize(&mut self, size: usize) -> bool {
        let layout = Layout::from_size_align(size, 8).unwrap();
        assert!(crate::settings::is_tagging());
        // SAFETY: blocks are being tagged, and the block is live and has this layout.
        let start = unsafe { hooks::reallocate(self.0, Some(self.1), layout) };
        start
            .map(|start| (self.0, self.1) = (start, layout))
            .is_ok()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is live.
        unsafe { hooks::free(self.0) }
    }
}

/// Checks the order for each address. Returns how many blocks stay live, and how many frees were
/// of blocks that this viewer had not heard of.
fn replay(events: &[Event]) -> (usize, usize) {
    let (mut live, mut unknown_frees) = (HashMap::new(), 0);
    for &event in events {
        match event {
            Allocated(address, _, pool) => assert_eq!(live.insert(address, pool), None),
            Freed(address, pool) => match live.remove(&address) {
                Some(allocated_in) => assert_eq!(pool, allocated_in),
                None => unknown_frees += 1,
            },
            Frame => {}
        }
    }
    (live.len(), unknown_frees)
}

/// Threads allocate, resize and free each other's blocks, until `conduct` returns.
fn churn(conduct: impl FnOnce()) {
    let slots: [Mutex<Option<Block>>; 64] = [const { Mutex::new(None) }; _];
    let done = AtomicBool::new(false);
    let mut rng = Rng::for_test(1);
    thread::scope(|scope| {
        for worker in 0..4 {
            let (slots, done, mut rng) = (&slots, &done, rng.split());
            scope.spawn(move || {
                scope::swap_category(Category::named(&format!("Worker {worker}")), || ());
                while !done.load(Relaxed) {
                    // Large blocks go straight back to the shared heap, for any thread to reuse.
                    let size = [24, 100, 3000, 300_000, 600_000][rng.below(5)];
                    let mut slot = slots[rng.below(slots.len())].lock().unwrap();
                    match &mut *slot {
                        None => *slot = Some(Block::new(size)),
                        Some(block) if rng.below(3) > 0 => assert!(block.resize(size)),
                        Some(_) => *slot = None,
                    }
                }
            });
        }
        conduct();
        done.store(true, Relaxed);
    });
}

fn await_more_events(count: usize) {
    let received = || VIEWER.lock().unwrap().as_ref().unwrap().len();
    let goal = received() + count;
    while received() < goal {
        thread::yield_now();
    }
}

#[test]
fn a_viewer_gets_blocks_in_their_first_category_and_frames() {
    isolated(|| {
        set_level(Level::Full);
        connect();
        let audio = Category::named("Audio");
        let mut block = under(audio, || Block::new(100));
        let first = block.address();
        track::frame();
        assert!(under(Category::named("Physics"), || block.resize(5000)));
        let second = block.address();
        drop(block);
        let expected = [
            Allocated(first, 100, audio),
            Frame,
            Freed(first, audio),
            Allocated(second, 5000, audio),
            Freed(second, audio),
        ];
        assert_eq!(disconnect(), expected);
    });
}

#[test]
fn a_block_that_could_not_be_resized_stays_live() {
    isolated(|| {
        set_level(Level::Full);
        connect();
        let mut block = Block::new(100);
        assert!(!block.resize(isize::MAX as usize - 4096));
        let events = disconnect();
        assert_eq!(replay(&events), (1, 0));
        let restored = Allocated(block.address(), 100, Category::NONE);
        assert_eq!(events.last(), Some(&restored));
    });
}

#[test]
fn a_viewer_hears_nothing_of_blocks_from_before_it_came() {
    isolated(|| {
        set_level(Level::Full);
        let before_any = Block::new(100);
        connect();
        let under_the_first = Block::new(100);
        assert_eq!(disconnect().len(), 1);
        let between = Block::new(100);
        connect();
        drop((before_any, under_the_first, between));
        assert_eq!(disconnect(), []);
    });
}

#[test]
fn an_address_is_never_reused_before_its_free_is_recorded() {
    isolated(|| {
        set_level(Level::Full);
        connect();
        churn(|| await_more_events(100_000));
        assert_eq!(replay(&disconnect()), (0, 0));
    });
}

#[test]
fn switching_levels_while_blocks_are_live_leaves_the_viewer_no_phantoms() {
    isolated(|| {
        // The workers may resize before the first switch, which needs tags.
        set_level(Level::Categories);
        connect();
        churn(|| {
            for lower in [Level::Off, Level::Categories, Level::Sampled].repeat(20) {
                set_level(Level::Full);
                await_more_events(200);
                set_level(lower);
                thread::yield_now();
            }
        });
        assert_eq!(replay(&disconnect()), (0, 0));
    });
}

#[test]
fn viewers_that_come_and_go_never_see_an_address_allocated_twice() {
    isolated(|| {
        set_level(Level::Full);
        let mut sessions = Vec::new();
        churn(|| {
            for round in 0..60 {
                connect();
                await_more_events(500);
                sessions.push(disconnect());
                if round % 2 == 0 {
                    thread::yield_now();
                }
            }
        });
        // A change of viewer that no thread noticed leaves frees that Tracy expects and ignores.
        for events in sessions {
            replay(&events);
        }
    });
}

#[test]
fn with_no_viewer_nothing_is_kept() {
    isolated(|| {
        let kept = || ANNOUNCED.count();
        set_level(Level::Full);
        connect();
        let mut blocks: Vec<Block> = (0..1000).map(|_| Block::new(64)).collect();
        assert_eq!(kept(), 1000);
        disconnect();
        blocks.extend((0..1000).map(|_| Block::new(64)));
        assert_eq!(kept(), 0);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_sends_nothing() {
    isolated(|| {
        set_level(Level::Full);
        connect();
        let mut status = -1;
        // SAFETY: no other thread is at work, and the child leaves without running destructors.
        unsafe {
            let child = libc::fork();
            drop(Block::new(100));
            track::frame();
            if child == 0 {
                libc::_exit(disconnect().len() as i32);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!((status, disconnect().len()), (0, 3));
    });
}
