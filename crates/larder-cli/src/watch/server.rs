//! Serves one capture's page, and its updates, to this machine's browser alone.
//!
//! Other users of the machine can reach the port, so every address holds a random token. A web site
//! can reach it too, by pointing a name of its own at 127.0.0.1, so no name is accepted.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::ready;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::rc::Rc;

use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use larder_capture::{Question, Watch};
use tokio::task::{self, JoinHandle, LocalSet};

use crate::failure::Failure;

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<String>;

const TOKEN_BYTES: usize = 16;
/// For a request's line and headers. A browser adds the cookies of every other server on 127.0.0.1.
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 64;
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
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

    /// Serves until that fails, all on this thread. `ending` says how the program has ended, if that
    /// is known.
    pub fn serve(self, watch: Watch, ending: impl Fn() -> Option<String> + 'static) -> Failure {
        let (Self { listener, gate }, watch) = (self, RefCell::new(watch));
        let answer = move |request: &Request, has_token: &Cell<bool>| {
            let (path, query) = match gate.admit(request) {
                Ok(parts) => parts,
                Err((status, reason)) => return refusal(status, reason),
            };
            has_token.set(true);
            match path {
                "" => written("text/html; charset=utf-8", Watch::write_page),
                "update" => match Question::parse(form_urlencoded::parse(query.as_bytes())) {
                    Some(question) => written("application/json", |out| {
                        (watch.borrow_mut()).write_update(&question, ending().as_deref(), out)
                    }),
                    None => refusal(StatusCode::BAD_REQUEST, "The query is malformed."),
                },
                _ => refusal(StatusCode::NOT_FOUND, "There is nothing here."),
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build();
        let Err(error) =
            runtime.and_then(|it| LocalSet::new().block_on(&it, accept(listener, answer)));
        Failure::new(format_args!("cannot serve the page: {error}"))
    }
}

struct Connection {
    task: JoinHandle<hyper::Result<()>>,
    has_token: Rc<Cell<bool>>,
}

async fn accept(
    listener: TcpListener,
    answer: impl Fn(&Request, &Cell<bool>) -> Response + 'static,
) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let (listener, answer) = (
        tokio::net::TcpListener::from_std(listener)?,
        Rc::new(answer),
    );
    let mut http = http1::Builder::new();
    http.max_buf_size(MAX_HEAD_BYTES)
        .half_close(true)
        .title_case_headers(true);
    let mut open = Vec::<Connection>::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
                ) =>
            {
                continue;
            }
            Err(error) => return Err(error),
        };
        open.retain(|it| !it.task.is_finished());
        // To refuse the newest would let idle connections lock the page out.
        if open.len() == MAX_CONNECTIONS {
            let oldest = open.iter().position(|it| !it.has_token.get());
            open.remove(oldest.unwrap_or(0)).task.abort();
        }
        let has_token = Rc::new(Cell::new(false));
        let (answer, shown) = (Rc::clone(&answer), Rc::clone(&has_token));
        let service =
            service_fn(move |request| ready(Ok::<_, Infallible>(answer(&request, &shown))));
        let task = task::spawn_local(http.serve_connection(TokioIo::new(stream), service));
        open.push(Connection { task, has_token });
        // This closes the one that was dropped, and reads what has arrived.
        task::yield_now().await;
    }
}

impl Gate {
    /// The path that follows the token, and the query.
    fn admit<'a>(&self, request: &'a Request) -> Result<(&'a str, &'a str), (StatusCode, &str)> {
        let values = |name| {
            request
                .headers()
                .get_all(name)
                .iter()
                .map(HeaderValue::as_bytes)
        };
        // A browser leaves port 80 out.
        let host = self.host.to_string();
        let host = host.strip_suffix(":80").unwrap_or(&host).as_bytes();
        let is_own = |origin: &[u8]| origin.strip_prefix(b"http://") == Some(host);
        let url = request.uri();
        if !values("Host").eq([host]) || !values("Origin").all(is_own) || url.host().is_some() {
            return Err((
                StatusCode::FORBIDDEN,
                "Only the address 127.0.0.1 is served.",
            ));
        }
        let parts = url
            .path()
            .strip_prefix('/')
            .and_then(|it| it.split_once('/'));
        let Some((_, rest)) = parts.filter(|(token, _)| self.is_token(token)) else {
            return Err((
                StatusCode::FORBIDDEN,
                "Use the whole address that larder printed.",
            ));
        };
        match *request.method() {
            Method::GET | Method::HEAD => Ok((rest, url.query().unwrap_or(""))),
            _ => Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "The capture can only be read.",
            )),
        }
    }

    /// It looks at every byte, so that its time does not tell how many were right.
    fn is_token(&self, given: &str) -> bool {
        let differences = (given.bytes().zip(self.token.bytes())).map(|(a, b)| a ^ b);
        let difference = differences.fold(0, |all, it| std::hint::black_box(all | it));
        given.len() == self.token.len() && difference == 0
    }
}

fn response(status: StatusCode, kind: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    for (name, value) in HEADERS.into_iter().chain([("content-type", kind)]) {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(status: StatusCode, reason: &str) -> Response {
    response(status, "text/plain; charset=utf-8", reason.into())
}

fn written(kind: &'static str, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Response {
    let mut body = Vec::new();
    match write(&mut body).and_then(|()| String::from_utf8(body).map_err(io::Error::other)) {
        Ok(body) => response(StatusCode::OK, kind, body),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}
