//! Counts at their limit, which real pointers would take many seconds to reach.

#![cfg(unix)]

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::{env, panic, thread};

use super::counts::{Counts, MAX_REFERENCES};

const CHILD_VARIABLE: &str = "LARDER_TEST_OVERFLOW";
const SIGABRT: i32 = 6;

fn aborts_past_the_limit(add: fn(&Counts)) {
    if env::var_os(CHILD_VARIABLE).is_some() {
        return loom::model(move || {
            let counts = Counts::new(MAX_REFERENCES - 1);
            add(&counts);
            eprintln!("reached {}", counts.strong.get());
            panic::catch_unwind(panic::AssertUnwindSafe(|| add(&counts))).ok();
        });
    }
    let child = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(CHILD_VARIABLE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&child.stderr);
    assert_eq!(child.status.signal(), Some(SIGABRT), "{said}");
    assert!(said.contains("reached 2147483648"), "{said}");
    assert!(said.contains("more than 2147483648 references"), "{said}");
}

#[test]
fn one_clone_too_many_aborts() {
    aborts_past_the_limit(|counts| counts.strong.retain());
}

#[test]
fn one_upgrade_too_many_aborts() {
    aborts_past_the_limit(|counts| assert!(counts.upgrade()));
}
