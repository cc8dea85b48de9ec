//! A program that links Larder, with and without `larder run`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{
    PACKAGES, assert_says, compile, copy_of, entry, larder, program, report, succeed,
};

fn only_capture(folder: &Path, name: &str) -> Value {
    let files = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let captures = Vec::from_iter(files.filter(|it| it.extension() == Some("larder".as_ref())));
    assert_eq!(captures, [folder.join(name)]);
    let report = report(&captures[0], "allocations");
    fs::remove_file(&captures[0]).unwrap();

    assert_eq!(report["complete"], true);
    assert_eq!(report["frame_kind"], "marks");
    assert_eq!(report["frames"], 25);
    entry(&report["marks"], "name", "Boss fight");
    let physics = entry(&report["categories"], "name", "Physics");
    assert_eq!([&physics["allocations"], &physics["frees"]], [25, 25]);
    report
}

#[test]
#[ignore = "needs pkg-config"]
fn there_is_one_capture_with_the_programs_categories_and_frames() {
    for package in PACKAGES {
        let copy = copy_of("programs");
        let folder = copy.path();
        compile(folder, "game.c -o game", package);

        succeed(&mut program(folder, "game"));
        only_capture(folder, "own.larder");

        let run = ["run", "--track=full", "-o", "run.larder", "./game"];
        let output = succeed(larder(folder).args(run));
        assert_says(&output, "\"own.larder\" is not written");
        let report = only_capture(folder, "run.larder");
        assert_eq!(report["level"], "full");
        let from_malloc = entry(&report["categories"], "name", "From malloc");
        assert_eq!(from_malloc["allocations"], 25);
        let site = entry(&report["sites"], "category", "Physics");
        entry(&site["stack"], "function", "main");
    }
}
