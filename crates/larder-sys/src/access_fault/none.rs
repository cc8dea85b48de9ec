//! Systems on which Larder cannot protect a page, so that nothing faults.

pub fn watch(_explain: fn(usize)) {}

pub fn die() -> ! {
    std::process::abort()
}
