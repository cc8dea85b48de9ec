//! Times a short loop at every position that it can have in a cache line.
//!
//! A loop of a few cycles can lose a third of its speed by where the linker puts it. Loops are
//! aligned to 16 bytes, so four copies cover the possibilities.

use bench_kit::{clock, worker::Figures};
use std::arch::asm;
use std::hint::black_box;

/// The body of a timed loop.
pub trait Round {
    /// Must be `#[inline(always)]`, so that each copy of the loop has its own.
    fn run(&mut self);
}

/// The timing is cut into this many slices at each position.
const SLICES: usize = 32;

/// The time for each of a round's `steps`: the mean, over the four positions, of the fastest slice.
/// Whatever else runs on the core can only add to a slice.
pub fn time<R: Round>(mut round: R, rounds: usize, steps: usize) -> Figures {
    let copies = [
        repeat::<R, 0>,
        repeat::<R, 16>,
        repeat::<R, 32>,
        repeat::<R, 48>,
    ];
    let rounds = rounds.div_ceil(SLICES);
    let mut fastest = [f64::MAX; 4];
    for _ in 0..SLICES {
        for (repeat, fastest) in black_box(copies).into_iter().zip(&mut fastest) {
            *fastest = fastest.min(clock::time(|| repeat(&mut round, rounds)));
        }
    }
    let steps = copies.len() * rounds * steps;
    vec![("ns", fastest.iter().sum::<f64>() / steps as f64)]
}

#[inline(never)]
fn repeat<R: Round, const SHIFT: usize>(round: &mut R, rounds: usize) {
    const NOP_BYTES: usize = if cfg!(target_arch = "x86_64") { 1 } else { 4 };
    // SAFETY: these instructions do nothing.
    unsafe {
        asm!(".balign 64", ".rept {}", "nop", ".endr", const SHIFT / NOP_BYTES, options(nostack));
    }
    // As in a program, the subject is state that other code can reach.
    black_box(&mut *round);
    for _ in 0..rounds {
        round.run();
    }
}
