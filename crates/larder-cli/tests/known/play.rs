//! Runs a program under the tracker. Only its own blocks come from Larder's heap.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::thread;

use larder::track::{self, Category, Level, Recording};

use crate::program::{CATEGORIES, Call, LINES, Program, Step};

pub static HEAP: larder::Heap = larder::Heap::new();

macro_rules! lines {
    ($($name:ident)*) => {{
        $(
            #[inline(never)]
            fn $name(layout: Layout) -> *mut u8 {
                // The text keeps the linker from merging the functions.
                black_box(stringify!($name));
                // SAFETY: no block is empty.
                black_box(unsafe { HEAP.alloc(layout) })
            }
        )*
        [$($name),*]
    }};
}

pub static FUNCTIONS: [fn(Layout) -> *mut u8; LINES] = lines!(
    line_0 line_1 line_2 line_3 line_4 line_5 line_6 line_7 line_8 line_9 line_10 line_11 line_12 line_13
    line_14 line_15 line_16 line_17 line_18 line_19 line_20 line_21 line_22 line_23 line_24 line_25
    line_26 line_27 line_28 line_29 line_30 line_31
);

pub fn category_name(index: usize) -> String {
    format!("c{index}")
}

pub fn record(program: &Program, level: Level, path: &Path) {
    let categories = Vec::from_iter((0..CATEGORIES).map(|it| Category::named(&category_name(it))));
    let addresses = Vec::from_iter(program.blocks.iter().map(|_| AtomicPtr::default()));
    let layout = |index: usize| Layout::from_size_align(program.blocks[index].size, 16).unwrap();
    let largest = program.blocks.iter().map(|it| it.size).max().unwrap();
    let pattern = Vec::from_iter(0..251u8).repeat(largest / 251 + 1);
    let make = |call: &Call| match *call {
        Call::Allocate(index) => {
            let block = program.blocks[index];
            let address = categories[block.category].run(|| FUNCTIONS[block.line](layout(index)));
            assert!(!address.is_null());
            // Blocks of one size differ only in their last word.
            let len = block.size - size_of::<usize>();
            // SAFETY: the block is new, aligned, and longer than a word.
            unsafe {
                address.add(len).cast::<usize>().write(index);
                address.copy_from_nonoverlapping(pattern.as_ptr(), len);
            }
            addresses[index].store(address, Relaxed);
        }
        // SAFETY: a program frees a block once, after the thread that allocated it has done so.
        Call::Free(index) => unsafe { HEAP.dealloc(addresses[index].load(Relaxed), layout(index)) },
    };
    let barrier = Barrier::new(program.threads);
    let play = |thread: usize| {
        for step in &program.steps {
            match step {
                Step::Calls(threads) if threads[1..].iter().any(|it| !it.is_empty()) => {
                    barrier.wait();
                    threads[thread].iter().for_each(make);
                    barrier.wait();
                }
                _ if thread > 0 => {}
                Step::Calls(threads) => threads[0].iter().for_each(make),
                Step::Mark(name) => track::mark(name),
                Step::EndFrame => track::frame(),
            }
        }
    };

    track::set_level(level).unwrap();
    let recording = Recording::start(path).unwrap();
    thread::scope(|scope| {
        (1..program.threads).for_each(|thread| drop(scope.spawn(move || play(thread))));
        play(0);
    });
    recording.finish().unwrap();
}
