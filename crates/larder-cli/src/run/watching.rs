//! `larder run --watch`: serves the capture's page while the program runs, and after it.

use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::signals::{self, SignalSet, spawn_without_signals};
use super::supervise::Ending;
use super::tracking::{self, Captures};
use super::{Failure, say};
use crate::watch::{self, Server, browser};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Follow the program in the browser. Without -o, the capture is not kept
    #[arg(long, group = "recording")]
    watch: bool,

    /// With --watch, only print the page's address, and leave the browser alone
    #[arg(long, requires = "watch")]
    no_open: bool,

    /// With --watch, listen on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", requires = "watch")]
    port: Option<u16>,
}

impl Options {
    /// If the page needs a capture and none was asked for, names one in a new temporary folder.
    pub fn choose_capture(
        &self,
        tracking: &mut tracking::Options,
    ) -> Result<Option<TempDir>, Failure> {
        if !self.watch || tracking.output.is_some() {
            return Ok(None);
        }
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let mut folder = tempfile::Builder::new();
        let folder = folder.prefix("larder-").permissions(private).tempdir();
        let folder = folder.map_err(Failure::cannot("make a folder for the capture"))?;
        tracking.output = Some(folder.path().join("watched.larder"));
        Ok(Some(folder))
    }
}

pub struct Watching {
    address: String,
    /// How the program ended, in words for the page.
    ending: Arc<OnceLock<String>>,
}

impl Watching {
    pub fn start(options: &Options, captures: Option<&Captures>) -> Result<Option<Self>, Failure> {
        let Some(captures) = captures.filter(|_| options.watch) else {
            return Ok(None);
        };
        let own = |failure: crate::failure::Failure| Failure::own(failure.to_string());
        let watch = watch::follow(&captures.path).map_err(own)?;
        let server = Server::listen(options.port).map_err(own)?;
        let (address, ending) = (server.address(), Arc::<OnceLock<String>>::default());
        say(format_args!("watching at {address}"));
        if let Some(opening) = (!options.no_open).then(|| browser::open(&address)) {
            let _ = spawn_without_signals(|| opening.warn_of_failure());
        }
        let told = Arc::clone(&ending);
        spawn_without_signals(move || say(server.serve(watch, move || told.get().cloned())))
            .map_err(Failure::cannot("serve the page"))?;
        Ok(Some(Self { address, ending }))
    }

    /// Serves on after the program, until a signal says to stop. All signals are blocked.
    pub fn outlast(self, ending: &Ending, is_capture_temporary: bool) {
        self.ending.get_or_init(|| match ending.status.signal() {
            Some(signal) => format!("died of signal {signal} ({})", signals::describe(signal)),
            None => format!("exited with code {}", ending.status.code().unwrap_or(0)),
        });
        if ending.asked_to_end {
            return;
        }
        let loss = match is_capture_temporary {
            true => " and discard the capture, which -o FILE would keep",
            false => "",
        };
        let address = self.address;
        say(format_args!(
            "still serving {address}; press Ctrl-C to stop{loss}"
        ));
        while let Ok(info) = SignalSet::all().wait() {
            match info.si_signo {
                libc::SIGINT | libc::SIGQUIT | libc::SIGHUP | libc::SIGTERM => return,
                libc::SIGTSTP => signals::suffer(libc::SIGTSTP),
                _ => {}
            }
        }
    }
}
