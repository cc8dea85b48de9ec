//! Opens a capture, and selects its frames.

use std::env;
use std::path::Path;
use std::sync::OnceLock;

use larder_capture::{Analysis, Capture, Naming, Symbolizer};

use crate::failure::Failure;
use crate::{debuginfod, output, progress};

const FOLDERS_VARIABLE: &str = "LARDER_SYMBOL_PATH";

static WRAPPERS: OnceLock<Vec<String>> = OnceLock::new();

/// Names wrappers for every capture that is loaded.
pub fn set_wrappers(patterns: Vec<String>) {
    let given = patterns
        .iter()
        .map(|it| it.trim())
        .filter(|it| !it.is_empty());
    WRAPPERS.get_or_init(|| given.map(str::to_owned).collect());
}

pub fn wrappers() -> &'static [String] {
    WRAPPERS.get_or_init(Vec::new)
}

/// A capture that has no names yet gets them from this machine, without a change to its file.
pub fn load(file: &Path) -> Result<Capture, Failure> {
    let name = file.display();
    let unreadable = |error| Failure::new(format_args!("cannot read {name}: {error}"));
    let opened = progress::during(format_args!("reading {name}"), || Capture::open(file));
    let mut capture = opened.map_err(unreadable)?;
    if !capture.has_symbols() {
        let naming = progress::during("looking up names", || {
            symbolizer(file).symbolize(&mut capture)
        });
        warn_of_unusable(&naming.map_err(unreadable)?);
    }
    for pattern in capture.set_wrappers(wrappers()) {
        output::warn(format_args!(
            "the wrapper `{pattern}` names nothing in {name}"
        ));
    }
    Ok(capture)
}

/// One that also looks beside the capture, and in the folders and on the servers that the user names.
pub fn symbolizer(capture: &Path) -> Symbolizer {
    let list = env::var_os(FOLDERS_VARIABLE).unwrap_or_default();
    let named = env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
    let symbolizer = Symbolizer::with_folders(named.chain(capture.parent().map(Path::to_owned)));
    match debuginfod::Client::from_environment() {
        Some(client) => symbolizer.with_fetcher(move |build_id| client.fetch(build_id)),
        None => symbolizer,
    }
}

pub fn warn_of_unusable(naming: &Naming) {
    for (module, reason) in &naming.unusable {
        output::warn(format_args!("no names from {module}: {reason}"));
    }
    if naming.named == 0 && !naming.unusable.is_empty() {
        output::warn(format_args!(
            "put that build's files beside the capture, or list their folders in {FOLDERS_VARIABLE}"
        ));
    }
}

/// The flags that select frames.
#[derive(clap::Args)]
pub struct Points {
    /// Begin at this frame number or mark; `*` stands for any text, and `name#2` is the second such mark
    #[arg(long, value_name = "POINT")]
    pub from: Option<String>,
    /// End at this frame number or mark
    #[arg(long, value_name = "POINT")]
    pub to: Option<String>,
}

impl Points {
    /// The analysis of these frames of `capture`, which was read from `file`.
    pub fn analyse<'a>(&self, capture: &'a Capture, file: &Path) -> Result<Analysis<'a>, Failure> {
        let mut analysis = progress::during("finding callers", || Analysis::new(capture));
        let selected = analysis.select(self.from.as_deref(), self.to.as_deref());
        selected.map_err(|error| Failure::new(format_args!("{}: {error}", file.display())))?;
        Ok(analysis)
    }
}
