//! The heap cases on the system's allocator.

#[global_allocator]
static HEAP: std::alloc::System = std::alloc::System;

fn main() -> std::process::ExitCode {
    heap_cases::main()
}
