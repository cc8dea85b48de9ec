//! Says what takes so long, where standard error is a terminal.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::plain::plain;

/// Quicker work would only make the line flicker.
const PATIENCE: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_millis(100);

/// Does `work`, which must print nothing, under a spinner with the words `doing`.
pub fn during<T>(doing: impl ToString, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let doing = plain(doing);
    thread::scope(|scope| {
        let (_working, end) = mpsc::channel();
        // The work does not depend on being shown.
        let _ = thread::Builder::new().spawn_scoped(scope, move || spin(doing, &end));
        work()
    })
}

fn spin(doing: String, end: &Receiver<()>) {
    let start = Instant::now();
    let goes_on_after = |time| end.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on_after(PATIENCE) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        .with_elapsed(start.elapsed())
        .with_message(doing);
    spinner.tick();
    while goes_on_after(TICK) {
        spinner.tick();
    }
    spinner.finish_and_clear();
}
