//! The heap cases on Larder.

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn main() -> std::process::ExitCode {
    bench_kit::worker::main(heap_cases::CASES)
}
