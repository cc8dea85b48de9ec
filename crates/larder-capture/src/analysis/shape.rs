//! Knows an engine's own allocator by the shape of the stacks through it: its callers choose the
//! size, and either there are many of them or much of the program's allocating passes through it.

use crate::Capture;

/// How many wrappers in a row are looked for.
const LAYERS: usize = 4;
const FEW: usize = 3;
const MANY: usize = 8;

/// Counts distinct values, up to [`MANY`].
#[derive(Clone, Default)]
struct Distinct(Vec<u64>);

impl Distinct {
    fn add(&mut self, value: u64) {
        if self.0.len() < MANY && !self.0.contains(&value) {
            self.0.push(value);
        }
    }
}

/// The sites that have one address on top.
#[derive(Clone, Default)]
struct Through {
    sites: usize,
    callers: Distinct,
    sizes: Distinct,
}

impl Through {
    fn is_wrapper(&self, all_sites: usize) -> bool {
        let (callers, is_busy) = (self.callers.0.len(), self.sites >= all_sites / 4);
        // Many sites behind one caller are the sign of a further wrapper.
        self.sizes.0.len() >= FEW
            && (callers >= MANY || is_busy && (callers >= FEW || self.sites >= MANY))
    }
}

/// Moves each site's depth past the wrappers. `may_wrap` is asked of an address's index, and
/// `next_own` gives the first depth from a given one that is no wrapper by name.
pub(super) fn pass_wrappers(
    capture: &Capture,
    depths: &mut [u8],
    may_wrap: impl Fn(u32) -> bool,
    next_own: impl Fn(&[u32], usize) -> Option<usize>,
) {
    let sites = capture.sites();
    // The site's top address, and the depth and address of the call to it.
    let top = |site: usize, depth: u8| {
        let calls = sites.at(site).address_indices();
        let address = *calls.get(usize::from(depth))?;
        let next = next_own(calls, usize::from(depth) + 1)?;
        may_wrap(address).then_some((address as usize, next, calls[next]))
    };
    let mut open: Vec<usize> = (0..sites.len()).collect();
    for _ in 0..LAYERS {
        let mut through = vec![Through::default(); sites.addresses().len()];
        for &site in &open {
            if let Some((address, _, caller)) = top(site, depths[site]) {
                let through = &mut through[address];
                through.sites += 1;
                through.callers.add(caller.into());
                through.sizes.add(capture.site_stats()[site].min_size);
            }
        }
        open.retain(|&site| {
            let wrapped = top(site, depths[site])
                .filter(|&(address, ..)| through[address].is_wrapper(sites.len()));
            wrapped
                .map(|(_, next, _)| depths[site] = next as u8)
                .is_some()
        });
    }
}
