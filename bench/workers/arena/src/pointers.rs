//! Cloning and dropping a shared pointer, on one thread.

use crate::placement::{self, Round};
use bench_kit::worker::{Case, Figures};
use larder::{Heap, ptr::Shared};
use std::hint::black_box;
use std::sync::Arc;

pub const LARDER: Case = Case {
    name: "shared-clone",
    run: |scale| time(Shared::new_in(1u64, Heap::new()), scale),
};

pub const STD: Case = Case {
    name: "shared-clone",
    run: |scale| time(Arc::new(1u64), scale),
};

fn time(pointer: impl Clone, scale: usize) -> Figures {
    placement::time(Clones(pointer), scale << 20, 1)
}

struct Clones<P>(P);

impl<P: Clone> Round for Clones<P> {
    #[inline(always)]
    fn run(&mut self) {
        drop(black_box(self.0.clone()));
    }
}
