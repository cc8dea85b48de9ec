//! `larder run --track guard` on a C program.

use crate::support::{Sandbox, assert_says, figure, stderr, stdout, success};

fn with_misuse() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("misuse.c", "misuse", &["-g"]);
    sandbox
}

#[test]
#[ignore = "needs several seconds"]
fn each_misuse_is_named_with_its_stacks() {
    let sandbox = with_misuse();
    let (load, unload, release) = (
        Some("load_texture"),
        Some("unload_texture"),
        Some("release"),
    );
    for (misuse, kind, detail, [noticed, allocated, freed]) in [
        ("twice", "double free", "", [release, load, unload]),
        ("small_stack", "double free", "", [release, load, unload]),
        (
            "foreign",
            "foreign free",
            "without Larder's operators",
            [release, None, None],
        ),
        (
            "interior",
            "foreign free",
            "at offset 4 of the block",
            [release, load, None],
        ),
        (
            "after",
            "write past the end",
            "byte at offset 21 was",
            [release, load, None],
        ),
        (
            "before",
            "write before the start",
            "byte at offset -1 was",
            [release, load, None],
        ),
        (
            "stale",
            "write after free",
            "from offset 8 to 11",
            [None, load, unload],
        ),
    ] {
        let output = success(sandbox.run(&["--track=guard", "-o", "a.larder", "./misuse", misuse]));
        assert_eq!(stdout(&output), "survived\n");
        assert_says(&output, &format!("larder: {kind} of 0x"));
        assert_says(&output, detail);
        assert_eq!(figure(&output, "faults"), Some(1), "{}", stderr(&output));
        for (heading, function) in [("", noticed), ("allocated", allocated), ("freed", freed)] {
            if let Some(function) = function {
                assert_says(&output, &format!("{heading} at\n    {function} at "));
            }
        }

        let fault = &sandbox.report("a.larder")["faults"][0];
        let top = |stack: &str| fault[stack][0]["function"].as_str();
        assert_eq!(fault["kind"], kind);
        assert_eq!(
            (top("allocated_at"), top("freed_at")),
            (allocated, freed),
            "{fault:#}"
        );
        assert!(noticed.is_none() || top("stack") == noticed, "{fault:#}");

        let text = stdout(&success(sandbox.shell("$LARDER report a.larder")));
        let (_, faults) = text.split_once("Faults (1 of 1)").expect(&text);
        assert!(faults.contains(kind) && faults.contains(detail), "{text}");
        assert_eq!(faults.contains("freed at\n"), freed.is_some(), "{text}");
    }
}

#[test]
fn the_flag_outranks_the_variable_and_a_sound_run_has_no_faults() {
    let sandbox = with_misuse();
    let run =
        |rest: &str| success(sandbox.shell(&format!("LARDER_TRACK=guard $LARDER run {rest}")));
    assert_eq!(figure(&run("./misuse after"), "faults"), Some(1));
    assert_eq!(figure(&run("--track full ./misuse after"), "faults"), None);
    assert_says(&run("--track off --region 8M ./misuse none"), "region peak");
    let sound = run("./misuse none");
    assert_says(&sound, "guard, with");
    assert_eq!(figure(&sound, "faults"), None);
}

#[test]
#[ignore = "needs several seconds"]
fn operators_and_ending_threads_are_not_reported() {
    let sandbox = Sandbox::new();
    for source in ["operators.cpp", "thread_exit.cpp"] {
        sandbox.compile(source, "program", &["-DRIGHT_SIZES"]);
        let output = success(sandbox.run(&["--track=guard", "--limit=64M", "-q", "./program"]));
        assert_eq!(stderr(&output), "", "{source}");
    }
}
