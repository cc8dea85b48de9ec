//! The panel for Dear ImGui. Its pictures are left beside the program, to be looked at.

use larder_capture::{Capture, Rank, Report};

use crate::support::{Link, command, compile, package_flags, succeed};

#[test]
#[ignore = "needs pkg-config, and the development files of Dear ImGui"]
fn the_imgui_panel_shows_what_the_program_did() {
    let flags = package_flags("imgui");
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let program = compile("imgui/panel.cpp", Link::Shared, &flags);
    succeed(&mut command(&program));

    let capture = Capture::open(program.with_file_name("memory-2.larder")).unwrap();
    let top = &Report::new(&capture, Rank::LiveBytes, 1).callers[0];
    assert!(top.origin.caller.contains("load_music"), "{top:?}");
    assert_eq!(top.usage.live_bytes, 3 << 20);
}
