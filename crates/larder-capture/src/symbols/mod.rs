//! Turns return addresses into functions, files and lines.

mod demangle;
mod dwarf;
mod elf;
mod files;
mod folded;
#[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
mod foreign;
mod image;
mod split;
mod unoptimised;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{io, thread};

use crate::file::Outline;
use crate::{Address, Capture, Error, Location, Module, ModuleCache, Process, Symbol, Update};
use files::{Fetch, Search};
use image::Image;
pub use unoptimised::is_unoptimised;

/// A larger module is not read while the program runs, whose memory it would compete for.
const PREPARED_MODULE_BYTES: u64 = 256 << 20;
/// Each holds a module's debug information while it works.
const MAX_THREADS: usize = 4;

/// Looks up names in the files of this machine. It reads each module once, on first use, and
/// keeps no file open.
#[derive(Default)]
pub struct Symbolizer {
    images: HashMap<Module, io::Result<Image>>,
    /// The modules that have been looked for in every way. Reading ahead fetches nothing.
    searched: HashSet<Module>,
    folders: Vec<PathBuf>,
    fetch: Option<Box<Fetch>>,
}

impl Symbolizer {
    /// One that has read nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that also looks in these folders for modules that have a build ID, and for their debug
    /// files.
    pub fn with_folders(folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            folders: folders.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Has [`Self::embed`] and [`Self::symbolize`] ask `fetch` for the ELF debug files that this
    /// machine lacks. It is given a build ID, on any thread, and returns the path of that file.
    #[doc(hidden)]
    pub fn with_fetcher(
        mut self,
        fetch: impl Fn(&[u8]) -> Option<PathBuf> + Send + Sync + 'static,
    ) -> Self {
        self.fetch = Some(Box::new(fetch));
        self
    }

    /// Names the call before the return address `offset`, innermost first: all but the last were
    /// inlined. Empty if the module is missing, is another build, or has no name for it.
    pub fn locate(&mut self, module: &Module, offset: u64) -> Vec<Location> {
        self.image(module)
            .map_or_else(|_| Vec::new(), |image| image.locate(offset))
    }

    /// A whole stack as people read it: with inlined calls, and without Larder's own frames.
    #[doc(hidden)]
    pub fn describe(&mut self, modules: &[Module], stack: &[Address]) -> Vec<crate::StackFrame> {
        crate::analysis::stack::resolve_with(modules, stack.iter().copied(), |address| {
            let module = address.module.and_then(|id| modules.get(id as usize));
            module.map_or_else(Vec::new, |module| self.locate(module, address.offset))
        })
    }

    /// Reads what it will need for a capture that is still being recorded, on this thread alone, so
    /// that [`Self::embed`] has little left to do.
    #[doc(hidden)]
    pub fn prepare(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let outline = Outline::read(&File::open(path)?)?;
        let is_small = |module: &Module| {
            fs::metadata(&module.path).is_ok_and(|file| file.len() <= PREPARED_MODULE_BYTES)
        };
        let addresses = distinct(&outline.capture, outline.addresses.iter().copied());
        for (module, group) in by_module(&outline.capture, &addresses) {
            if is_small(module)
                && let Ok(image) = self.image(module)
            {
                group
                    .iter()
                    .for_each(|address| image.prepare(address.offset));
            }
        }
        Ok(())
    }

    /// Does what [`embed_symbols`] does, without reading a module that it has read before.
    #[doc(hidden)]
    pub fn embed(&mut self, path: impl AsRef<Path>) -> Result<Naming, Error> {
        let file = File::open(&path)?;
        // Keeps two of these from appending at once. Some file systems have no locks, and Windows's
        // would keep out readers too, and this one's own write.
        #[cfg(unix)]
        let _ = file.lock();
        let mut outline = Outline::read(&file)?;
        #[cfg(not(unix))]
        drop(file);
        let capture = &outline.capture;
        if let Some(process) = capture.process().filter(|_| !capture.is_complete())
            && is_recording(process, path.as_ref())
        {
            return Err(Error::InUse(process.pid));
        }
        let addresses = distinct(&outline.capture, outline.addresses.iter().copied());
        let (naming, symbols) = self.name(&outline.capture, &addresses);
        if !symbols.is_empty() {
            // A reader would refuse the file for whatever this refuses.
            outline.capture.apply(with_symbols(symbols.clone()))?;
            outline.add_names(path.as_ref(), symbols)?;
        }
        Ok(naming)
    }

    /// Does what [`Capture::symbolize`] does, with this one's folders and what it has read.
    pub fn symbolize(&mut self, capture: &mut Capture) -> Result<Naming, Error> {
        self.symbolize_after(capture, 0)
    }

    /// The same for a capture that has grown, without the first `done` addresses of its sites.
    pub(crate) fn symbolize_after(
        &mut self,
        capture: &mut Capture,
        done: usize,
    ) -> Result<Naming, Error> {
        let addresses = distinct(capture, capture.sites().addresses()[done..].iter().copied());
        let (naming, symbols) = self.name(capture, &addresses);
        capture.apply(with_symbols(symbols))?;
        Ok(naming)
    }

    /// The names that are better than the capture's own. Modules are read side by side.
    fn name(&mut self, capture: &Capture, addresses: &[Address]) -> (Naming, Vec<Symbol>) {
        let lacks_line = |&address: &Address| detail(capture.locations(address)) < Detail::Whole;
        let mut jobs: Vec<_> = by_module(capture, addresses)
            .filter(|(_, group)| group.iter().any(lacks_line))
            .map(|(module, addresses)| Job {
                module,
                addresses,
                image: self.images.remove(module),
                is_searched: !self.searched.insert(module.clone()),
                symbols: Vec::new(),
            })
            .collect();
        jobs.sort_by_key(|job| Reverse(job.addresses.len()));
        let cache = ModuleCache::from_environment();
        in_parallel(&mut jobs, |job| {
            let kept = cache.iter().flat_map(|it| it.folders_of(&job.module.path));
            let folders = Vec::from_iter(self.folders.iter().cloned().chain(kept));
            job.run(
                capture,
                &Search::new(job.module, &folders, self.fetch.as_deref()),
            );
        });

        let (mut naming, mut symbols) = (Naming::default(), Vec::new());
        for job in jobs {
            naming.unusable.extend(match &job.image {
                Some(Err(error)) => Some((job.module.path.clone(), error.to_string())),
                Some(Ok(image)) => image.refusal(),
                None => None,
            });
            symbols.extend(job.symbols);
            (self.images).extend(job.image.map(|image| (job.module.clone(), image)));
        }
        let is_named = |address: Address| !capture.locations(address).is_empty();
        naming.addresses = addresses.len();
        naming.added = symbols.len();
        naming.named = addresses.iter().filter(|&&at| is_named(at)).count()
            + symbols.iter().filter(|new| !is_named(new.address)).count();
        (naming, symbols)
    }

    fn image(&mut self, module: &Module) -> Result<&Image, &io::Error> {
        if !self.images.contains_key(module) {
            let image = load(&Search::new(module, &self.folders, None));
            self.images.insert(module.clone(), image);
        }
        self.images[module].as_ref()
    }
}

/// Reads the first file that is the module's build, or else a debug file of that build alone.
fn load(search: &Search) -> io::Result<Image> {
    let found = files::first_usable(search.places(&search.module.path), |path| {
        let file = files::open(path)?;
        #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
        if let Some(image) = foreign::load(&file, path, search) {
            return image;
        }
        elf::load(file, path, search)
    });
    let found = found.or_else(|error| elf::load_debug_file(search).ok_or(error));
    #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
    let found = found.or_else(|error| foreign::load_debug_file(search).ok_or(error));
    found.map(|image| image.sorted(&search.module.path))
}

/// The outcome of naming a capture's addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Naming {
    /// The distinct addresses in the capture.
    pub addresses: usize,
    /// How many of them have a name now.
    pub named: usize,
    /// How many of those had none before, or a poorer one.
    pub added: usize,
    /// The path of each module or PDB that was needed and could not be used, and the reason.
    pub unusable: Vec<(String, String)>,
}

