//! The categories that systems and their work are charged to.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, OnceLock, PoisonError};

use larder::track::{self, Category};

/// The most bytes in a system's name, which leaves room for the names nested in it.
const MAX_LEN: usize = Category::MAX_NAME_LEN - "/commands".len();

/// The category of a function that is a system, a run condition or an observer.
///
/// Its name is the function's path, with `/` for `::`. The categories `commands` and `par_iter`
/// are nested in it.
///
/// # Panics
///
/// If Larder's heap is not installed, since a test of its counts could then never fail.
///
/// ```
/// # #[global_allocator]
/// # static HEAP: larder::Heap = larder::Heap::new();
/// fn spawn_wave() {}
///
/// let category = larder_bevy::category_of(spawn_wave);
/// assert!(category.name().ends_with("/spawn_wave"));
/// category.set_budget(Some(1 << 20));
/// ```
#[track_caller]
pub fn category_of<F>(_system: F) -> Category {
    assert!(
        larder::Heap::is_global(),
        "a system's category counts nothing, {}",
        crate::plugin::NO_HEAP
    );
    of_system(std::any::type_name::<F>())
}

pub(crate) fn of_system(path: &str) -> Category {
    let category = track::uncounted(|| Category::named(&category_name(path)));
    category.claim_resized_blocks();
    category
}

/// Keeps a name for good, and only once however often its system is made anew.
pub(crate) fn intern(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name.as_str()).copied().unwrap_or_else(|| {
        let name = &*name.leak();
        names.insert(name);
        name
    })
}

fn category_name(path: &str) -> String {
    let mut name = String::with_capacity(path.len());
    let (mut depth, mut rest) = (0u32, path);
    while let Some(next) = rest.chars().next() {
        // Paths in brackets are arguments, so they do not nest.
        let (taken, text) = match next {
            ':' if depth == 0 && rest.starts_with("::") => (2, "/"),
            '-' if rest.starts_with("->") => (2, "->"),
            _ => (next.len_utf8(), &rest[..next.len_utf8()]),
        };
        match next {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        name.push_str(text);
        rest = &rest[taken..];
    }
    if name.len() > MAX_LEN {
        // The hash keeps apart names that differ only in what is cut.
        let mut hasher = DefaultHasher::new();
        path.hash(&mut hasher);
        let ending = format!("...#{:08x}", hasher.finish() as u32);
        name.truncate(name.floor_char_boundary(MAX_LEN - ending.len()));
        name.push_str(&ending);
    }
    name
}

/// What Bevy allocates to build and run schedules.
pub(crate) fn schedules() -> Category {
    static CATEGORY: OnceLock<Category> = OnceLock::new();
    *CATEGORY.get_or_init(|| Category::named("bevy_ecs/schedules"))
}

/// Work that a system hands on.
#[derive(Clone, Copy)]
pub(crate) enum Handed {
    Commands,
    Batches,
}

impl Handed {
    /// The category nested in `system`. It is registered on first use, since most are never used.
    pub(crate) fn of(self, system: Category) -> Category {
        /// By the system's number. Each is a category's number plus one, or else zero.
        static KNOWN: [[AtomicU32; 2]; 1 << 16] = [const { [const { AtomicU32::new(0) }; 2] }; _];
        const _: () = assert!(Category::LIMIT <= 1 << 16);

        let known = &KNOWN[system.number() as usize][self as usize];
        let number = known.load(Acquire).checked_sub(1);
        number.and_then(Category::from_number).unwrap_or_else(|| {
            let part = match self {
                Self::Commands => "commands",
                Self::Batches => "par_iter",
            };
            let named = || Category::named(&format!("{}/{part}", system.name()));
            let category = track::uncounted(named);
            known.store(category.number() + 1, Release);
            category
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_nest_but_their_arguments_do_not() {
        for (path, name) in [
            ("game::ai::think", "game/ai/think"),
            ("game::main::{{closure}}", "game/main/{{closure}}"),
            ("a::tick<b::C, d::E<f::G>>", "a/tick<b::C, d::E<f::G>>"),
            ("a::B<fn() -> c::D, e::F>::g", "a/B<fn() -> c::D, e::F>/g"),
            ("<a::B as c::D>::build::e", "<a::B as c::D>/build/e"),
            ("Pipe(a::b, a::c)", "Pipe(a::b, a::c)"),
            ("größer > 3::é", "größer > 3/é"),
        ] {
            assert_eq!(category_name(path), name);
        }
    }

    /// This test program has the system's allocator.
    #[test]
    #[should_panic = "heap is not installed"]
    fn without_the_heap_a_test_cannot_read_zeros() {
        category_of(category_name);
    }

    #[test]
    fn long_names_fit_and_stay_apart() {
        let long = |last| of_system(&format!("game::tick<{}, {last}>", "é".repeat(300)));
        assert_ne!(long("A"), long("B"));
        for handed in [Handed::Commands, Handed::Batches] {
            assert_eq!(handed.of(long("A")).parent(), Some(long("A")));
        }
        assert_eq!(long("A").parent(), Some(Category::named("game")));
    }
}
