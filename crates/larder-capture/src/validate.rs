//! What every update goes through before it is written or applied.

use crate::{Address, Error, Update, limits, threads};

const ARGUMENTS: usize = 128;
const CHILDREN: usize = 1 << 16;
const BUILD_ID_BYTES: usize = 256;

/// How many ids of each kind exist.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ids {
    pub(crate) categories: usize,
    pub(crate) modules: usize,
    pub(crate) areas: usize,
    pub(crate) sites: usize,
    pub(crate) threads: usize,
}

impl Ids {
    /// The ids that exist after `update`, if it uses no others.
    pub(crate) fn after(self, update: &Update) -> Result<Self, Error> {
        let listed = update.category_totals.len();
        if listed != 0 && listed < self.categories {
            return Err(Error::Invalid("the list of categories shrinks".into()));
        }
        let ids = Self {
            categories: within(
                "categories",
                crate::categories::count_after(
                    listed.max(self.categories),
                    &update.category_records,
                )?,
                limits::CATEGORIES,
            )?,
            modules: within(
                "modules",
                self.modules + update.modules.len(),
                limits::MODULES,
            )?,
            areas: within("areas", self.areas + update.areas.list.len(), limits::AREAS)?,
            sites: within("sites", self.sites + update.sites.len(), limits::SITES)?,
            threads: threads::count_after(self.threads, self.sites + update.sites.len(), update)?,
        };
        for site in update.sites.iter() {
            exists("category", site.category(), ids.categories)?;
        }
        ids.check_stack(update.sites.addresses())?;
        for (id, stats) in &update.site_stats {
            exists("site", *id, ids.sites)?;
            if !stats.sizes.is_possible() || !stats.lifetimes.is_possible() {
                return Err(Error::Invalid("a histogram is too long".into()));
            }
        }
        for held in &update.at_peak.sites {
            exists("site", held.id, ids.sites)?;
        }
        for held in &update.at_peak.categories {
            exists("category", held.id, ids.categories)?;
        }
        let in_windows = update.windows.iter().flat_map(|it| &it.charges);
        for row in in_windows.chain(&update.at_peak.charges) {
            exists("category", row.id, ids.categories)?;
        }
        for window in &update.windows {
            if window.frames.start > window.frames.end || window.start_us > window.end_us {
                return Err(Error::Invalid("a window ends before it starts".into()));
            }
            for row in &window.categories {
                exists("category", row.id, ids.categories)?;
            }
            for row in &window.sites {
                exists("site", row.id, ids.sites)?;
            }
        }
        for site in update.scan.iter().flat_map(crate::Scan::sites) {
            exists("site", site, ids.sites)?;
        }
        for fault in &update.faults {
            ids.check_stack(&fault.stack)?;
            ids.check_stack(&fault.allocated_at)?;
            ids.check_stack(&fault.freed_at)?;
        }
        for area in &update.areas.list {
            ids.check_stack(&area.stack)?;
        }
        for record in update.areas.held.iter().chain(&update.areas.resident) {
            within("rows of areas", record.rows.len(), limits::AREAS)?;
            (record.rows.iter()).try_for_each(|row| exists("area", row.area, ids.areas))?;
        }
        for symbol in &update.symbols {
            ids.check_stack(&[symbol.address])?;
        }
        Ok(ids)
    }

    pub(crate) fn check_stack(self, stack: &[Address]) -> Result<(), Error> {
        let mut modules = stack.iter().filter_map(|address| address.module);
        modules.try_for_each(|id| exists("module", id, self.modules))
    }
}

pub(crate) fn within(what: &str, count: usize, limit: usize) -> Result<usize, Error> {
    if count > limit {
        return Err(Error::Invalid(format!("more than {limit} {what}")));
    }
    Ok(count)
}

pub(crate) fn exists(what: &str, id: u32, count: usize) -> Result<(), Error> {
    if id as usize >= count {
        return Err(Error::Invalid(format!("{what} {id} does not exist")));
    }
    Ok(())
}

/// Cuts texts and lists to their limits, so that no record is large.
pub(crate) fn trim(update: &mut Update) {
    cut_text(&mut update.level);
    for category in &mut update.category_totals {
        cut_text(&mut category.name);
    }
    for record in &mut update.category_records {
        cut_text(&mut record.category.name);
    }
    cut(&mut update.threads, limits::CATEGORIES + 1);
    for module in &mut update.modules {
        cut_text(&mut module.path);
        cut(&mut module.build_id, BUILD_ID_BYTES);
    }
    for mark in &mut update.marks {
        cut_text_at(&mut mark.name, limits::MARK_BYTES);
    }
    for (_, thread) in &mut update.named_threads {
        cut_text_at(&mut thread.name, limits::MARK_BYTES);
    }
    for fault in &mut update.faults {
        cut_text(&mut fault.kind);
        cut(&mut fault.stack, limits::STACK_DEPTH);
        cut(&mut fault.allocated_at, limits::STACK_DEPTH);
        cut(&mut fault.freed_at, limits::STACK_DEPTH);
        cut_text(&mut fault.detail);
    }
    for area in &mut update.areas.list {
        cut_text(&mut area.name);
        cut(&mut area.stack, limits::STACK_DEPTH);
    }
    for pool in &mut update.pools {
        cut_text(&mut pool.name);
        cut(&mut pool.map, limits::POOL_RUNS);
    }
    update.scan.iter_mut().for_each(crate::Scan::trim);
    if let Some(process) = &mut update.process {
        cut(&mut process.command, ARGUMENTS);
        cut(&mut process.children, CHILDREN);
        process.command.iter_mut().for_each(cut_text);
    }
    for symbol in &mut update.symbols {
        cut(&mut symbol.locations, limits::STACK_DEPTH);
        for location in &mut symbol.locations {
            location
                .function
                .iter_mut()
                .chain(&mut location.file)
                .for_each(cut_text);
        }
    }
}

fn cut<T>(list: &mut Vec<T>, limit: usize) {
    if list.len() > limit {
        list.truncate(limit);
        list.shrink_to_fit();
    }
}

fn cut_text(text: &mut String) {
    cut_text_at(text, limits::TEXT_BYTES);
}

fn cut_text_at(text: &mut String, limit: usize) {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.shrink_to_fit();
    }
}