impl Capture {
    /// Names its addresses from the files of this machine. No name is lost: one is replaced only
    /// by one with a source line.
    pub fn symbolize(&mut self) -> Result<Naming, Error> {
        Symbolizer::new().symbolize(self)
    }
}

fn with_symbols(symbols: Vec<Symbol>) -> Update {
    Update {
        symbols,
        ..Update::default()
    }
}

/// The addresses of the sites and of the capture's faults and areas, in order and each once.
fn distinct(capture: &Capture, of_sites: impl Iterator<Item = Address>) -> Vec<Address> {
    let faults = capture.faults().iter();
    let of_faults = faults
        .flat_map(|fault| [&fault.stack, &fault.allocated_at, &fault.freed_at])
        .flatten();
    let others = of_faults.chain(capture.areas().addresses());
    let mut addresses: Vec<_> = of_sites.chain(others.copied()).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

fn by_module<'a>(
    capture: &'a Capture,
    sorted: &'a [Address],
) -> impl Iterator<Item = (&'a Module, &'a [Address])> {
    let groups = sorted.chunk_by(|a, b| a.module == b.module);
    groups.filter_map(|group| Some((&capture.modules()[group[0].module? as usize], group)))
}

/// The naming of one module's addresses.
struct Job<'a> {
    module: &'a Module,
    addresses: &'a [Address],
    image: Option<io::Result<Image>>,
    is_searched: bool,
    symbols: Vec<Symbol>,
}

