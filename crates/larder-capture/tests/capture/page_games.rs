//! Captures with something to find, for the browser tests' jobs.

use larder_capture::*;

use crate::script::Script;

/// Frames 1 to 5,000 are alike, but that `explode` allocates 900 blocks in frame 3,456, and `unpack`
/// holds 64 MiB within frame 1,234. `label` has a busy stack and one that leaks. Every thousandth
/// frame has the mark `level`.
pub fn long_game() -> Capture {
    let mut script = Script::new();
    let cull = script.site(&["cull@20", "draw@4", "main@2"]);
    let busy = script.site(&["label@50", "hud@7", "main@2"]);
    let leaking = script.site(&["label@50", "chat@8", "main@2"]);
    let unnamed = script.site(&["?inner", "?outer", "main@2"]);
    let explode = script.site(&["explode@60", "think@3", "main@1"]);
    let unpack = script.site(&["unpack@70", "stream@9", "main@1"]);
    let load = script.site(&["load@40", "main@6"]);
    script.update.modules[0].path = "/no/such/libgame_engine_renderer_vulkan.so.1.2.3".into();
    script.play(5_000, |script, index| {
        let frame = index + 1;
        if frame % 1_000 == 1 {
            script.keep(load, 0);
            script.allocate(load, 1 + frame / 1_000, 1 << 20);
            script.mark("level");
        }
        for (site, blocks, size) in [
            (cull, 12, 64),
            (busy, 7, 32),
            (unnamed, 2, 16),
            (explode, if frame == 3_456 { 900 } else { 0 }, 48),
            (unpack, u64::from(frame == 1_234), 64 << 20),
        ] {
            script.allocate(site, blocks, size);
            script.keep(site, 0);
        }
        script.allocate(leaking, 1, 256);
    });
    script.capture()
}
