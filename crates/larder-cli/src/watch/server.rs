//! Serves one capture's page, and its updates, to this machine's browser alone.
//!
//! Other users of the machine can reach the port, so every address holds a random token. A web site
//! can reach it too, by pointing a name of its own at 127.0.0.1, so no name is accepted.

use std::io::{self, Cursor};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use larder_capture::{Question, Watch};
use tiny_http::{Header, Method, Request};

use crate::failure::Failure;

type Response = tiny_http::Response<Cursor<Vec<u8>>>;

const TOKEN_BYTES: usize = 16;
/// How many threads send answers to those who have the token.
const ANSWERING_THREADS: usize = 4;
const HEADERS: [(&str, &str); 5] = [
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", "frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
];

pub struct Server {
    listener: TcpListener,
    gate: Gate,
}

/// What a request must show.
struct Gate {
    host: SocketAddr,
    token: String,
}

impl Server {
    /// It starts no thread. Requests wait until it serves.
    pub fn listen(port: Option<u16>) -> Result<Self, Failure> {
        let wanted = SocketAddr::from((Ipv4Addr::LOCALHOST, port.unwrap_or(0)));
        let cannot = |error| Failure::new(format_args!("cannot listen on {wanted}: {error}"));
        let listener = TcpListener::bind(wanted).map_err(cannot)?;
        let host = listener.local_addr().map_err(cannot)?;
        let mut random = [0; TOKEN_BYTES];
        getrandom::fill(&mut random)
            .map_err(|error| Failure::new(format_args!("cannot make a token: {error}")))?;
        let token = format!("{:032x}", u128::from_le_bytes(random));
        let gate = Gate { host, token };
        Ok(Self { listener, gate })
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.gate.host, self.gate.token)
    }

    /// Serves until that fails. `ending` says how the program has ended, if that is known.
    pub fn serve(self, mut watch: Watch, ending: impl Fn() -> Option<String>) -> Failure {
        let stopped = |error| Failure::new(format_args!("cannot serve the page: {error}"));
        let server = match tiny_http::Server::from_listener(self.listener, None) {
            Ok(server) => server,
            Err(error) => return stopped(error),
        };
        // A client without the token that does not read must not hold up the page.
        let (answers, refusals) = match (responders(ANSWERING_THREADS), responders(1)) {
            (Ok(answers), Ok(refusals)) => (answers, refusals),
            (Err(error), _) | (_, Err(error)) => return stopped(error.into()),
        };
        loop {
            let request = match server.recv() {
                Ok(request) => request,
                Err(error) => return stopped(error.into()),
            };
            let admitted = self.gate.admit(&request);
            let queue = if admitted.is_ok() {
                &answers
            } else {
                &refusals
            };
            let response = match admitted {
                Ok(("", _)) => written("text/html; charset=utf-8", Watch::write_page),
                Ok(("update", query)) => {
                    match Question::parse(form_urlencoded::parse(query.as_bytes())) {
                        Some(question) => written("application/json", |out| {
                            watch.write_update(&question, ending().as_deref(), out)
                        }),
                        None => refusal(400, "The query is malformed."),
                    }
                }
                Ok(_) => refusal(404, "There is nothing here."),
                Err(refusal) => refusal,
            };
            let _ = queue.send((request, response));
        }
    }
}

/// Starts threads that send the responses which they are given.
fn responders(threads: usize) -> io::Result<mpsc::Sender<(Request, Response)>> {
    let (sender, receiver) = mpsc::channel::<(Request, Response)>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..threads {
        let receiver = Arc::clone(&receiver);
        let next = move || receiver.lock().ok()?.recv().ok();
        thread::Builder::new().spawn(move || {
            while let Some((request, response)) = next() {
                let _ = request.respond(response);
            }
        })?;
    }
    Ok(sender)
}

impl Gate {
    /// The path that follows the token, and the query.
    fn admit<'a>(&self, request: &'a Request) -> Result<(&'a str, &'a str), Response> {
        let values = |name| {
            let named = (request.headers().iter()).filter(move |it| it.field.equiv(name));
            Vec::from_iter(named.map(|it| it.value.as_str()))
        };
        // A browser leaves port 80 out.
        let host = self.host.to_string();
        let host = host.strip_suffix(":80").unwrap_or(&host);
        let is_own = |origin: &&str| origin.strip_prefix("http://") == Some(host);
        if values("Host") != [host] || !values("Origin").iter().all(is_own) {
            return Err(refusal(403, "Only the address 127.0.0.1 is served."));
        }
        let url = request.url();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let parts = path.strip_prefix('/').and_then(|it| it.split_once('/'));
        let Some((_, rest)) = parts.filter(|(token, _)| self.is_token(token)) else {
            return Err(refusal(403, "Use the whole address that larder printed."));
        };
        match request.method() {
            Method::Get | Method::Head => Ok((rest, query)),
            _ => Err(refusal(405, "The capture can only be read.")),
        }
    }

    /// It looks at every byte, so that its time does not tell how many were right.
    fn is_token(&self, given: &str) -> bool {
        let differences = (given.bytes().zip(self.token.bytes())).map(|(a, b)| a ^ b);
        let difference = differences.fold(0, |all, it| std::hint::black_box(all | it));
        given.len() == self.token.len() && difference == 0
    }
}

fn response(status: u16, kind: &str, body: Vec<u8>) -> Response {
    let headers = HEADERS.into_iter().chain([("Content-Type", kind)]);
    let headers = headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    let len = Some(body.len());
    Response::new(
        status.into(),
        headers.collect(),
        Cursor::new(body),
        len,
        None,
    )
    .with_chunked_threshold(usize::MAX)
}

fn refusal(status: u16, reason: &str) -> Response {
    response(status, "text/plain; charset=utf-8", reason.into())
}

fn written(kind: &str, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Response {
    let mut body = Vec::new();
    match write(&mut body) {
        Ok(()) => response(200, kind, body),
        Err(error) => refusal(500, &error.to_string()),
    }
}
