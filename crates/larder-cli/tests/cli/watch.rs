//! `larder watch` and `larder run --watch`, on a game that plays only when it is told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use serde_json::Value;

use crate::support::{LARDER, Sandbox, assert_says, repository, success};

const DEADLINE: Duration = Duration::from_secs(300);

fn with_game() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("graphics.c", "sdl.so", &["-shared", "-fPIC", "-DID=1"]);
    sandbox.compile("stepped.c", "game", &["-g", "./sdl.so"]);
    sandbox
}

fn eventually<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A command that serves a page.
struct Served {
    child: Child,
    output: BufReader<io::PipeReader>,
    host: String,
    /// With the token.
    path: String,
}

impl Served {
    fn start(mut command: Command) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        command.stdin(Stdio::piped());
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let mut this = Self {
            child: command.spawn().unwrap(),
            output: BufReader::new(reader),
            host: String::new(),
            path: String::new(),
        };
        drop(command);
        let line = this.line_with("http://");
        let address = line.trim_end().split_once("http://").unwrap().1;
        let (host, path) = address.split_at(address.find('/').unwrap());
        (this.host, this.path) = (host.into(), path.into());
        this
    }

    fn line_with(&mut self, words: &str) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        let found = lines.find(|line| line.contains(words));
        found.unwrap_or_else(|| panic!("it never said {words:?}"))
    }

    fn tell(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The status, and all that follows it.
    fn request(&self, line: &str, headers: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let request = format!("{line} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.request(&format!("GET {path}"), &format!("Host: {}\r\n", self.host))
    }

    fn update_where(&self, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || {
            let (_, answer) = self.get(&format!("{}update", self.path));
            let body = answer.split_once("\r\n\r\n").unwrap().1;
            Some(serde_json::from_str(body).unwrap()).filter(&is_it)
        })
    }

    fn update_after(&self, frames: u64) -> Value {
        self.update_where("the frames", |it| it["figures"]["shown"]["end"] == frames)
    }

    fn end_by(&mut self, signal: i32) -> ExitStatus {
        // SAFETY: it touches no memory, and the child has not been waited for.
        unsafe { libc::kill(self.child.id() as i32, signal) };
        eventually("its end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn watch(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.command(LARDER);
    command.args(["watch", "game.larder"]).args(flags);
    command
}

#[test]
fn only_its_own_address_is_served() {
    let sandbox = Sandbox::new();
    sandbox.write("secret", "secret", 0o600);
    let [served, other] = [(); 2].map(|()| Served::start(watch(&sandbox, &["--no-open"])));
    let (host, path) = (&served.host, &served.path);
    assert_ne!(*path, other.path);

    let port: u16 = host.strip_prefix("127.0.0.1:").unwrap().parse().unwrap();
    let listening = format!(" 0100007F:{port:04X} 00000000:0000 0A ");
    assert!((fs::read_to_string("/proc/net/tcp").unwrap()).contains(&listening));

    let (status, page) = served.get(path);
    assert!(status == 200 && page.contains("<script") && page.contains("no-referrer"));
    assert!(!page.contains("Access-Control"));
    let shorter = format!("{}/", &path[..path.len() - 2]);
    for wrong in ["/", "//", "/update", "/secret", &other.path, &shorter] {
        assert_eq!(served.get(wrong).0, 403, "{wrong}");
    }
    for wrong in ["secret", "../secret", "%2e%2e/secret", "game.larder"] {
        assert_eq!(served.get(&format!("{path}{wrong}")).0, 404, "{wrong}");
    }
    for query in ["file=secret", "seen=-1", "held=5", "baseline"] {
        let status = served.get(&format!("{path}update?{query}")).0;
        assert_eq!(status, 400, "{query}");
    }
    for headers in [
        String::new(),
        format!("Host: localhost:{port}\r\n"),
        format!("Host: 127.0.0.1.site.invalid:{port}\r\n"),
        format!("Host: {host}\r\nHost: site.invalid\r\n"),
        format!("Host: {host}\r\nOrigin: http://site.invalid\r\n"),
    ] {
        let status = served.request(&format!("GET {path}"), &headers).0;
        assert_eq!(status, 403, "{headers}");
    }
    let own = format!("Host: {host}\r\n");
    let elsewhere = format!("GET http://site.invalid{path}");
    assert_eq!(served.request(&elsewhere, &own).0, 403);
    assert_eq!(served.request(&format!("POST {path}update"), &own).0, 405);

    // Neither a client that says nothing, nor one that never ends its request, holds the page up.
    let mut unfinished = TcpStream::connect(host).unwrap();
    let request = b"POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n";
    unfinished.write_all(request).unwrap();
    let _silent = TcpStream::connect(host).unwrap();
    served.update_where("an answer", |it| it["state"] == "waiting");

    let taken = watch(&sandbox, &["--no-open", "--port", &port.to_string()]).output();
    assert_says(&taken.unwrap(), &format!("cannot listen on {host}"));
}

#[test]
fn requests_and_connections_are_bounded() {
    let sandbox = Sandbox::new();
    let served = Served::start(watch(&sandbox, &["--no-open"]));
    let (host, path) = (&served.host, &served.path);
    let connect = || {
        let stream = TcpStream::connect(host).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream
    };
    let ask = |mut stream: &TcpStream, request: &str| {
        stream.write_all(request.as_bytes()).unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        Vec::from_iter(lines.take_while(|it| !it.is_empty())).remove(0)
    };

    let head = format!("HEAD {path} HTTP/1.1\r\nHost: {host}\r\n");
    let cookie = |bytes: usize| format!("{head}Cookie: {}", "a".repeat(bytes - head.len() - 8));
    assert!(ask(&connect(), &(cookie(60 << 10) + "\r\n\r\n")).contains(" 200 "));
    assert!(ask(&connect(), &cookie(64 << 10)).contains(" 431 "));
    assert!(ask(&connect(), &format!("{head}{}\r\n", "A: b\r\n".repeat(100))).contains(" 431 "));

    let page = connect();
    assert!(ask(&page, &format!("{head}\r\n")).contains(" 200 "));
    let idle = Vec::from_iter((0..100).map(|_| connect()));
    for mut closed in &idle[..100 - 63] {
        assert_eq!(closed.read(&mut [0]).unwrap(), 0);
    }
    for open in [&page, &idle[99], &connect()] {
        assert!(ask(open, &format!("{head}\r\n")).contains(" 200 "));
    }
}

#[test]
fn what_is_no_capture_is_refused_at_once() {
    let sandbox = Sandbox::new();
    for (make, cause) in [
        ("echo notes >game.larder", "not a Larder capture"),
        ("rm game.larder; mkfifo game.larder", "not a regular file"),
    ] {
        success(sandbox.shell(make));
        let output = watch(&sandbox, &["--no-open"]).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_says(&output, cause);
    }
}

#[test]
fn the_browser_is_opened_unless_that_is_declined() {
    let sandbox = Sandbox::new();
    sandbox.write("browser", "#!/bin/sh\necho \"$1\" >>opened\n", 0o700);
    let commands = [
        watch(&sandbox, &["--no-open"]),
        sandbox.larder(&["--watch", "--no-open", "true"]),
        watch(&sandbox, &[]),
        sandbox.larder(&["--watch", "true"]),
    ];
    let all = commands.map(|mut command| {
        command.env("BROWSER", sandbox.path("browser"));
        Served::start(command)
    });
    let opened = eventually("the browser", || {
        let opened = fs::read_to_string(sandbox.path("opened")).ok()?;
        let has = |it: &Served| opened.contains(&format!("http://{}{}\n", it.host, it.path));
        all[2..].iter().all(has).then(|| opened.lines().count())
    });
    assert_eq!(opened, 2);
}

#[test]
fn a_watched_run_serves_on_and_then_ends_as_the_program_did() {
    let sandbox = with_game();
    let mut served = Served::start(sandbox.larder(&["--watch", "--no-open", "./game"]));
    served.tell("level 20");
    let update = served.update_after(20);
    let data = &update["figures"]["data"];
    assert_eq!(data["report"]["level"], "full");
    assert!(data["sites"]["tree"].to_string().contains("spawn_enemy"));
    assert!(!data["report"]["warnings"].to_string().contains("truncated"));

    served.tell("exit 3");
    served.line_with("still serving");
    let update = served.update_where("the end", |it| it["state"] == "ended");
    assert_eq!(update["ending"], "exited with code 3");
    let capture = std::path::Path::new(update["file"].as_str().unwrap());
    assert!(capture.exists());
    assert_eq!(served.end_by(libc::SIGINT).code(), Some(3));
    assert!(!capture.parent().unwrap().exists());
}

#[test]
fn a_launchers_game_is_followed_and_a_run_that_is_told_to_end_does() {
    let sandbox = with_game();
    let launcher = ["--watch", "--no-open", "-o", "run.larder", "sh", "-c"];
    let mut command = sandbox.larder(&launcher);
    command.arg("./game; read next");
    let mut served = Served::start(command);
    served.tell("play 7");
    let update = served.update_after(7);
    assert_eq!(update["figures"]["data"]["report"]["command"][0], "./game");
    served.tell("exit 0");
    served.update_where("the game's end", |it| it["state"] == "ended");
    assert_eq!(served.end_by(libc::SIGTERM).signal(), Some(libc::SIGTERM));
    assert!(sandbox.path("run.larder").exists());
}

#[test]
#[ignore = "needs Chromium, Firefox, Node.js and puppeteer-core"]
fn a_browser_follows_a_running_game() {
    let sandbox = with_game();
    let tests = repository().join("crates/larder-capture/tests/browser/live.test.mjs");
    for browser in ["chromium", "firefox"] {
        let mut node = sandbox.command("node");
        node.arg(&tests).env("LARDER", LARDER);
        let output = node.env("BROWSER_UNDER_TEST", browser).output();
        success(output.expect("node is not installed"));
    }
}
