//! How a use of released memory shows.

use std::path::Path;
use std::process::Command;

use larder_testkit::Compiler;

#[test]
#[cfg(debug_assertions)]
fn debug_builds_fill_exactly_what_was_released() {
    use crate::*;
    use larder_core::arena::LinearArena;
    use larder_core::{Allocator, Arena};
    use larder_testkit::Counting;

    fn filled<'a>(arena: impl Arena<'a>) -> std::ptr::NonNull<u8> {
        let block = arena.alloc_layout(bytes(200));
        // SAFETY: the block is that long.
        unsafe { block.write_bytes(1, 200) };
        block
    }
    // SAFETY: the arenas keep their memory, and it has been written.
    let read = |block: std::ptr::NonNull<u8>| unsafe { block.cast::<[u8; 200]>().read() };

    let backing = Counting::new();
    let mut arena = small_blocks(&backing);
    let (kept, mark) = (filled(&arena), arena.mark());
    let [first, second, freed] = [(); 3].map(|()| filled(&arena));
    // SAFETY: the block is live.
    unsafe { arena.deallocate(freed, bytes(200)) };
    assert_eq!([second, freed].map(read), [[1; 200], [0xDD; 200]]);
    arena.restore(mark).unwrap();
    assert_eq!(
        [kept, first, second].map(read),
        [[1; 200], [0xDD; 200], [0xDD; 200]]
    );
    arena.reset();
    assert_eq!(read(kept), [0xDD; 200]);

    let mut linear = LinearArena::with_capacity(400).unwrap();
    let (mut front, mut back) = linear.ends();
    let blocks = [filled(&front), filled(&back)];
    back.reset();
    assert_eq!(blocks.map(read), [[1; 200], [0xDD; 200]]);
    front.reset();
    assert_eq!(blocks.map(read), [[0xDD; 200]; 2]);
}

#[test]
#[ignore = "needs AddressSanitizer's runtime"]
fn address_sanitizer_reports_only_the_use_of_released_memory() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sanitized");
    let compiler = Compiler::with_flags("larder-core", &folder, &["-Zsanitizer=address"]);
    let program = compiler.program(include_str!("sanitized.rs"));
    for fault in [
        "none", "reset", "restore", "free", "back", "overrun", "region", "pool",
    ] {
        let mut command = Command::new(&program);
        // The leak checker needs `ptrace`, which containers often forbid.
        command
            .arg(fault)
            .env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0");
        let output = command.output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.stdout, b"sound so far\n", "{report}");
        assert_eq!(
            output.status.success(),
            fault == "none",
            "{fault}: {report}"
        );
        assert_eq!(
            report.contains("use-after-poison"),
            fault != "none",
            "{fault}: {report}"
        );
    }
}
