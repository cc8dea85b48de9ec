//! Lists the blocks that a replaced `malloc` still has out at exit.

use std::io::{self, Write};

use larder::track::{self, Rank};

use super::source::REPLACEMENT;
use crate::region::larder_region;
use crate::status::boundary;

const MAX_BLOCKS: usize = 100;
const MAX_SITES: usize = 20;

/// The heap knows of its blocks only while it is tracked.
pub(super) fn is_any() -> bool {
    match REPLACEMENT.get() {
        Some(replacement) => replacement.region.shared.stats().used > 0,
        None => track::totals().usage.live_blocks > 0,
    }
}

pub(super) fn list(are_runtimes_emptied: bool) {
    let write = || {
        let out = &mut io::stderr();
        match REPLACEMENT.get() {
            Some(replacement) => list_region(out, replacement.region)?,
            None => list_heap(out)?,
        }
        match are_runtimes_emptied {
            true => Ok(()),
            false => writeln!(
                out,
                "  Other threads are running, so the C and C++ runtimes' own blocks are among these."
            ),
        }
    };
    // With no standard error there is nobody to tell.
    let _ = boundary(|| Ok(is_any().then(|| larder_abi::tracker().inside(write))));
}

fn blocks(count: u64, bytes: u64) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{bytes} bytes in {count} block{plural}")
}

fn list_region(out: &mut impl Write, region: &larder_region) -> io::Result<()> {
    // Nothing is allocated or written under the region's lock.
    let (mut first, mut count, mut bytes) = (Vec::with_capacity(MAX_BLOCKS), 0, 0);
    region.shared.inspect(|region| {
        for block in region.used_blocks() {
            first.extend((first.len() < MAX_BLOCKS).then_some(block));
            (count, bytes) = (count + 1, bytes + block.size() as u64);
        }
    });
    writeln!(out, "larder: outstanding at exit: {}", blocks(count, bytes))?;
    for block in &first {
        write!(out, "  {} bytes at {:p}, in ", block.size(), block.start())?;
        match block.pool() {
            Some(size) => writeln!(out, "the {size}-byte pool")?,
            None => writeln!(out, "the region's heap")?,
        }
    }
    match count - first.len() as u64 {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more"),
    }
}

fn list_heap(out: &mut impl Write) -> io::Result<()> {
    let total = track::totals().usage;
    let total = blocks(total.live_blocks, total.live_bytes);
    writeln!(out, "larder: outstanding at exit: {total}")?;
    for category in track::categories() {
        let usage = category.own_stats();
        if usage.live_blocks > 0 {
            // Its live bytes follow charges too, which are no blocks.
            let bytes = usage.allocated_bytes.wrapping_sub(usage.freed_bytes);
            let held = blocks(usage.live_blocks, bytes);
            writeln!(out, "  {}: {held}", category.name())?;
        }
    }
    for site in track::top_sites(Rank::LiveBytes, MAX_SITES) {
        let held = blocks(site.live_blocks, site.live_bytes);
        writeln!(
            out,
            "{held} of {}, from:\n{}",
            site.category.name(),
            site.stack
        )?;
    }
    Ok(())
}
