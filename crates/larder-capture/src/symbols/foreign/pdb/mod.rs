//! Reads a PDB: Microsoft's debug file.
//!
//! Its records point at each other, and in a damaged file in circles. So they are only ever read
//! in order, and no function's type is followed, which leaves names without their parameters.

mod inlinees;
mod lines;
mod unit;

use std::cell::LazyCell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use pdb2::{
    AddressMap, DebugInformation, FallibleIterator, PdbInternalSectionOffset, Rva, Source,
    SourceSlice, SourceView, StreamIndex, StringTable, SymbolData,
};

use super::{Labels, contained};
use crate::Location;
use crate::symbols::files;
use crate::symbols::image::Lines;
use inlinees::Inlinees;
use unit::{Stored, Unit};

const IDENTITY_STREAM: StreamIndex = StreamIndex(1);
const S_PUB32: u16 = 0x110e;
/// Some streams are read more than once, but never this many times the whole file.
const MOST_READS: u64 = 8;

type Reader = pdb2::PDB<'static, Rationed>;
type LazyUnit = LazyCell<Unit, Box<dyn FnOnce() -> Unit + Send>>;

/// A section and an offset in it, as one number that sorts.
type Position = u64;

fn position(at: PdbInternalSectionOffset) -> Position {
    u64::from(at.section) << 32 | u64::from(at.offset)
}

fn extent(at: PdbInternalSectionOffset, len: u32) -> Range<Position> {
    position(at)..position(at) + u64::from(len)
}

/// The little-endian 32-bit number with this index.
fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

/// The item whose code holds `at`, of items that are sorted by their starts.
fn holding<T>(items: &[T], at: Position, code: fn(&T) -> &Range<Position>) -> Option<&T> {
    let after = items.partition_point(|item| code(item).start <= at);
    items[..after].last().filter(|it| code(it).contains(&at))
}

pub(super) struct Pdb {
    addresses: AddressMap<'static>,
    /// Which unit each piece of code came from, in order.
    pieces: Vec<(Range<Position>, usize)>,
    /// One for each object file.
    units: Vec<LazyUnit>,
    inlinees: Inlinees,
    /// None in a stripped file.
    paths: Option<StringTable<'static>>,
}

/// Refuses the PDB of another build. Its public symbols go to `labels`.
pub(super) fn load(path: &Path, build_id: &[u8], labels: &mut Labels) -> io::Result<Pdb> {
    let file = files::open(path)?;
    let allowance = file.metadata()?.len().saturating_mul(MOST_READS);
    let read = || {
        let mut reader = Reader::open(Rationed { file, allowance })?;
        let (identity, contents) = (reader.pdb_information()?, reader.debug_information()?);
        // Tools that change a PDB later raise only the age in its identity.
        let age = contents.age().unwrap_or(identity.age);
        if [&identity.guid.to_bytes_le()[..], &age.to_le_bytes()].concat() != build_id {
            return Ok(None);
        }
        Pdb::read(&mut reader, &contents, labels).map(Some)
    };
    match contained(read) {
        Some(Ok(pdb)) => pdb.ok_or_else(files::another_build),
        Some(Err(_)) | None => Err(io::Error::other("not a readable PDB")),
    }
}

impl Pdb {
    fn read(
        reader: &mut Reader,
        contents: &DebugInformation,
        labels: &mut Labels,
    ) -> pdb2::Result<Self> {
        let (addresses, mut units) = (reader.address_map()?, Vec::new());
        for module in contents.modules()?.iterator() {
            let stored = Stored::read(reader, &module?)?;
            let parse = || stored.and_then(|it| contained(|| it.parse())?);
            let unit: LazyUnit = LazyCell::new(Box::new(|| parse().unwrap_or_default()));
            units.push(unit);
        }

        let (mut pieces, mut borders) = (Vec::new(), Vec::new());
        for piece in contents.section_contributions()?.iterator() {
            let piece = piece?;
            if piece.size > 0 && piece.characteristics.execute() {
                pieces.push((extent(piece.offset, piece.size), piece.module));
                let start = piece.offset.to_rva(&addresses);
                borders.extend(start.map(|it| u64::from(it.0) + u64::from(piece.size)));
            }
        }
        pieces.sort_by_key(|(code, _)| code.start);

        let (inlinees, globals) = (Inlinees::read(reader)?, reader.global_symbols()?);
        labels.borders.extend(borders);
        for symbol in globals.iter().iterator().map_while(Result::ok) {
            if symbol.raw_kind() == S_PUB32
                && let Ok(SymbolData::Public(public)) = symbol.parse()
                && holding(&pieces, position(public.offset), |it| &it.0).is_some()
                && let Some(offset) = public.offset.to_rva(&addresses)
            {
                labels.add(offset.0.into(), public.name.as_bytes());
            }
        }
        Ok(Self {
            addresses,
            pieces,
            units,
            inlinees,
            paths: source_paths(reader),
        })
    }

    fn locations(&self, offset: u32) -> Option<Vec<Location>> {
        let at = position(Rva(offset).to_internal_offset(&self.addresses)?);
        let (_, unit) = holding(&self.pieces, at, |it| &it.0)?;
        let unit = self.units.get(*unit)?;
        Some(unit.locations(at, &self.inlinees, self.paths.as_ref()))
    }
}

/// `pdb2` finds the table by its name, and panics if that of any stream lies outside the file.
fn source_paths(reader: &mut Reader) -> Option<StringTable<'static>> {
    let identity = reader.pdb_information().ok()?;
    let stream = reader.raw_stream(IDENTITY_STREAM).ok()??;
    let directory = (stream.get(identity.names_offset..)?).get(identity.names_size..)?;
    // Its count and capacity, two sets of bits with their lengths, and then pairs of name and stream.
    let (count, mut rest) = (word(directory, 0)?, directory.get(8..)?);
    for _ in 0..2 {
        let len = (word(rest, 0)? as usize).checked_mul(4)?;
        rest = rest[4..].get(len..)?;
    }
    let is_inside = |pair| word(pair, 0).is_some_and(|name| name as usize <= identity.names_size);
    let is_sound = rest.chunks(8).take(count as usize).all(is_inside);
    is_sound.then(|| reader.string_table().ok())?
}

impl Lines for Pdb {
    fn at(&self, offset: u64) -> Option<Vec<Location>> {
        let offset = offset.try_into().ok()?;
        contained(|| self.locations(offset))?
    }
}

/// A file that gives only so many bytes. A small one can claim any number of streams of 4 GiB.
#[derive(Debug)]
struct Rationed {
    file: File,
    allowance: u64,
}

impl<'s> Source<'s> for Rationed {
    fn view(
        &mut self,
        slices: &[SourceSlice],
    ) -> io::Result<Box<dyn SourceView<'s> + Send + Sync>> {
        for slice in slices {
            let left = self.allowance.checked_sub(slice.size as u64);
            self.allowance = left.ok_or(io::ErrorKind::InvalidData)?;
        }
        self.file.view(slices)
    }
}
