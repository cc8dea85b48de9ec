//! The hot pair on Larder built with `stacks`. `LARDER_TRACK` sets the level.

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn attribute(work: &mut dyn FnMut()) {
    larder::scope!("Benchmark");
    work();
}

fn main() -> std::process::ExitCode {
    let level = larder::track::level();
    assert_eq!(std::env::var("LARDER_TRACK"), Ok(level.to_string()));
    bench_kit::worker::main(&heap_cases::hot_pair_cases!(attribute))
}
