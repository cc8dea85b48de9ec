//! The hot pair under dhat, which records each allocation's stack.

#[global_allocator]
static HEAP: dhat::Alloc = dhat::Alloc;

fn main() -> std::process::ExitCode {
    // Testing mode records as usual, and writes no file at the end.
    let _profiler = dhat::Profiler::builder().testing().build();
    bench_kit::worker::main(&heap_cases::hot_pair_cases!(|work| work()))
}
