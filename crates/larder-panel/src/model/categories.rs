//! The categories as a tree, cut down to what a person can scroll through.

use std::cmp::Reverse;
use std::collections::HashMap;

use larder::track::{self, Category, Usage};
use larder_capture::units::{Count, Size};

use super::Row;
use super::words::{self, Interval};

/// Past this many, those with the lowest peaks are only counted.
pub(super) const MOST_ROWS: usize = 500;

/// Every category that has been seen, by index. A parent comes before its children.
#[derive(Default)]
pub(super) struct Tree {
    pub(super) all: Vec<Category>,
    parents: Vec<Option<usize>>,
    indices: HashMap<Category, usize>,
}

fn against(live_bytes: u64, budget: u64) -> String {
    match live_bytes.checked_sub(budget) {
        Some(excess @ 1..) => format!("{} over {}", Size(excess), Size(budget)),
        _ => {
            let percent = u128::from(live_bytes) * 100 / u128::from(budget.max(1));
            format!("{percent}% of {}", Size(budget))
        }
    }
}

impl Tree {
    /// The figures of each, with those nested in it.
    pub(super) fn read(&mut self) -> Vec<Usage> {
        for category in track::categories().into_iter().skip(self.all.len()) {
            self.indices.insert(category, self.all.len());
            let parent = category.parent().and_then(|it| self.indices.get(&it));
            self.parents.push(parent.copied());
            self.all.push(category);
        }
        self.all.iter().map(|it| it.stats()).collect()
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|&index| self.parents[index].is_none())
    }

    fn and_ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| self.parents[index])
    }

    fn budget(&self, index: usize) -> Option<u64> {
        self.all[index].budget().map(|bytes| bytes as u64)
    }

    /// Those that are over their budgets.
    pub(super) fn broken(&self, now: &[Usage]) -> Vec<usize> {
        let is_over = |&index: &usize| {
            self.budget(index)
                .is_some_and(|it| now[index].live_bytes > it)
        };
        (0..now.len()).filter(is_over).collect()
    }

    /// Each comes before those in it. Of siblings, broken budgets come first, then the highest peaks.
    pub(super) fn rows(
        &self,
        [earlier, now]: [&[Usage]; 2],
        interval: Interval,
        folded: &[usize],
    ) -> Vec<Row> {
        let mut is_alarming = vec![false; now.len()];
        for index in self
            .broken(now)
            .into_iter()
            .flat_map(|it| self.and_ancestors(it))
        {
            is_alarming[index] = true;
        }
        let matters = |&it: &usize| {
            now[it].allocations > 0 || now[it].peak_bytes > 0 || self.budget(it).is_some()
        };
        let mut ranked = Vec::from_iter((0..now.len()).filter(matters));
        ranked.sort_by_key(|&index| (!is_alarming[index], Reverse(now[index].peak_bytes)));
        let (mut children, mut stack) = (vec![Vec::new(); now.len()], Vec::new());
        let mut is_listed = vec![false; now.len()];
        for &first in ranked.iter().take(MOST_ROWS) {
            for index in self.and_ancestors(first) {
                if !std::mem::replace(&mut is_listed[index], true) {
                    (self.parents[index].map_or(&mut stack, |it| &mut children[it])).push(index);
                }
            }
        }
        stack.reverse();
        let mut rows = Vec::new();
        while let Some(index) = stack.pop() {
            let is_folded = (!children[index].is_empty()).then(|| folded.contains(&index));
            if is_folded == Some(false) {
                stack.extend(children[index].iter().rev());
            }
            let before = earlier.get(index).map_or(0, |it| it.allocations);
            let rate = interval.rate(now[index].allocations.saturating_sub(before));
            rows.push(self.row(index, &now[index], rate, is_folded));
        }
        if let count @ 1.. = ranked.iter().filter(|&&index| !is_listed[index]).count() {
            rows.push(Row {
                cells: vec![format!("({} with lower peaks)", Count(count as u64))],
                ..Row::default()
            });
        }
        rows
    }

    fn row(&self, index: usize, usage: &Usage, rate: Option<f64>, is_folded: Option<bool>) -> Row {
        let (name, budget) = (self.all[index].name(), self.budget(index));
        let above = self.parents[index].map_or("", |parent| self.all[parent].name());
        let own = name.get(above.len()..).unwrap_or(name);
        let own = own
            .strip_prefix('/')
            .filter(|_| !above.is_empty())
            .unwrap_or(own);
        let sign = is_folded.map_or("", |it| if it { "+ " } else { "- " });
        Row {
            cells: vec![
                format!("{sign}{own}"),
                Size(usage.live_bytes).to_string(),
                (budget.map(|it| against(usage.live_bytes, it))).unwrap_or_default(),
                words::rate(rate),
                Size(usage.peak_bytes).to_string(),
                Count(usage.live_blocks).to_string(),
            ],
            category: self.and_ancestors(index).last(),
            depth: self.and_ancestors(index).count() - 1,
            branch: is_folded.map(|_| index),
            share: budget.map(|budget| usage.live_bytes as f32 / budget.max(1) as f32),
            is_alarming: budget.is_some_and(|budget| usage.live_bytes > budget),
            ..Row::default()
        }
    }
}
