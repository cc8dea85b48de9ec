//! A map is a marker and ten lumps. Its sectors name flats, and the sides of its walls name textures.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::error::{Context, Result, malformed};
use crate::fields::{Fields, Name, at_most};
use crate::wad::{Lump, Wad};

pub const LUMP_NAMES: [&str; 10] = [
    "THINGS", "LINEDEFS", "SIDEDEFS", "VERTEXES", "SEGS", "SSECTORS", "NODES", "SECTORS", "REJECT",
    "BLOCKMAP",
];
const SIDE_BYTES: usize = 30;
const SECTOR_BYTES: usize = 26;
/// Sides and sectors are referred to by 16-bit numbers.
const MAX_RECORDS: usize = 1 << 16;
/// In both kinds of record, the names follow two 16-bit numbers.
const FIRST_NAME: usize = 4;
const NO_TEXTURE: &str = "-";

pub struct Map<'w> {
    pub name: Name,
    pub lumps: &'w [Lump],
    pub sides: Lump,
    pub sectors: Lump,
    pub sector_count: usize,
}

impl<'w> Map<'w> {
    pub fn all(wad: &'w Wad) -> Result<Vec<Self>> {
        let mut maps = Vec::new();
        for (index, marker) in wad.lumps().iter().enumerate() {
            let rest = &wad.lumps()[index + 1..];
            let next = rest.first().map(|lump| lump.name.as_str());
            if next == Some(LUMP_NAMES[0]) || is_map_name(marker.name) {
                maps.push(Self::new(marker.name, rest).within(marker.name)?);
            }
        }
        if maps.is_empty() {
            malformed!("it has no maps");
        }
        Ok(maps)
    }

    fn new(name: Name, rest: &'w [Lump]) -> Result<Self> {
        for (index, expected) in LUMP_NAMES.into_iter().enumerate() {
            if rest.get(index).map(|lump| lump.name.as_str()) != Some(expected) {
                malformed!("its {expected} lump is missing or out of order");
            }
        }
        let (sides, sectors) = (rest[2], rest[7]);
        count_records(sides, SIDE_BYTES).within(sides.name)?;
        Ok(Self {
            name,
            lumps: &rest[..LUMP_NAMES.len()],
            sides,
            sectors,
            sector_count: count_records(sectors, SECTOR_BYTES).within(sectors.name)?,
        })
    }

    /// The textures on the walls of some sectors, from the bytes of SIDEDEFS.
    pub fn textures_in(&self, view: &Range<usize>, sides: &[u8]) -> Result<BTreeSet<Name>> {
        let mut names = BTreeSet::new();
        for side in sides.chunks(SIDE_BYTES) {
            let (sector, count) = (Fields::at(side, SIDE_BYTES - 2).u16()?, self.sector_count);
            if sector >= count {
                malformed!("a side faces sector {sector}, and the map has {count}");
            }
            if view.contains(&sector) {
                let mut fields = Fields::at(side, FIRST_NAME);
                names.extend([fields.name()?, fields.name()?, fields.name()?]);
            }
        }
        names.retain(|name| name.as_str() != NO_TEXTURE);
        Ok(names)
    }

    /// The flats on their floors and ceilings, from the bytes of SECTORS.
    pub fn flats_in(view: &Range<usize>, sectors: &[u8]) -> Result<BTreeSet<Name>> {
        let mut names = BTreeSet::new();
        for sector in sectors.chunks(SECTOR_BYTES).take(view.end).skip(view.start) {
            let mut fields = Fields::at(sector, FIRST_NAME);
            names.extend([fields.name()?, fields.name()?]);
        }
        Ok(names)
    }
}

fn is_map_name(name: Name) -> bool {
    matches!(
        name.as_str().as_bytes(),
        [b'E', b'1'..=b'9', b'M', b'1'..=b'9'] | [b'M', b'A', b'P', b'0'..=b'9', b'0'..=b'9']
    )
}

fn count_records(lump: Lump, record_bytes: usize) -> Result<usize> {
    let size = lump.size;
    if size == 0 || !size.is_multiple_of(record_bytes) {
        malformed!("its {size} bytes are not one or more records of {record_bytes}");
    }
    at_most(MAX_RECORDS, size / record_bytes, "records")
}
