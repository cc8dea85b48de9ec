//! The report's split of resident memory, for programs whose truth is known.

use crate::support::{Sandbox, success};

#[test]
fn resident_memory_is_split_as_it_was_at_the_peak() {
    let sandbox = Sandbox::new();
    sandbox.compile("resident.c", "program", &[]);
    // In MiB: live, kept and outside.
    for (steps, truth) in [
        ("untouched 512 map 64", [0, 0, 64]),
        ("untouched-large 256 small 32 map 64", [32, 0, 64]),
        ("small 32 free 0 wait 0 map 64", [0, 32, 64]),
        // No sample falls on these peaks, or only by chance.
        ("small 64 free 0", [64, 0, 0]),
        ("huge 64 free 0", [64, 0, 0]),
        ("untouched 512 map 64 unmap 0 free 0", [0, 0, 64]),
        ("untouched 512 free 0 wait 0 small 64 free 0", [64, 0, 0]),
    ] {
        let command = format!("$LARDER run -o program.larder ./program {steps}");
        success(sandbox.shell(&command));
        let report = sandbox.report("program.larder");
        let split = &report["resident"];
        let mib = |part: &str| split[part].as_u64().unwrap() >> 20;
        for (part, truth) in ["live_bytes", "kept_bytes", "outside_bytes"]
            .iter()
            .zip(truth)
        {
            // Code and stacks are outside too, and the heap faults a little in ahead.
            assert!(mib(part).abs_diff(truth) <= 12, "{steps}: {split}");
        }
        assert!(report["peak_resident_bytes"].as_u64() >= Some(63 << 20));
    }
}
