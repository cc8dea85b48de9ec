//! Reads files, lines and inlined calls from DWARF.

use std::borrow::Cow;
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult};
use gimli::{EndianArcSlice, RunTimeEndian, SectionId};
use object::{Object, ObjectSection};

use super::image::{Lines, Refusal, demangle};
use super::split::SplitFiles;
use crate::Location;

pub(super) type Bytes = EndianArcSlice<RunTimeEndian>;
pub(super) type Sections = gimli::Dwarf<Bytes>;

pub(super) struct Dwarf {
    context: addr2line::Context<Bytes>,
    /// Its addresses are this much higher than the module's offsets.
    base: u64,
    split: SplitFiles,
}

impl Dwarf {
    pub(super) fn new(sections: Sections, base: u64, split: SplitFiles) -> Option<Self> {
        Some(Self {
            context: addr2line::Context::from_dwarf(sections).ok()?,
            base,
            split,
        })
    }

    fn frames(&self, offset: u64) -> Option<addr2line::FrameIter<'_, Bytes>> {
        // `addr2line` adds one to the address.
        let address = offset.checked_add(self.base).filter(|&it| it < u64::MAX)?;
        let mut lookup = self.context.find_frames(address);
        loop {
            match lookup {
                LookupResult::Output(frames) => return frames.ok(),
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split.unit(&load).map(Arc::new));
                }
            }
        }
    }

    /// Whether an address that has been looked up lies in a split unit that was not found.
    fn lacks_unit(&self, offset: u64) -> bool {
        let unit = self.context.find_dwarf_and_unit(offset + self.base);
        let is_skeleton = |unit: gimli::UnitRef<Bytes>| {
            unit.dwo_id.is_some() && unit.dwarf.file_type != gimli::DwarfFileType::Dwo
        };
        unit.skip_all_loads().is_none_or(is_skeleton)
    }
}

impl Lines for Dwarf {
    fn at(&self, offset: u64) -> Option<Vec<Location>> {
        let (mut frames, mut locations) = (self.frames(offset)?, Vec::new());
        while let Some(frame) = frames.next().ok()? {
            // Without its unit, the line may be that of any function that was inlined here. Within
            // a unit, LLVM's line tables describe only the functions that have inlined calls.
            if frame.dw_die_offset.is_none() && self.lacks_unit(offset) {
                return None;
            }
            let name = frame.function.as_ref().and_then(|it| it.raw_name().ok());
            let place = frame.location.as_ref();
            locations.push(Location {
                function: name.as_deref().map(demangle),
                file: place.and_then(|at| at.file).map(str::to_owned),
                line: place.and_then(|at| at.line),
            });
        }
        Some(locations)
    }

    fn prepare(&self, offset: u64) {
        self.frames(offset);
    }

    fn refusal(&self) -> Option<Refusal> {
        self.split.refusal()
    }
}

/// A file's DWARF, if it has any.
pub(super) fn sections<'a>(object: &impl Object<'a>) -> Option<Sections> {
    Sections::load(|id| section(object, is_needed(id).then(|| id.name()))).ok()
}

/// The others are large, and describe variables and macros.
pub(super) fn is_needed(id: SectionId) -> bool {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro};
    !matches!(id, DebugLoc | DebugLocLists | DebugMacro | DebugMacinfo)
}

/// Empty if the file has no such section.
pub(super) fn section<'a>(object: &impl Object<'a>, name: Option<&str>) -> gimli::Result<Bytes> {
    let data = match name.and_then(|name| object.section_by_name(name)) {
        Some(section) => section.uncompressed_data().map_err(|_| gimli::Error::Io)?,
        None => Cow::default(),
    };
    Ok(bytes(object, &data))
}

pub(super) fn bytes<'a>(object: &impl Object<'a>, data: &[u8]) -> Bytes {
    let endian = match object.is_little_endian() {
        true => RunTimeEndian::Little,
        false => RunTimeEndian::Big,
    };
    Bytes::new(Arc::from(data), endian)
}
