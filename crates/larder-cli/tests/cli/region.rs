//! `larder run --region`.

use std::fs;
use std::process::Output;

use crate::support::{LARDER, Sandbox, assert_says, figure, repository, stderr, stdout, success};

const LIBRARY: &[&str] = &["-shared", "-fPIC"];

fn with_program(source: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(source, "program", flags);
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.run(&line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn passes(sandbox: &Sandbox, line: &str) -> Output {
    let output = success(run(sandbox, line));
    assert_says(&output, "\n  region peak ");
    output
}

#[test]
fn the_malloc_contract_holds() {
    let sandbox = with_program("contract.c", &[]);
    for part in "exports alignment zero_sizes contents refusals errno_kept wrong_sizes".split(' ') {
        passes(&sandbox, &format!("--region=512M ./program {part}"));
    }
    passes(
        &with_program("region.c", &[]),
        "--region=16M ./program trim",
    );
}

#[test]
fn a_signal_handler_that_interrupts_the_region_may_allocate_free_and_fork() {
    let sandbox = with_program("region.c", &[]);
    passes(&sandbox, "--region=8M ./program interrupted");
}

#[test]
fn exhaustion_is_a_refusal_and_the_region_goes_on() {
    let output = passes(
        &with_program("exhaust.c", &[]),
        "--region=64M ./program 60 64",
    );
    assert_eq!(figure(&output, "refused"), Some(5));
}

#[test]
fn all_twenty_operators() {
    for flags in [&[][..], &["-DREPLACED"]] {
        let output = passes(
            &with_program("operators.cpp", flags),
            "--region=8M ./program",
        );
        assert_eq!(figure(&output, "refused"), Some(flags.is_empty().into()));
    }
}

#[test]
fn new_handler_and_bad_alloc() {
    let sandbox = with_program("bad_alloc.cpp", &[]);
    passes(&sandbox, "--region=64M ./program");
    sandbox.compile("host.c", "host", &[]);
    sandbox.compile("bad_alloc.cpp", "plugin.so", LIBRARY);
    passes(&sandbox, "--region=64M ./host ./plugin.so");
}

#[test]
fn allocation_in_and_after_thread_destructors() {
    passes(
        &with_program("thread_exit.cpp", &[]),
        "--region=16M ./program",
    );
}

#[test]
fn fork_while_threads_and_handlers_allocate() {
    let sandbox = with_program("fork.c", &[]);
    passes(&sandbox, "--region=1G ./program handlers");
    passes(&sandbox, "--region=1G -o game.larder ./program handlers");
    sandbox.compile(
        "fork_lock.c",
        "lock.so",
        &[LIBRARY, &["-DLIBRARY"]].concat(),
    );
    sandbox.compile("fork_lock.c", "program", &["./lock.so"]);
    passes(&sandbox, "--region=128M ./program");
}

#[test]
fn blocks_and_fork_handlers_from_before_the_region_began() {
    let sandbox = Sandbox::new();
    let flags = [LIBRARY, &["-DLIBRARY", "-Wl,-z,initfirst"]].concat();
    sandbox.compile("region.c", "first.so", &flags);
    sandbox.compile("region.c", "program", &["-Wl,--no-as-needed", "./first.so"]);
    assert_says(
        &passes(&sandbox, "--region=1M ./program from_before"),
        " in 2 blocks",
    );
    passes(&sandbox, "--region=16M ./program early_handlers");
}

#[test]
fn the_summary_lists_what_is_outstanding() {
    let sandbox = with_program("region.c", &[]);
    let output = passes(&sandbox, "--region=8M ./program leak");
    for row in [
        "region         8.0 MiB",
        "region peak    6.0 MiB, 75.0% of the region",
        "refused        0 requests",
        "% at exit, with 5.0 MiB free",
        "outstanding    3.0 MiB in 5 blocks",
        "pool of 32   96 B in 3 blocks",
        "unpooled     3.0 MiB in 2 blocks",
        "largest      2.0 MiB, 1.0 MiB, 32 B, 32 B, 32 B",
    ] {
        assert_says(&output, row);
    }
    assert!(!stderr(&output).contains("heap") && !stderr(&output).contains("track"));
}

#[test]
fn the_peak_and_the_first_refusal_outlast_any_ending() {
    let sandbox = with_program("region.c", &[]);
    for ending in ["return", "abort", "crash", "_exit"] {
        let output = run(
            &sandbox,
            &format!("--region=8M ./program fragment {ending}"),
        );
        assert_says(&output, "region peak    6.0 MiB");
        assert_eq!(figure(&output, "refused"), Some(3));
        let first = "3145728 bytes (3.0 MiB) aligned to 16, with 5.0 MiB free and at most 2.0 MiB";
        assert_says(&output, first);
        assert_says(&output, "fragmentation  60.");
        let is_unknown = stderr(&output).contains("outstanding    unknown");
        assert_eq!(is_unknown, ending != "return");
    }
}

#[test]
fn a_child_has_its_own_region_and_its_refusal_is_told() {
    let sandbox = with_program("region.c", &[]);
    let executed = ["--region=8M", "sh", "-c", "./program fragment abort; true"];
    for output in [
        run(&sandbox, "--region=8M ./program forked"),
        sandbox.run(&executed),
    ] {
        let output = success(output);
        assert_eq!(figure(&output, "refused"), Some(0));
        assert_says(&output, "child peak     6.0 MiB");
        assert_says(&output, "child refused  3 requests; first in process ");
    }
}

#[test]
fn larders_own_needs_stay_out_of_the_region() {
    let sandbox = with_program("region.c", &[]);
    let output = passes(&sandbox, "--region=64K -o game.larder ./program nothing");
    assert_says(&output, "region peak    0 B");
    let [plain, recorded] = ["", " -o game.larder"].map(|more| {
        stdout(&passes(
            &sandbox,
            &format!("--region=1M{more} ./program count"),
        ))
    });
    assert_eq!(plain, recorded);
    assert!((900 << 10..1 << 20).contains(&(48 * plain.parse::<u32>().unwrap())));
}

#[test]
fn a_capture_holds_the_region_even_if_the_refusal_is_fatal() {
    let sandbox = with_program("region.c", &[]);
    for (ending, failures) in [("return", 3), ("abort", 1)] {
        run(
            &sandbox,
            &format!("--region=8M -o game.larder ./program fragment {ending}"),
        );
        let capture = larder_capture::Capture::open(sandbox.path("game.larder")).unwrap();
        assert!(capture.pools().iter().all(|pool| pool.map.len() >= 6));
        let text = stdout(&sandbox.shell("$LARDER report game.larder"));
        assert!(text.contains("allocations  not tracked"), "{text}");
        let pools = &sandbox.report("game.larder")["pools"];
        assert_eq!(pools[0]["name"], "Region");
        assert_eq!(pools[0]["failures"], failures);
        assert_eq!(pools[1]["name"], "Region at first refusal");
        assert_eq!(pools[1]["failures"], 1);
    }
}

#[test]
fn frames_are_counted() {
    let sandbox = Sandbox::new();
    sandbox.compile("graphics.c", "one.so", &[LIBRARY, &["-DID=1"]].concat());
    sandbox.compile("presents.cpp", "program", &["-DLINKED", "./one.so"]);
    let output = passes(&sandbox, "--region=1M -o game.larder ./program dlsym");
    assert_eq!(
        figure(&output, "frames"),
        Some(stdout(&output).parse().unwrap())
    );
}

#[test]
fn what_cannot_work_is_refused_by_cause() {
    let sandbox = Sandbox::new();
    for (options, code, cause) in [
        ("--region=1M --limit=1M", 2, "cannot be used with '--limit"),
        (
            "--region=1M --reserve=1M",
            2,
            "cannot be used with '--reserve",
        ),
        (
            "--region=1M --stack-depth=20",
            2,
            "cannot be used with '--stack-depth",
        ),
        (
            "--region=1M --track=sampled",
            2,
            "cannot follow blocks in a region",
        ),
        ("--region=1,5G", 2, "a comma is ambiguous"),
        ("--region=0", 125, "it is too small"),
        ("--region=100 -o game.larder", 125, "it is too small"),
        ("--region=16000000T", 125, "the system will not map it"),
    ] {
        let output = run(&sandbox, &format!("{options} echo ran"));
        assert_says(&output, cause);
        assert_eq!((output.status.code(), &*stdout(&output)), (Some(code), ""));
    }
    assert_says(
        &sandbox.shell("LARDER_TRACK=full $LARDER run --region 1M true"),
        "LARDER_TRACK",
    );
    success(sandbox.shell("LARDER_TRACK=full $LARDER run --region '64 mib' --track off true"));
}

fn fits_only_the_larger(name: &str, [small, large]: [&str; 2], complaint: &str) {
    let sandbox = Sandbox::new();
    let run = |prefix: &[&str]| {
        let mut command = sandbox.command(repository().join("workloads/run"));
        command
            .arg(name)
            .args(prefix)
            .env("KEEP", sandbox.path("run"));
        let line = stdout(&success(command.output().unwrap()));
        let read = |file| fs::read_to_string(sandbox.path("run").join(file)).unwrap();
        (
            line.split(' ').nth(1) == Some("0"),
            read("result"),
            read("stderr"),
        )
    };
    let (_, usual, _) = run(&[]);
    let (has_passed, result, errors) = run(&[LARDER, "run", "--region", large, "--"]);
    assert!(has_passed && errors.contains(" 0 requests"), "{errors}");
    assert!(!usual.is_empty() && result == usual);

    let (has_passed, _, errors) = run(&[LARDER, "run", "--region", small, "--"]);
    assert!(!has_passed && errors.contains(complaint), "{errors}");
    assert!(errors.contains("\n  first refused "), "{errors}");
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn lua() {
    fits_only_the_larger("lua", ["4M", "256M"], "not enough memory");
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn sqlite() {
    fits_only_the_larger("sqlite", ["4M", "256M"], "out of memory");
}
