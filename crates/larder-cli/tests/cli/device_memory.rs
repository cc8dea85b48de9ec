//! Vulkan's device memory under `larder run`: on a software driver, and on a stand-in for a card.
#![cfg(target_arch = "x86_64")]

use std::env;

use serde_json::Value;

use crate::support::{Sandbox, stdout, success};

const MIB: u64 = 1 << 20;

/// Checks what holds on every driver, and gives the report.
fn record(sandbox: &Sandbox, variables: &str) -> Value {
    let run = "$LARDER run --frame-function end_frame -o game.larder ./game";
    success(sandbox.shell(&format!("{variables} {run}")));
    let report = sandbox.report("game.larder");
    let callers = report["device_memory"]["callers"].as_array().unwrap();
    let row = |it: &Value| {
        let [peak, live] = ["peak_bytes", "live_bytes"].map(|name| it[name].as_u64().unwrap());
        format!(
            "{} {} {}",
            it["stack"][0]["function"].as_str().unwrap(),
            peak / MIB,
            live / MIB
        )
    };
    let truth = [
        "leak 25 25",
        "stage 8 0",
        "by_device 4 4",
        "by_instance 3 3",
        "by_dlsym 2 2",
        "linked 1 1",
    ];
    assert_eq!(Vec::from_iter(callers.iter().map(row)), truth);
    let growth = report["growth_bytes"].as_u64().unwrap();
    assert!((20 * MIB..28 * MIB).contains(&growth), "{growth}");
    assert!(
        report["growth"][0]["stack"]
            .to_string()
            .contains("\"leak\"")
    );
    report
}

#[test]
#[ignore = "needs Vulkan's headers"]
fn a_cards_memory_is_listed_by_heap_and_caller() {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "device_memory.c",
        "libvulkan.so.1",
        &["-DDRIVER", "-shared", "-fPIC"],
    );
    sandbox.compile(
        "device_memory.c",
        "game",
        &["-g", "-L.", "-l:libvulkan.so.1"],
    );
    let report = record(&sandbox, "LD_LIBRARY_PATH=.");
    let heaps = report["device_memory"]["heaps"].as_array().unwrap();
    let row = |it: &Value| {
        format!(
            "{} {} {}",
            it["heap"],
            it["peak_bytes"].as_u64().unwrap() / MIB,
            it["in_process"]
        )
    };
    let truth = [
        r#""Card, heap 1 (512.0 MiB, host)" 39 false"#,
        r#""Card, heap 0 (1.0 GiB, device-local)" 4 false"#,
    ];
    assert_eq!(Vec::from_iter(heaps.iter().map(row)), truth);
    let text = stdout(&success(sandbox.shell("$LARDER report game.larder")));
    assert!(text.contains("Device memory of Card, heap 0"), "{text}");
}

#[test]
#[ignore = "needs Vulkan's headers and Mesa's lavapipe"]
fn a_software_drivers_memory_is_counted_once() {
    let sandbox = Sandbox::new();
    sandbox.compile("device_memory.c", "game", &["-g", "-lvulkan"]);
    let driver = "VK_ICD_FILENAMES=$(ls /usr/share/vulkan/icd.d/lvp_icd*.json | head -1)";
    let layers = ["", "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation"];
    for layers in &layers[..1 + usize::from(env::var_os("LARDER_TEST_LONG").is_some())] {
        let report = record(&sandbox, &format!("{driver} {layers}"));
        let heap = &report["device_memory"]["heaps"][0];
        assert!(
            heap["heap"].as_str().unwrap().starts_with("llvmpipe"),
            "{heap}"
        );
        assert!(
            heap["in_process"] == true && heap["live_bytes"] == 35 * MIB,
            "{heap}"
        );
    }
}
