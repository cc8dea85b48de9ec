//! A game with containers of its own, and closures that only their lines tell apart.
//! Each line that ends in `// caller` must be a real caller, and no other line.

use std::hint::black_box;

struct Tape(Vec<u8>);

impl Tape {
    fn feed(&mut self, count: usize) {
        for _ in 0..black_box(count) {
            self.0.push(1);
        }
        black_box(&self.0);
    }
}

#[inline(never)]
fn hud() {
    Tape(Vec::new()).feed(20); // caller
}

#[inline(never)]
fn cull() {
    Tape(Vec::new()).feed(200); // caller
}

#[inline(never)]
fn network() {
    Tape(Vec::new()).feed(70); // caller
}

fn particles(count: usize) {
    (0..count).for_each(|_| drop(black_box(vec![1u8; 100]))); // caller
}

fn sounds(count: usize) {
    (0..count).for_each(|_| drop(black_box(vec![1u8; 100]))); // caller
}

fn main() {
    for _ in 0..10 {
        hud();
        cull();
        network();
        particles(black_box(30));
        sounds(black_box(10));
    }
}
