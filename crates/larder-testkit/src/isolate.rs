//! Runs one test in a process of its own.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use crate::launcher;

const CHILD_VARIABLE: &str = "LARDER_TEST_CHILD";
/// Printed by the child, so that one that ran no test, or left early, does not pass.
const FINISHED: &str = "the isolated test ran to its end";
/// Far above any test's time on a loaded machine: it only turns a deadlock into a failure.
const PATIENCE: Duration = Duration::from_secs(600);

/// Runs `test` in a new process of this test binary, where it has process-wide state to itself.
///
/// Call it as the whole body of a `#[test]`. It panics, with the child's output, if the child
/// fails, dies or hangs. To debug a test in place, set `LARDER_TEST_CHILD` and run it alone.
pub fn isolated(test: impl FnOnce()) {
    if env::var_os(CHILD_VARIABLE).is_some() {
        test();
        return println!("{FINISHED}");
    }
    run_child(this_test().env(CHILD_VARIABLE, "1"));
}

/// Runs `test` for each number below `count`, each time as the only thread of a new process.
pub fn isolated_each(count: usize, test: impl FnOnce(usize)) {
    if let Ok(case) = env::var(CHILD_VARIABLE) {
        test(case.parse().expect("a case's number"));
        return println!("{FINISHED}");
    }
    for case in 0..count {
        run_child(
            this_test()
                .arg("--test-threads=1")
                .env(CHILD_VARIABLE, case.to_string()),
        );
    }
}

/// A command that runs the calling test alone, under the same emulator if there is one.
pub fn this_test() -> Command {
    let this_thread = thread::current();
    let name = this_thread.name().expect("a test's thread has its name");
    let mut command = launcher(&env::current_exe().expect("the test binary's path"));
    command.args([name, "--exact", "--include-ignored", "--nocapture"]);
    command
}

fn run_child(command: &mut Command) {
    let (mut reader, writer) = io::pipe().expect("a pipe");
    let mut child = command
        .stdout(writer.try_clone().expect("a second end of the pipe"))
        .stderr(writer)
        .spawn()
        .expect("the test binary starts");
    // The pipe ends only when the command has let go of it too.
    command.stdout(Stdio::null()).stderr(Stdio::null());

    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut output = Vec::new();
        let read = reader.read_to_end(&mut output);
        sender.send(read.map(|_| output)).ok();
    });
    let output = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        println!("{command:?} still runs after {PATIENCE:?}: killing it");
        child.kill().expect("the child can be killed");
        let last_words = receiver.recv_timeout(Duration::from_secs(5));
        last_words.unwrap_or(Ok(Vec::new()))
    });
    let status = child.wait().expect("the child's status");
    let output = output.expect("the child's output");
    let output = String::from_utf8_lossy(&output);
    print!("{output}");
    assert!(status.success(), "the isolated test failed ({status})");
    assert!(output.contains(FINISHED), "the isolated test left early");
}
