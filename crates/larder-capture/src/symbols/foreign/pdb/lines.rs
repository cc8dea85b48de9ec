//! Reads a unit's line tables. `pdb2` takes their entries to be in order, and their sizes on trust.

use std::ops::Range;

use pdb2::{FileIndex, PdbInternalSectionOffset};

use super::{Position, extent, word};

const DEBUG_S_LINES: u32 = 0xf2;
/// A table and each of its blocks start with so many bytes.
const HEAD_BYTES: usize = 12;
const LINE_BITS: u32 = 0xff_ffff;
/// These numbers tell a debugger where not to stop, and are no lines.
const MARKERS: [u32; 2] = [0xfe_efee, 0xf0_0f00];

pub(super) struct Entry {
    pub(super) code: Range<Position>,
    pub(super) file: FileIndex,
    pub(super) number: u32,
}

/// The entries of all the tables among these subsections; none if one is cut short.
pub(super) fn parse(mut subsections: &[u8]) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    while !subsections.is_empty() {
        let (kind, len) = (word(subsections, 0)?, word(subsections, 1)?);
        let content;
        (content, subsections) = subsections[8..].split_at_checked(len as usize)?;
        if kind == DEBUG_S_LINES {
            add_table(content, &mut entries)?;
        }
    }
    Some(entries)
}

/// A table is of one function, and has a block for each stretch of it that is from one file.
fn add_table(table: &[u8], entries: &mut Vec<Entry>) -> Option<()> {
    let start = PdbInternalSectionOffset::new(word(table, 1)? as u16, word(table, 0)?);
    let function = extent(start, word(table, 2)?);
    let (first, mut blocks) = (entries.len(), &table[HEAD_BYTES..]);
    while !blocks.is_empty() {
        let block;
        (block, blocks) = blocks.split_at_checked(word(blocks, 2)? as usize)?;
        let (file, count) = (FileIndex(word(block, 0)?), word(block, 1)?);
        for pair in block.get(HEAD_BYTES..)?.chunks(8).take(count as usize) {
            let code = function.start + u64::from(word(pair, 0)?)..function.end;
            let number = word(pair, 1)? & LINE_BITS;
            if !MARKERS.contains(&number) {
                entries.push(Entry { code, file, number });
            }
        }
    }
    let added = &mut entries[first..];
    added.sort_by_key(|entry| entry.code.start);
    for next in 1..added.len() {
        added[next - 1].code.end = added[next].code.start;
    }
    Some(())
}
