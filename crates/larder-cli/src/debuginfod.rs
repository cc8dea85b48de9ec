//! Downloads debug files from the servers that `DEBUGINFOD_URLS` names. There is no default server.
//!
//! `curl` does the transfer, since it knows the system's certificates and proxies. The files go
//! into the cache that debuggers use.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

use object::{Object, ReadCache};
use tempfile::NamedTempFile;

use crate::output;

/// A file that no server had is not asked for again so soon.
const MISS_LASTS: Duration = Duration::from_secs(600);
const SILENT_SECONDS: u64 = 30;
const MOST_BYTES: u64 = 8 << 30;
/// curl's statuses for an answer of 400 or more, for a `file:` that is not there, and for one that
/// is too large.
const NOT_SERVED: [i32; 3] = [22, 37, 63];

pub struct Client {
    servers: Vec<Server>,
    cache: PathBuf,
    silent_seconds: u64,
    most_bytes: u64,
}

struct Server {
    url: String,
    /// It could not be reached, and is not asked again.
    has_failed: OnceLock<()>,
}

impl Client {
    /// None unless the environment names a server.
    pub fn from_environment() -> Option<Self> {
        let server = |url: &str| Server {
            url: url.trim_end_matches('/').to_owned(),
            has_failed: OnceLock::new(),
        };
        let list = env::var("DEBUGINFOD_URLS").ok()?;
        // Words such as `ima:enforcing` are options of elfutils.
        let urls = list.split_whitespace().filter(|it| !it.starts_with("ima:"));
        let servers = Vec::from_iter(urls.map(server));
        if servers.is_empty() {
            return None;
        }
        let Some(cache) = cache_folder() else {
            output::warn(
                "debuginfod is not used: set DEBUGINFOD_CACHE_PATH to a folder for its files",
            );
            return None;
        };
        let number = |name| env::var(name).ok()?.parse().ok().filter(|&it| it > 0);
        Some(Self {
            servers,
            cache,
            silent_seconds: number("DEBUGINFOD_TIMEOUT").unwrap_or(SILENT_SECONDS),
            most_bytes: number("DEBUGINFOD_MAXSIZE").unwrap_or(MOST_BYTES),
        })
    }

    pub fn fetch(&self, build_id: &[u8]) -> Option<PathBuf> {
        let id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let file = self.cache.join(&id).join("debuginfo");
        if is_debug_file(&file, build_id) {
            return Some(file);
        }
        // A miss is noted for each server, so that a newly named one is asked at once.
        let misses = file.with_file_name("larder-misses");
        let age = || fs::metadata(&misses).ok()?.modified().ok()?.elapsed().ok();
        let noted = age()
            .filter(|&age| age < MISS_LASTS)
            .and_then(|_| fs::read_to_string(&misses).ok());
        let mut missed = Vec::from_iter(noted.iter().flat_map(|it| it.lines()));
        let known = missed.len();
        for server in &self.servers {
            if server.has_failed.get().is_some() || missed.contains(&server.name()) {
                continue;
            }
            match self.download(
                &format!("{}/buildid/{id}/debuginfo", server.url),
                &file,
                build_id,
            ) {
                Ok(true) => return Some(file),
                Ok(false) => missed.push(server.name()),
                Err(error) if server.has_failed.set(()).is_ok() => {
                    output::warn(format_args!(
                        "no debug files from {}: {error}",
                        server.name()
                    ));
                }
                Err(_) => {}
            }
        }
        if missed.len() > known {
            let _ = fs::write(&misses, missed.join("\n"));
        }
        None
    }

    /// False if the server lacks the file.
    fn download(&self, url: &str, file: &Path, build_id: &[u8]) -> io::Result<bool> {
        let folder = file.parent().unwrap_or(&self.cache);
        let in_cache =
            |error| io::Error::other(format!("cannot write to {}: {error}", folder.display()));
        fs::create_dir_all(folder).map_err(in_cache)?;
        let draft = NamedTempFile::new_in(folder)
            .map_err(in_cache)?
            .into_temp_path();
        let [seconds, bytes] = [self.silent_seconds, self.most_bytes].map(|it| it.to_string());
        let outcome = Command::new("curl")
            .args([
                "--disable",
                "--silent",
                "--show-error",
                "--fail",
                "--globoff",
                "--location",
            ])
            .args([
                "--proto",
                "=http,https,file",
                "--proto-redir",
                "=http,https",
            ])
            .args(["--connect-timeout", &seconds, "--max-filesize", &bytes])
            .args(["--speed-time", &seconds, "--speed-limit", "1024"])
            .args(["--write-out", "%{http_code}", "--url", url, "--output"])
            .arg(&draft)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| io::Error::other(format!("cannot run curl: {error}")))?;
        match outcome.status.code() {
            Some(0) if is_debug_file(&draft, build_id) => Ok(draft.persist(file).map(|()| true)?),
            Some(0) => Err(io::Error::other(
                "it sent something other than the file that was asked for",
            )),
            Some(code)
                if NOT_SERVED.contains(&code)
                    && matches!(&*outcome.stdout, b"404" | b"200" | b"000") =>
            {
                Ok(false)
            }
            _ => Err(io::Error::other(
                String::from_utf8_lossy(&outcome.stderr).trim(),
            )),
        }
    }
}

impl Server {
    /// Without a password.
    fn name(&self) -> &str {
        self.url.rsplit('@').next().unwrap_or_default()
    }
}

fn is_debug_file(path: &Path, build_id: &[u8]) -> bool {
    fs::File::open(path).is_ok_and(|file| {
        let data = ReadCache::new(file);
        object::File::parse(&data).is_ok_and(|it| it.build_id() == Ok(Some(build_id)))
    })
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    variable("DEBUGINFOD_CACHE_PATH").or_else(|| {
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Some(caches?.join("debuginfod_client"))
    })
}
