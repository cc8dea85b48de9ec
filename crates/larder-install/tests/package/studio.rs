//! A game outside the checkout, with a fiber job system, Bullet and the ImGui panel.

use crate::support::{assert_says, command, configure_with_checkout, copy_of, succeed, text};

#[test]
#[ignore = "needs cmake, ninja, Boost.Context, Bullet, ImGui and GCC's sanitizers"]
fn it_runs_clean_as_a_release_build_and_under_the_sanitizers() {
    let copy = copy_of("studio");
    let folder = copy.path().join("build");
    let options = ["-GNinja Multi-Config", "-DCMAKE_CXX_COMPILER=g++"];
    succeed(configure_with_checkout(copy.path(), &folder).args(options));

    for (configuration, bug) in [
        ("Release", None),
        (
            "Address",
            Some(("stale-scratch", "ERROR: AddressSanitizer")),
        ),
        ("Thread", Some(("race", "ThreadSanitizer: data race"))),
    ] {
        let mut build = command("cmake");
        succeed(
            build
                .arg("--build")
                .arg(&folder)
                .args(["--config", configuration]),
        );
        let game = || command(folder.join(configuration).join("game"));
        for level in ["categories", "full"] {
            let output = succeed(game().env("LARDER_TRACK", level));
            assert_eq!(text(&output.stderr), "", "{configuration} at {level}");
        }
        // So that silence means something.
        if let Some((bug, report)) = bug {
            assert_says(&game().arg(bug).output().unwrap(), report);
        }
    }
}
