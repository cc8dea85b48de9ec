//! Data whose every access loom sees.

use loom::cell::Cell;

/// Loom fails a model in which a change to it is not ordered with every other access.
#[derive(Default)]
pub struct Watched(Cell<usize>);

// SAFETY: loom runs one thread at a time.
unsafe impl Sync for Watched {}

impl Watched {
    pub fn get(&self) -> usize {
        self.0.get()
    }

    pub fn add_one(&self) {
        self.0.set(self.get() + 1);
    }
}

/// Runs `others` on threads of their own and `own` on this one. Nothing orders them.
pub fn race<T: 'static>(shared: T, others: &[fn(&T)], own: impl FnOnce(&T)) -> T {
    let shared = std::rc::Rc::new(shared);
    let threads = others.iter().map(|&work| {
        let shared = shared.clone();
        loom::thread::spawn(move || work(&shared))
    });
    let threads = Vec::from_iter(threads);
    own(&shared);
    threads.into_iter().for_each(|it| it.join().unwrap());
    std::rc::Rc::into_inner(shared).unwrap()
}
