//! To its caller, `larder run` behaves as the program would.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::{LARDER, Sandbox, stderr, stdout, success};

#[test]
fn streams_and_exit_code() {
    let output =
        Sandbox::new().shell("echo in | $LARDER run -q -- sh -c 'cat; echo err >&2; exit 42'");
    assert_eq!(
        (stdout(&output), stderr(&output)),
        ("in\n".into(), "err\n".into())
    );
    assert_eq!(output.status.code(), Some(42));
}

#[test]
fn arguments_arrive_untouched() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.larder(&["printf", "%s|", "--quiet", "--", "", "a b"]);
    let output = success(command.arg(OsStr::from_bytes(b"\xff")).output().unwrap());
    assert_eq!(output.stdout, b"--quiet|--||a b|\xff|");
    assert_eq!(stdout(&sandbox.run(&["sh", "-c", "echo $0"])), "sh\n");
}

#[test]
fn death_by_signal() {
    for signal in [
        libc::SIGTERM,
        libc::SIGKILL,
        libc::SIGSEGV,
        libc::SIGPIPE,
        libc::SIGINT,
    ] {
        let script = format!("ulimit -c 0; kill -{signal} $$");
        let sandbox = Sandbox::new();
        let mut command = sandbox.larder(&["sh", "-c", &script]);
        // A shell's background jobs inherit an ignored SIGINT.
        let heed = move || {
            // SAFETY: the default action runs none of our code.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` may be called between fork and exec.
        let output = unsafe { command.pre_exec(heed) }.output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
    }
}

#[test]
fn signal_state_and_descriptors_are_the_callers() {
    let sandbox = Sandbox::new();
    for probe in [
        "grep -E '^Sig(Blk|Ign)' /proc/self/status",
        "ls /proc/self/fd",
    ] {
        for setup in ["", "trap '' PIPE HUP; exec <&- 7>/dev/null;"] {
            let direct = success(sandbox.shell(&format!("{setup} exec {probe}")));
            let under = success(sandbox.shell(&format!("{setup} exec $LARDER run {probe}")));
            assert_eq!(stdout(&direct), stdout(&under));
        }
    }
}

#[test]
fn exit_code_survives_ignored_sigchld_and_unwritable_stderr() {
    let script = "env --ignore-signal=CHLD $LARDER run sh -c 'exit 5' 2>/dev/full";
    assert_eq!(Sandbox::new().shell(script).status.code(), Some(5));
}

/// `./subject listen` under `larder run`.
struct Listener {
    larder: Child,
    lines: BufReader<ChildStdout>,
}

impl Listener {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.larder(&["-q", "./subject", "listen"]);
        let mut larder = command
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(larder.stdout.take().unwrap());
        let mut listener = Self { larder, lines };
        assert_eq!(listener.line(), "ready\n");
        listener
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        line
    }

    fn send(&self, signal: i32) {
        // SAFETY: it touches no memory.
        assert_eq!(unsafe { libc::kill(self.larder.id() as i32, signal) }, 0);
    }

    fn expect_delivery(&mut self, signal: i32) {
        self.send(signal);
        assert_eq!(self.line(), format!("got {signal}\n"));
    }

    fn finish(mut self) {
        self.expect_delivery(libc::SIGTERM);
        assert_eq!(self.larder.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn signals_reach_the_program() {
    let sandbox = Sandbox::with_subject();
    let mut listener = Listener::start(&sandbox);
    for signal in [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGUSR1,
        libc::SIGWINCH,
        libc::SIGRTMIN(),
    ] {
        listener.expect_delivery(signal);
    }
    listener.finish();
}

#[test]
fn a_signal_to_the_group_arrives_once_and_hides_no_later_one() {
    let sandbox = Sandbox::with_subject();
    let mut listener = Listener::start(&sandbox);
    // Two of the last kind never merge, so a second copy would always show.
    for signal in [libc::SIGINT, libc::SIGUSR1, libc::SIGRTMIN()].repeat(5) {
        listener.expect_delivery(libc::SIGRTMIN() + 1);
        // SAFETY: it touches no memory.
        unsafe { libc::killpg(listener.larder.id() as i32, signal) };
        assert_eq!(listener.line(), format!("got {signal}\n"));
        // Lower numbers come first, so `larder` is done with that signal once this has arrived.
        listener.expect_delivery(libc::SIGRTMIN() + 1);
        listener.expect_delivery(signal);
    }
    listener.finish();
}

#[test]
fn job_control_stops_and_continues_both() {
    let sandbox = Sandbox::with_subject();
    let mut listener = Listener::start(&sandbox);
    listener.send(libc::SIGTSTP);
    let mut status = 0;
    // SAFETY: `status` is writable.
    unsafe { libc::waitpid(listener.larder.id() as i32, &mut status, libc::WUNTRACED) };
    assert!(libc::WIFSTOPPED(status) && libc::WSTOPSIG(status) == libc::SIGTSTP);
    listener.expect_delivery(libc::SIGCONT);
    listener.finish();
}

#[test]
fn sigkill_takes_the_program_too() {
    let sandbox = Sandbox::with_subject();
    let mut listener = Listener::start(&sandbox);
    let start = std::time::Instant::now();
    listener.larder.kill().unwrap();
    listener.larder.wait().unwrap();
    assert_eq!(listener.line(), "");
    assert!(
        start.elapsed().as_secs() < 200,
        "it lived until its own alarm"
    );
}

#[test]
fn ctrl_c_arrives_once() {
    let sandbox = Sandbox::with_subject();
    sandbox.compile("terminal.c", "terminal", &[]);
    let mut command = sandbox.command(sandbox.path("terminal"));
    let output = success(
        command
            .args([LARDER, "run", "./subject", "listen"])
            .output()
            .unwrap(),
    );
    assert_eq!(
        stdout(&output),
        format!("ready\n{}got 15\n", "got 2\n".repeat(10))
    );
}

#[test]
fn closing_standard_output_is_seen_at_once() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.larder(&["-q", "sh", "-c", "exec >&-; timeout 300 cat >/dev/null"]);
    let mut larder = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    larder
        .stdout
        .take()
        .unwrap()
        .read_to_end(&mut Vec::new())
        .unwrap();
    assert!(larder.wait().unwrap().success());
}

#[test]
fn a_child_that_outlives_the_run_still_starts_programs_on_larder() {
    let sandbox = Sandbox::with_subject();
    let script = "exec 3<&0; (read go <&3; ./subject; echo $?) &";
    let mut command = sandbox.larder(&["-q", "sh", "-c", script]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut larder = command.spawn().unwrap();
    let gate = larder.stdin.take();
    assert!(larder.wait().unwrap().success());
    drop(gate);
    let output = larder.wait_with_output().unwrap();
    assert_eq!(
        (stdout(&output), stderr(&output)),
        ("0\n".into(), String::new())
    );
}

#[test]
fn an_existing_preload_is_kept() {
    let sandbox = Sandbox::with_subject();
    sandbox.compile("early.c", "early.so", &["-shared", "-fPIC"]);
    let script = "./subject && grep -q early.so /proc/self/maps && echo $LD_PRELOAD";
    let output = sandbox
        .larder(&["sh", "-c", script])
        .env("LD_PRELOAD", "./early.so")
        .output();
    assert!(stdout(&success(output.unwrap())).ends_with(".so:./early.so\n"));
}

#[test]
fn runs_nest() {
    success(Sandbox::with_subject().run(&[LARDER, "run", "./subject"]));
}
