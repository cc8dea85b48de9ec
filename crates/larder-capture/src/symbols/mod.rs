//! Turns return addresses into functions, files and lines.

mod debug_file;
mod image;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, io};

use crate::{Address, Capture, Error, Location, Module, Symbol, Update};
use image::Image;

/// Looks up names in the ELF files of this machine. It reads each module once, on first use, and
/// keeps no file open.
#[derive(Default)]
pub struct Symbolizer {
    images: HashMap<Module, io::Result<Image>>,
}

impl Symbolizer {
    /// One that has read nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the call before the return address `offset`, innermost first: all but the last were
    /// inlined. Empty if the module is missing, is another build, or has no name for it.
    pub fn locate(&mut self, module: &Module, offset: u64) -> Vec<Location> {
        self.image(module)
            .map_or_else(|_| Vec::new(), |image| image.locate(offset))
    }

    /// A whole stack as people read it: with inlined calls, and without Larder's own frames.
    pub fn describe(&mut self, modules: &[Module], stack: &[Address]) -> Vec<crate::StackFrame> {
        crate::report::stack::resolve_with(modules, stack, |address| {
            let module = address.module.and_then(|id| modules.get(id as usize));
            module.map_or_else(Vec::new, |module| self.locate(module, address.offset))
        })
    }

    fn image(&mut self, module: &Module) -> Result<&Image, &io::Error> {
        if !self.images.contains_key(module) {
            self.images.insert(module.clone(), Image::load(module));
        }
        self.images[module].as_ref()
    }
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
    /// The path of each module that was needed and could not be used, and the reason.
    pub unusable: Vec<(String, String)>,
}

impl Capture {
    /// Names its addresses from the files of this machine. No name is lost: one is replaced only
    /// by one with a source line.
    pub fn symbolize(&mut self) -> Result<Naming, Error> {
        let addresses = self.addresses();
        let mut naming = Naming {
            addresses: addresses.len(),
            ..Naming::default()
        };
        let mut update = Update::default();
        for group in addresses.chunk_by(|a, b| a.module == b.module) {
            let Some(id) = group[0].module else { continue };
            if group
                .iter()
                .all(|&address| detail(self.locations(address)) == Detail::Line)
            {
                continue;
            }
            let module = &self.modules()[id as usize];
            match Image::load(module) {
                Ok(image) => update.symbols.extend(group.iter().filter_map(|&address| {
                    let locations = image.locate(address.offset);
                    let better = detail(&locations) > detail(self.locations(address));
                    better.then_some(Symbol { address, locations })
                })),
                Err(error) => naming
                    .unusable
                    .push((module.path.clone(), error.to_string())),
            }
        }
        naming.added = update.symbols.len();
        self.apply(update)?;
        naming.named = addresses
            .iter()
            .filter(|&&at| !self.locations(at).is_empty())
            .count();
        Ok(naming)
    }

    /// The distinct addresses of all stacks, in order.
    fn addresses(&self) -> Vec<Address> {
        let sites = self.sites().iter().map(|site| &site.stack);
        let faults = self
            .faults()
            .iter()
            .flat_map(|fault| [&fault.stack, &fault.allocated_at]);
        let mut distinct = HashSet::new();
        let mut previous: &[Address] = &[];
        for stack in sites.chain(faults) {
            // Neighbouring stacks share many frames, and comparing is cheaper than hashing.
            for (depth, address) in stack.iter().enumerate() {
                if previous.get(depth) != Some(address) {
                    distinct.insert(*address);
                }
            }
            previous = stack;
        }
        let mut addresses = Vec::from_iter(distinct);
        addresses.sort_unstable();
        addresses
    }
}

#[derive(PartialEq, PartialOrd)]
enum Detail {
    Nothing,
    Name,
    Line,
}

fn detail(locations: &[Location]) -> Detail {
    match locations.first() {
        None => Detail::Nothing,
        Some(Location { line: None, .. }) => Detail::Name,
        Some(_) => Detail::Line,
    }
}

/// Writes the names of a capture's addresses into its file, so that it can be read on a machine
/// without the binaries. On failure the file is left as it was.
pub fn embed_symbols(path: impl AsRef<Path>) -> Result<Naming, Error> {
    let mut capture = Capture::open(&path)?;
    if let Some(pid) = running_recorder(&capture) {
        return Err(Error::InUse(pid));
    }
    let naming = capture.symbolize()?;
    if naming.added > 0 {
        capture.save(path)?;
    }
    Ok(naming)
}

/// The process that is still appending to this capture, if any.
fn running_recorder(capture: &Capture) -> Option<u32> {
    let process = capture.process().filter(|_| !capture.is_complete())?;
    // The ID alone may have passed to another program.
    let command = fs::read(format!("/proc/{}/cmdline", process.pid)).ok()?;
    let program = command.split(|&byte| byte == 0).next()?;
    (*process.command.first()? == String::from_utf8_lossy(program)).then_some(process.pid)
}
