//! Frames that live within the reserve never reach the kernel.

use std::thread;
use std::time::Duration;

use larder_testkit::process::{fault_in_code, thread_page_faults};
use larder_testkit::{Rng, isolated, syscalls};

use crate::reserve::RESERVE;
use crate::support::*;

/// A game's frames: a few MiB of blocks of all but huge sizes, some of which last a few frames.
struct Game {
    rng: Rng,
    slots: Vec<Option<Buffer>>,
}

impl Game {
    fn new() -> Self {
        let slots = (0..1000).map(|_| None).collect();
        let rng = Rng::for_test(6);
        Self { rng, slots }
    }

    fn frame(&mut self, requests: usize) {
        for request in 0..requests {
            let size = match request % 100 {
                0 => self.rng.log_uniform(64 * KIB..=MIB),
                _ => self.rng.log_uniform(8..=64 * KIB),
            };
            let slot = self.rng.below(self.slots.len());
            match &mut self.slots[slot] {
                Some(buffer) if request % 7 == 0 => assert!(buffer.resize(size)),
                slot if request % 5 == 0 => {
                    *slot = Some(Buffer::try_zeroed(layout(size, 64)).unwrap())
                }
                slot => *slot = Some(Buffer::untouched(size)),
            }
            self.slots[slot]
                .iter_mut()
                .for_each(|buffer| buffer.fill(1));
        }
    }

    /// Plays, rests for longer than memory is normally kept, and plays again.
    fn play(&mut self) {
        (0..20).for_each(|_| self.frame(400));
        self.slots.fill_with(|| None);
        (0..80).for_each(|_| tiny_frame());
        for _ in 0..20 {
            self.frame(400);
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Loads a game, reserving `bytes`. Returns the page faults of its frames, or their system call.
fn page_faults_in_frames(bytes: usize) -> Result<u64, syscalls::SystemCall> {
    let load = move || {
        let mut game = Game::new();
        HEAP.reserve(bytes).unwrap();
        HEAP.warm_thread().unwrap();
        // Code, stack and statics are not the reserve's business.
        fault_in_code();
        std::hint::black_box([1_u8; 64 * KIB]);
        game.frame(3);
        tiny_frame();
        game
    };
    syscalls::forbid(load, |game| {
        let before = thread_page_faults();
        game.play();
        thread_page_faults() - before
    })
}

#[test]
fn frames_within_the_reserve_make_no_system_call_and_no_page_fault() {
    isolated(|| assert_eq!(page_faults_in_frames(RESERVE), Ok(0)));
}

#[test]
fn the_same_frames_without_a_reserve_do_reach_the_kernel() {
    isolated(|| assert_ne!(page_faults_in_frames(0), Ok(0)));
}