impl Job<'_> {
    fn run(&mut self, capture: &Capture, search: &Search) {
        let is_whole = |image: &Image| image.lines.is_some() && image.refused.is_none();
        if !matches!(&self.image, Some(Ok(image)) if self.is_searched || is_whole(image)) {
            let loaded = load(search);
            if loaded.is_ok() || !matches!(self.image, Some(Ok(_))) {
                self.image = Some(loaded);
            }
        }
        let Some(Ok(image)) = &self.image else {
            return;
        };
        for &address in self.addresses {
            let locations = image.locate(address.offset);
            #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
            let locations = foreign::with_long_names(locations);
            if detail(&locations) > detail(capture.locations(address)) {
                self.symbols.push(Symbol { address, locations });
            }
        }
    }
}

fn in_parallel<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(MAX_THREADS).min(items.len());
    let queue = Mutex::new(items.iter_mut());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            // Without it, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
}

#[derive(PartialEq, PartialOrd)]
enum Detail {
    Nothing,
    Name,
    /// Without a `dwz` supplement, an inlined call has a line and no name.
    Line,
    Whole,
}

fn detail(locations: &[Location]) -> Detail {
    match locations.first() {
        None => Detail::Nothing,
        Some(Location { line: None, .. }) => Detail::Name,
        Some(_) if locations.iter().any(|it| it.function.is_none()) => Detail::Line,
        Some(_) => Detail::Whole,
    }
}

/// Writes the names of a capture's addresses into its file, so that it can be read on a machine
/// without the binaries. On failure the file is left as it was.
pub fn embed_symbols(path: impl AsRef<Path>) -> Result<Naming, Error> {
    Symbolizer::new().embed(path)
}

/// Whether the process of an incomplete capture is still appending to it.
#[cfg(target_os = "linux")]
fn is_recording(process: &Process, _: &Path) -> bool {
    is_running(process)
}

/// False also where the system cannot tell, and for another machine's process.
#[cfg(any(target_os = "linux", feature = "page"))]
pub(crate) fn is_running(process: &Process) -> bool {
    // The ID alone may have passed to another program.
    fs::read(format!("/proc/{}/cmdline", process.pid)).is_ok_and(|command| {
        let program = command.split(|&byte| byte == 0).next().unwrap_or_default();
        (process.command.first()).is_some_and(|it| *it == String::from_utf8_lossy(program))
    })
}

/// A recording appends twice a second, so a file that rests for longer has none.
#[cfg(not(target_os = "linux"))]
fn is_recording(_: &Process, path: &Path) -> bool {
    let len = || fs::metadata(path).map(|file| file.len()).ok();
    let before = len();
    thread::sleep(std::time::Duration::from_millis(1200));
    len() != before
}
