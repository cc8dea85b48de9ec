//! The sum of a recording's updates.

use std::collections::BTreeMap;

use crate::categories::Categories;
use crate::peak::AtPeak;
use crate::threads::ByThread;
use crate::types::*;
use crate::validate::{self, Ids};
use crate::{Error, NamedThread, Sites, Update, coarsen, limits, start_up};

/// All that is known of one process's memory. Every id in it is valid, and its size is bounded
/// by [`limits`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capture {
    level: String,
    sample_interval: u64,
    estimated: bool,
    interrupted: bool,
    finished: bool,
    process: Option<Process>,
    totals: Totals,
    dropped: Dropped,
    pub(crate) categories: Categories,
    pub(crate) by_thread: ByThread,
    modules: Vec<Module>,
    sites: Sites,
    /// One for each site.
    site_stats: Vec<SiteStats>,
    at_peak: AtPeak,
    frames: Vec<Frame>,
    /// How many time slices frame 0 has taken in. An update's numbers count them.
    folded_slices: u64,
    windows: Vec<Window>,
    /// The number of rows in `windows`.
    pub(crate) rows: usize,
    marks: Vec<Mark>,
    samples: Vec<Sample>,
    areas: crate::Areas,
    faults: Vec<Fault>,
    pools: Vec<Pool>,
    scan: Option<crate::Scan>,
    pub(crate) symbols: BTreeMap<Address, Vec<Location>>,
    /// What the user has named as wrappers. No file holds them.
    pub(crate) wrappers: Vec<String>,
    /// The frames before which a watcher needs a window to end. No file holds them either.
    pub(crate) pins: Vec<u64>,
}

impl Capture {
    /// Adds an update. An invalid one changes nothing.
    #[doc(hidden)]
    pub fn apply(&mut self, mut update: Update) -> Result<(), Error> {
        self.ids().after(&update)?;
        let unseen = |symbol: &&Symbol| !self.symbols.contains_key(&symbol.address);
        let named = self.symbols.len() + update.symbols.iter().filter(unseen).count();
        validate::within("named addresses", named, limits::SITES)?;
        let addresses = self.sites.addresses().len() + update.sites.addresses().len();
        validate::within("addresses", addresses, limits::ADDRESSES)?;
        validate::trim(&mut update);
        self.add_frames(&mut update);
        self.by_thread.take_from(&mut update);
        self.categories.apply(&mut update);

        self.estimated |= update.estimated || update.level == "sampled";
        // An older tracker shows it only by the level that each update happened to see.
        let was_on = !matches!(&*self.level, "" | "off");
        self.interrupted |= update.interrupted || was_on && update.level == "off";
        self.finished |= update.finished;
        if !update.level.is_empty() {
            self.level = update.level;
            self.sample_interval = update.sample_interval;
            self.totals = update.totals;
        }
        self.scan = update.scan.or(self.scan.take());
        self.process = update.process.or(self.process.take());
        self.dropped.marks = self.dropped.marks.saturating_add(update.dropped.marks);
        self.dropped.pools = self.dropped.pools.saturating_add(update.dropped.pools);
        self.modules.extend(update.modules);
        self.sites.append(&update.sites);
        self.site_stats
            .resize_with(self.sites.len(), SiteStats::default);
        for (id, stats) in update.site_stats {
            self.site_stats[id as usize] = stats;
        }
        self.at_peak.apply(update.at_peak);
        let room = limits::FAULTS - self.faults.len();
        self.faults.extend(update.faults.into_iter().take(room));
        for pool in update.pools {
            self.set_pool(pool);
        }
        for symbol in update.symbols {
            self.symbols.insert(symbol.address, symbol.locations);
        }

        self.areas.append(update.areas);
        self.samples.extend(update.samples);
        coarsen::samples(&mut self.samples);
        self.marks.extend(update.marks);
        self.dropped.marks = self
            .dropped
            .marks
            .saturating_add(coarsen::marks(&mut self.marks));
        self.add_windows(update.windows);
        Ok(())
    }

    /// For a file that goes on after an end.
    pub(crate) fn set_complete(&mut self, is_complete: bool) {
        self.finished = is_complete;
    }

    pub(crate) fn ids(&self) -> Ids {
        Ids {
            categories: self.categories.list.len(),
            modules: self.modules.len(),
            areas: self.areas.list.len(),
            sites: self.sites.len(),
            threads: self.by_thread.records.len(),
        }
    }

    /// Takes the update's frames, and gives the rest of it this capture's numbers.
    fn add_frames(&mut self, update: &mut Update) {
        let has_mark = update.frames.iter().any(|frame| !frame.is_slice);
        self.frames.append(&mut update.frames);
        if has_mark && self.frames[0].is_slice {
            let slices = start_up::fold(&mut self.frames);
            let new = |number: u64| number.saturating_sub(slices);
            start_up::renumber(&mut self.windows, &mut self.marks, &mut self.faults, new);
            self.folded_slices = slices;
        }
        if self.folded_slices > 0 {
            let new = |number: u64| number.saturating_sub(self.folded_slices);
            start_up::renumber(
                &mut update.windows,
                &mut update.marks,
                &mut update.faults,
                new,
            );
        }
        coarsen::frames(&mut self.frames, limits::FRAMES);
    }

    fn set_pool(&mut self, pool: Pool) {
        if let Some(known) = self.pools.iter_mut().find(|known| known.id == pool.id) {
            *known = pool;
            return;
        }
        if self.pools.len() == limits::POOLS {
            self.dropped.pools = self.dropped.pools.saturating_add(1);
            let Some(closed) = self.pools.iter().position(|known| known.closed) else {
                return;
            };
            self.pools.remove(closed);
        }
        self.pools.push(pool);
    }

