//! Plays a program on paper, and gives the capture that the tracker would have written.

use std::collections::{BTreeMap, VecDeque};

use larder_capture::*;

use crate::support::{FRAME_US, make, opening, sum};

#[derive(Default)]
struct Site {
    stats: SiteStats,
    /// The size and frame of each live block, oldest first.
    live: VecDeque<(u64, u64)>,
    sizes: Vec<u64>,
    lifetimes: Vec<u64>,
}

fn count(buckets: &mut Vec<u64>, value: u64) {
    buckets.resize(65, 0);
    buckets[64 - value.leading_zeros() as usize] += 1;
}

pub struct Script {
    pub update: Update,
    addresses: BTreeMap<String, Address>,
    sites: Vec<Site>,
    rows: BTreeMap<u32, Row>,
    in_frame: Counts,
    pub now_us: u64,
}

impl Script {
    /// Start-up is over.
    pub fn new() -> Self {
        let mut script = Self {
            update: opening(0),
            addresses: BTreeMap::new(),
            sites: Vec::new(),
            rows: BTreeMap::new(),
            in_frame: Counts::default(),
            now_us: 0,
        };
        script.frame();
        script
    }

    /// Each call is `function`, `function@line`, or `?label` for code with no name. Calls that were
    /// inlined into one address are joined by ` / `.
    pub fn site(&mut self, stack: &[&str]) -> u32 {
        let stack = Vec::from_iter(stack.iter().map(|call| self.address(call)));
        self.update.sites.push(0, stack);
        self.sites.push(Site::default());
        self.sites.len() as u32 - 1
    }

    fn address(&mut self, calls: &str) -> Address {
        let next = Address::new(Some(0), 0x1000 + self.addresses.len() as u64);
        let address = *self.addresses.entry(calls.into()).or_insert(next);
        let location = |call: &str| {
            let (function, line) = call.split_once('@').unwrap_or((call, ""));
            make!(Location {
                function: Some(function.into()),
                file: (!line.is_empty()).then(|| "game.rs".into()),
                line: line.parse().ok(),
            })
        };
        if address == next && !calls.starts_with('?') {
            let locations = calls.split(" / ").map(location).collect();
            (self.update.symbols).push(make!(Symbol {
                address: address,
                locations: locations
            }));
        }
        address
    }

    fn number(&self) -> u64 {
        self.update.frames.len() as u64
    }

    fn note(&mut self, id: u32, counts: Counts, freed_in_frame: u64) {
        let stats = &mut self.sites[id as usize].stats;
        stats.counts.add(&counts);
        stats.freed_in_frame += freed_in_frame;
        stats.freed_on_thread += counts.frees;
        stats.peak_blocks = stats.peak_blocks.max(stats.counts.live_blocks());
        stats.peak_bytes = stats.peak_bytes.max(stats.counts.live_bytes());
        let row = self.rows.entry(id).or_default();
        row.counts.add(&counts);
        row.freed_in_frame += freed_in_frame;
        (row.id, row.live_blocks) = (id, stats.counts.live_blocks());
        row.live_bytes = stats.counts.live_bytes();
        self.in_frame.add(&counts);
        let totals = &mut self.update.totals;
        totals.counts.add(&counts);
        totals.peak_bytes = totals.peak_bytes.max(totals.counts.live_bytes());
    }

    pub fn allocate(&mut self, id: u32, blocks: u64, size: u64) {
        let frame = self.number();
        for _ in 0..blocks {
            let site = &mut self.sites[id as usize];
            let is_first = site.stats.counts.allocations == 0;
            site.stats.min_size = if is_first {
                size
            } else {
                site.stats.min_size.min(size)
            };
            site.stats.max_size = site.stats.max_size.max(size);
            site.live.push_back((size, frame));
            count(&mut site.sizes, size);
            self.note(id, Counts::new(1, 0, size, 0), 0);
        }
    }

    /// Frees the oldest blocks, until no more than `kept` are left.
    pub fn keep(&mut self, id: u32, kept: usize) {
        while self.sites[id as usize].live.len() > kept {
            let (frame, site) = (self.number(), &mut self.sites[id as usize]);
            let (size, born) = site.live.pop_front().unwrap();
            count(&mut site.lifetimes, frame - born);
            self.note(id, Counts::new(0, 1, 0, size), u64::from(frame == born));
        }
    }

    pub fn stats(&mut self, id: u32) -> &mut SiteStats {
        &mut self.sites[id as usize].stats
    }

    fn close_window(&mut self, end_us: u64) {
        let sites = Vec::from_iter(std::mem::take(&mut self.rows).into_values());
        let live = self.update.totals.counts;
        let mut category = make!(Row {
            live_blocks: live.live_blocks(),
            live_bytes: live.live_bytes()
        });
        sites
            .iter()
            .for_each(|row| category.counts.add(&row.counts));
        let window = make!(Window {
            frames: self.number()..self.number() + 1,
            start_us: std::mem::replace(&mut self.now_us, end_us),
            end_us: end_us,
            categories: vec![category],
            sites: sites,
        });
        self.update.windows.push(window);
    }

    pub fn mark(&mut self, name: &str) {
        self.close_window(self.now_us + 1);
        let mark = make!(Mark {
            name: name.into(),
            frame: self.number(),
            time_us: self.now_us
        });
        self.update.marks.push(mark);
    }

    pub fn frame(&mut self) {
        self.close_window((self.number() + 1) * FRAME_US);
        self.update.frames.push(make!(Frame {
            end_us: self.now_us,
            counts: std::mem::take(&mut self.in_frame),
            live_bytes: self.update.totals.counts.live_bytes(),
        }));
    }

    pub fn play(&mut self, frames: u64, mut step: impl FnMut(&mut Self, u64)) {
        for frame in 0..frames {
            step(self, frame);
            self.frame();
        }
    }

    pub fn capture(mut self) -> Capture {
        self.close_window(self.now_us + 1);
        let update = &mut self.update;
        (update.finished, update.totals.time_us) = (true, self.now_us);
        update.category_totals[0].counts = update.totals.counts;
        update.category_totals[0].peak_bytes = update.totals.peak_bytes;
        for (id, mut site) in (0..).zip(self.sites) {
            site.stats.sizes = Histogram::new(0, &site.sizes);
            site.stats.lifetimes = Histogram::new(0, &site.lifetimes);
            update.site_stats.push((id, site.stats));
        }
        sum([self.update])
    }
}

/// The real caller's function.
pub fn function(origin: &Origin) -> String {
    origin.stack[0].name()
}
