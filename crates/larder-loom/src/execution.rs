//! What one execution of a model keeps. Loom runs all its threads on one real thread.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, PoisonError};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering, fence};

/// How many atomics a model may touch.
const WORDS: usize = 48;

#[derive(Default)]
pub(crate) struct Word {
    pub(crate) value: AtomicU64,
    /// Written by each load and never read, so it orders nothing.
    loads: AtomicU64,
}

impl Word {
    /// Loom remembers only a word's last access, so a thread that loads before it stores hides an
    /// earlier load by another, and that order is never reversed. Here, loads conflict too.
    pub(crate) fn load(&self, order: Ordering) -> u64 {
        self.loads.store(0, Relaxed);
        self.value.load(order)
    }
}

#[derive(Default)]
struct Execution {
    number: u64,
    /// Made before any thread starts, since loom counts making an atomic as a write to it.
    words: Vec<Rc<Word>>,
    words_taken: usize,
    written: Vec<(Range<usize>, UnsafeCell<()>)>,
}

std::thread_local!(static CURRENT: RefCell<Execution> = RefCell::default());

/// Runs `test` in every interleaving that has at most two preemptions, or as many as
/// `LOOM_MAX_PREEMPTIONS` says.
pub fn model(test: fn()) {
    model_within(2, test);
}

/// The same with another number of preemptions, for code that takes a hundred steps.
pub fn model_within(preemptions: usize, test: fn()) {
    /// Models share statics, so they take turns.
    static EXECUTIONS: Mutex<u64> = Mutex::new(0);

    let mut executions = EXECUTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    *executions += 1 << 32;
    CURRENT.with_borrow_mut(|current| current.number = *executions);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        CURRENT.with_borrow_mut(|current| {
            *current = Execution {
                number: current.number + 1,
                words: Vec::from_iter((0..WORDS).map(|_| Rc::default())),
                ..Execution::default()
            }
        });
        test();
    });
}

/// Says that this thread has just made `value`. Using an atomic in it then fails the model, unless
/// that is ordered after this.
pub fn note_writing<T>(value: *const T) {
    let write = UnsafeCell::new(());
    write.with_mut(|_| ());
    let range = value.addr()..value.addr() + size_of::<T>();
    CURRENT.with_borrow_mut(|current| current.written.push((range, write)));
}

/// Which of loom's atomics stands for one of ours, and in which execution. Zeros are valid.
#[derive(Debug)]
pub(crate) struct Binding(Cell<(u64, usize)>);

// SAFETY: only models use it, and they take turns.
unsafe impl Sync for Binding {}

impl Binding {
    pub(crate) const fn new() -> Self {
        Self(Cell::new((0, 0)))
    }

    /// The word, which starts each execution at zero, for an access with this ordering.
    pub(crate) fn word(&self, order: Ordering) -> Rc<Word> {
        // Loom takes `SeqCst` accesses for `AcqRel` ones, but knows the fence. It goes only between
        // two of them in a row, so weakening either shows.
        loom::thread_local!(static LAST_ORDER: Cell<Ordering> = Cell::new(Relaxed));
        if LAST_ORDER.with(|last| last.replace(order)) == SeqCst && order == SeqCst {
            fence(SeqCst);
        }
        CURRENT.with_borrow_mut(|current| {
            for (range, write) in &current.written {
                if range.contains(&std::ptr::from_ref(self).addr()) {
                    write.with(|_| ());
                }
            }
            if self.0.get().0 != current.number {
                self.0.set((current.number, current.words_taken));
                current.words_taken += 1;
            }
            let word = current.words.get(self.0.get().1);
            Rc::clone(word.expect("this is a model, and it touches few atomics"))
        })
    }
}
