//! Debug files from a server, which the test itself is.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use crate::support::{Sandbox, assert_says, stdout, success};

const PATH: &str = "/buildid/c0ffee42/debuginfo";

/// Serves one file, and reports each request's path before it answers.
fn serve(file: Vec<u8>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let (report, requests) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = if path == PATH {
                (200, &file[..])
            } else {
                (404, &[][..])
            };
            let _ = report.send(path.to_owned());
            let head = format!(
                "HTTP/1.0 {status} -\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    (url, requests)
}

fn larder(sandbox: &Sandbox, urls: &str, arguments: &str) -> Output {
    let script = format!(
        "no_proxy='*' DEBUGINFOD_CACHE_PATH=cache DEBUGINFOD_URLS='{urls}' $LARDER {arguments}"
    );
    success(sandbox.shell(&script))
}

#[test]
#[ignore = "needs curl"]
fn a_stripped_program_gets_its_lines_from_the_server_that_is_named() {
    let sandbox = Sandbox::new();
    success(sandbox.shell(
        "echo 'void *malloc(); int main(void) { return !malloc(900000); }' > game.c
         cc -g -w -Wl,--build-id=0xc0ffee42 game.c -o whole && strip whole -o game",
    ));
    let has_lines =
        || stdout(&larder(&sandbox, "", "report game.larder")).contains("main at game.c:1");
    larder(&sandbox, "", "run --track=full -o game.larder ./game");
    assert!(!has_lines() && !sandbox.path("cache").exists());

    let (wrong, _) = serve(b"<html>Please sign in</html>".into());
    assert_says(
        &larder(&sandbox, &wrong, "symbolize game.larder"),
        "something other than",
    );
    assert!(!has_lines());

    let (right, requests) = serve(fs::read(sandbox.path("whole")).unwrap());
    larder(
        &sandbox,
        &format!("{wrong} {right}"),
        "symbolize game.larder",
    );
    assert!(has_lines() && requests.try_iter().filter(|it| it == PATH).count() == 1);

    // Both the file and the misses are remembered.
    larder(&sandbox, &right, "run --track=full -o game.larder ./game");
    assert!(has_lines() && requests.try_iter().count() == 0);
}
