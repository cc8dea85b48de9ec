//! `larder/measure.h` and `larder/measure.hpp`.

use crate::support::{Link, command, compile, succeed, text};

#[test]
#[ignore = "needs several seconds"]
fn counts_are_exact_and_a_failure_names_its_line() {
    let program = compile("measure.cpp", Link::Shared, &["-DREPLACE"]);
    for level in ["off", "full"] {
        succeed(command(&program).env("LARDER_TRACK", level));
    }
    let output = command(&program).arg("fail").output().unwrap();
    let (line, errors) = (text(&output.stdout), text(&output.stderr));
    let start = "larder: expected no allocation, but 1 was made: 9 bytes at ";
    let mut lines = errors.lines();
    assert!(!output.status.success() && !line.is_empty(), "{errors}");
    assert!(
        lines.any(|it| it.starts_with(start) && it.ends_with(line.trim())),
        "{errors}"
    );
}

#[test]
#[ignore = "needs several seconds"]
fn what_could_not_be_seen_is_a_failure() {
    let cases = [
        ("-DNOTHING", "malloc"),
        ("-DLARDER_MEASURE_WITHOUT_MALLOC", "new"),
    ];
    for (flag, unseen) in cases {
        let program = compile("measure.cpp", Link::Shared, &[flag]);
        let output = command(&program).output().unwrap();
        let errors = text(&output.stderr);
        let expected = format!("larder: `{unseen}` does not reach Larder's heap");
        assert!(
            !output.status.success() && errors.contains(&expected),
            "{errors}"
        );
    }
}
