//! The heap cases on Larder.

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn main() -> std::process::ExitCode {
    if std::env::var_os("NO_HUGE_PAGES").is_some() {
        HEAP.set_huge_pages(larder::HugePages::Never);
    }
    heap_cases::main()
}
