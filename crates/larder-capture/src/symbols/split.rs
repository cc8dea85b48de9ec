//! Finds the units of split DWARF: in a package (`.dwp`), or each in a file of its own (`.dwo`).

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use addr2line::SplitDwarfLoad;
use gimli::{DwarfPackage, Reader};
use object::{Object, ObjectSection, ReadCache};

use super::dwarf::{self, Bytes, Sections};
use super::files;
use super::image::Refusal;

/// Where one module's units may be. Each is read when an address first needs it.
#[derive(Default)]
pub(super) struct SplitFiles {
    packages: Vec<(PathBuf, OnceCell<Option<DwarfPackage<Bytes>>>)>,
    /// Searched after the folder in which the unit was compiled.
    folders: Vec<PathBuf>,
    first_refusal: OnceCell<Refusal>,
}

impl SplitFiles {
    /// For a module that is, or was, at one of these paths.
    pub(super) fn beside(binaries: &[PathBuf]) -> Self {
        let package = |binary: &PathBuf| (binary.with_added_extension("dwp"), OnceCell::new());
        let folders = binaries.iter().filter_map(|binary| binary.parent());
        Self {
            packages: binaries.iter().map(package).collect(),
            folders: folders.map(Path::to_owned).collect(),
            first_refusal: OnceCell::new(),
        }
    }

    pub(super) fn refusal(&self) -> Option<Refusal> {
        self.first_refusal.get().cloned()
    }

    /// A unit is known by a hash of its contents, so another build's is never taken.
    pub(super) fn unit(&self, wanted: &SplitDwarfLoad<Bytes>) -> Option<Sections> {
        let packed = self.packages.iter().find_map(|(path, package)| {
            let package = package.get_or_init(|| read_package(path)).as_ref()?;
            package.find_cu(wanted.dwo_id, &wanted.parent).ok()?
        });
        packed.or_else(|| self.loose_unit(wanted))
    }

    fn loose_unit(&self, wanted: &SplitDwarfLoad<Bytes>) -> Option<Sections> {
        let path = |text: &Option<Bytes>| {
            PathBuf::from(&*String::from_utf8_lossy(
                text.as_deref().unwrap_or_default(),
            ))
        };
        let name = path(&wanted.path);
        let compiled_at = path(&wanted.comp_dir).join(&name);
        let moved = self.folders.iter().flat_map(|folder| {
            let last = name.file_name().unwrap_or_default();
            [folder.join(&name), folder.join(last)]
        });
        let places = [compiled_at.clone()].into_iter().chain(moved);
        let refuse = |error: &io::Error| {
            let path = compiled_at.display().to_string();
            _ = self.first_refusal.set((path, error.to_string()));
        };
        (files::first_usable(places, |place| read_unit(place, wanted)).inspect_err(refuse)).ok()
    }
}

fn read_package(path: &Path) -> Option<DwarfPackage<Bytes>> {
    let data = ReadCache::new(files::open(path).ok()?);
    let object = object::File::parse(&data).ok()?;
    let empty = dwarf::bytes(&object, &[]);
    // Its index refers to every section.
    DwarfPackage::load(|id| dwarf::section(&object, id.dwo_name()), empty).ok()
}

fn read_unit(path: &Path, wanted: &SplitDwarfLoad<Bytes>) -> io::Result<Sections> {
    let data = ReadCache::new(files::open(path)?);
    let object = object::File::parse(&data).map_err(io::Error::other)?;
    let mut sections = Sections::load(|id| {
        dwarf::section(&object, id.dwo_name().filter(|_| dwarf::is_needed(id)))
    })
    .map_err(io::Error::other)?;
    sections.make_dwo(&wanted.parent);
    // `addr2line` takes a file's first unit. But GCC gives each type unit a section of this name,
    // and link-time optimisation puts many units into one.
    for section in object.sections() {
        if !matches!(section.name(), Ok(".debug_info.dwo" | ".zdebug_info.dwo")) {
            continue;
        }
        let data = section.uncompressed_data().map_err(io::Error::other)?;
        let mut info = dwarf::bytes(&object, &data);
        sections.debug_info = info.clone().into();
        let mut headers = sections.units();
        while let Some(header) = headers.next().map_err(io::Error::other)? {
            let unit = info.split(header.length_including_self());
            if (sections.unit(header)).is_ok_and(|it| it.dwo_id == Some(wanted.dwo_id)) {
                sections.debug_info = unit.map_err(io::Error::other)?.into();
                return Ok(sections);
            }
        }
    }
    Err(io::Error::other("it is another build's"))
}
