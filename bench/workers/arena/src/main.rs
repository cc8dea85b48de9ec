//! The `arena` suite's cases, for every subject.

mod floor;
mod gather;
mod handles;
mod loads;
mod placement;
mod pointers;
mod single;
mod subjects;

use bench_kit::worker::{self, Case};

#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let larder = [
        single::cases_with_nesting::<larder::arena::BlockArena>(),
        vec![gather::LARDER, pointers::LARDER],
        handles::larder(),
    ];
    let bump_scope = [
        single::cases_with_nesting::<bump_scope::Bump>(),
        vec![gather::BUMP_POOL],
    ];
    let subjects: [(&str, Vec<Case>); _] = [
        ("larder", larder.concat()),
        ("bumpalo", single::cases::<bumpalo::Bump>()),
        ("bump-scope", bump_scope.concat()),
        ("blink-alloc", single::cases::<blink_alloc::BlinkAlloc>()),
        ("stumpalo", single::cases_with_nesting::<stumpalo::Arena>()),
        ("floor", single::cases_without_lists::<floor::Floor>()),
        ("mimalloc", [vec![gather::HEAP], handles::heap()].concat()),
        ("std", vec![pointers::STD]),
    ];
    worker::main_of_subjects(&subjects)
}