    fn add_windows(&mut self, windows: Vec<Window>) {
        for mut window in windows {
            coarsen::sort_rows(&mut window);
            self.rows += coarsen::row_count(&window);
            self.windows.push(window);
        }
        // One window can hold a row for every site and two for every category, so the cap grows with them.
        let row_cap = limits::ROWS + 2 * (self.sites.len() + 2 * self.categories.list.len());
        if self.rows > row_cap || self.windows.len() > limits::WINDOWS {
            let borders = (self.borders(), &self.pins[..]);
            let caps = (row_cap, limits::WINDOWS);
            self.rows = coarsen::windows(&mut self.windows, &self.frames, borders, caps);
        }
    }

    /// This capture's number for the frame that has this one in an update.
    pub(crate) fn own_number(&self, frame: u64) -> u64 {
        frame.saturating_sub(self.folded_slices)
    }

    pub(crate) fn at_peak(&self) -> &AtPeak {
        &self.at_peak
    }

    /// The times across which windows should not merge.
    pub(crate) fn borders(&self) -> Vec<u64> {
        let marks = self.marks.iter().map(|mark| mark.time_us);
        let start_up = self.start_up().last().map(|frame| frame.end_us);
        marks.chain(start_up).collect()
    }

    /// For merging and splitting frames and windows, which must keep their sums and ids.
    #[cfg(all(feature = "page", feature = "symbols"))]
    pub(crate) fn edit_timeline(&mut self, edit: impl FnOnce(&mut Vec<Frame>, &mut Vec<Window>)) {
        edit(&mut self.frames, &mut self.windows);
        self.rows = self.windows.iter().map(coarsen::row_count).sum();
    }

    /// The frames that hold the program's start-up.
    pub(crate) fn start_up(&self) -> &[Frame] {
        &self.frames[..start_up::len(&self.frames)]
    }

    /// One update that holds all of this.
    pub(crate) fn into_update(mut self) -> Update {
        if self.folded_slices > 0 {
            let old = |number: u64| number.saturating_add(self.folded_slices);
            start_up::renumber(&mut self.windows, &mut self.marks, &mut self.faults, old);
            start_up::unfold(&mut self.frames, self.folded_slices);
        }
        let symbols = self.symbols.into_iter();
        let categories = self.categories.into_update();
        Update {
            level: self.level,
            sample_interval: self.sample_interval,
            estimated: self.estimated,
            interrupted: self.interrupted,
            totals: self.totals,
            category_totals: categories.category_totals,
            category_records: categories.category_records,
            threads: categories.threads,
            thread_sites: self.by_thread.site_rows().collect(),
            named_threads: (0..).zip(self.by_thread.records).collect(),
            modules: self.modules,
            sites: self.sites,
            site_stats: (0..).zip(self.site_stats).collect(),
            at_peak: self.at_peak.into_update(),
            frames: self.frames,
            windows: self.windows,
            marks: self.marks,
            faults: self.faults,
            pools: self.pools,
            scan: self.scan,
            process: self.process,
            samples: self.samples,
            areas: self.areas,
            symbols: symbols
                .map(|(address, locations)| Symbol { address, locations })
                .collect(),
            dropped: self.dropped,
            finished: self.finished,
        }
    }

    /// The tracking level at the end; empty if the capture holds no figures.
    pub fn level(&self) -> &str {
        &self.level
    }

    /// The mean number of bytes between samples at level `sampled`.
    pub fn sample_interval(&self) -> u64 {
        self.sample_interval
    }

    /// Whether the sites' figures are, in part or whole, estimates from samples.
    pub fn is_estimated(&self) -> bool {
        self.estimated
    }

    /// Whether tracking was turned off during the recording, even if it was turned on again.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    /// False if the program crashed, was killed or still runs, or if the file was cut short.
    pub fn is_complete(&self) -> bool {
        self.finished
    }

    /// The process that was recorded.
    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    /// The figures of the whole process.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// What was left out at the caps.
    pub fn dropped(&self) -> &Dropped {
        &self.dropped
    }

    /// The categories, by id.
    pub fn categories(&self) -> &[Category] {
        &self.categories.list
    }

    /// The threads of the category with this id, or of all. Zeros if the capture does not say.
    pub fn threads(&self, category: Option<usize>) -> Threads {
        let index = category.map_or(0, |id| id.saturating_add(1));
        self.categories
            .threads
            .get(index)
            .copied()
            .unwrap_or_default()
    }

    /// What threads allocated, by id. It is empty in an older capture.
    pub fn named_threads(&self) -> &[NamedThread] {
        &self.by_thread.records
    }

    /// The modules, by id.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The sites, by id.
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// The sites' figures, by id.
    pub fn site_stats(&self) -> &[SiteStats] {
        &self.site_stats
    }

    /// The frames, oldest first, of which the first holds start-up; or time slices, if none was marked.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The windows, oldest first. Their rows are in order of id.
    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// The named marks, oldest first.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// The samples of the process's memory, oldest first.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// What is known of the memory outside the heap.
    pub fn areas(&self) -> &crate::Areas {
        &self.areas
    }

    /// The first faults.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// The pools.
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// What the recording's scans of memory found, if it made any.
    pub fn scan(&self) -> Option<&crate::Scan> {
        self.scan.as_ref()
    }

    /// Whether any names are embedded.
    pub fn has_symbols(&self) -> bool {
        !self.symbols.is_empty()
    }

    /// The names embedded for an address, innermost first; empty if there are none.
    pub fn locations(&self, address: Address) -> &[Location] {
        self.symbols.get(&address).map_or(&[], Vec::as_slice)
    }
}
