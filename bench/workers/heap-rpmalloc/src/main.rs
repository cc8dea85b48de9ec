//! The heap cases on rpmalloc.

#[global_allocator]
static HEAP: rpmalloc::RpMalloc = rpmalloc::RpMalloc;

fn main() -> std::process::ExitCode {
    heap_cases::main()
}
