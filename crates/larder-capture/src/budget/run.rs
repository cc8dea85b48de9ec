//! The processes of one run, such as a launcher script and the game that it starts.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::evidence;
use crate::analysis::{Selection, frames};
use crate::{Analysis, Capture, FrameKind, Resident, SelectionError};

/// The kernel's figure for a run includes the `larder` command that started it, which is below this.
const OWN_RESIDENT: u64 = 32 << 20;

/// `from` and `to`.
type Points<'a> = [Option<&'a str>; 2];

/// One process.
pub(super) struct Member<'a> {
    pub(super) analysis: Analysis<'a>,
    /// None if it is the only one.
    pub(super) name: Option<String>,
    /// The one that the budget was written for, which must have every figure.
    pub(super) is_program: bool,
    /// Whether the budget's points select its frames. If not, all after start-up are selected.
    pub(super) has_selection: bool,
    pub(super) has_lost_marks: bool,
    /// For the program: the peak resident size of a much larger process that left no capture.
    pub(super) uncaptured_bytes: u64,
    category_ids: HashMap<&'a str, usize>,
    /// What the total and each category held for long. It is worked out for the first limit that asks.
    pub(super) held: OnceCell<Option<(u64, Vec<u64>)>>,
}

impl<'a> Member<'a> {
    fn new(capture: &'a Capture, points: Points, is_program: bool, is_alone: bool) -> Self {
        let mut analysis = Analysis::new(capture);
        let by_marks = points
            .iter()
            .flatten()
            .any(|it| it.trim().parse::<u64>().is_err());
        // Numbers count the program's frames, not another process's time slices.
        let applies = is_program || by_marks || marked_frames(capture) > 0;
        let has_selection = applies && analysis.select(points[0], points[1]).is_ok();
        // A file that was cut may hold frames without their windows, but then also without their marks.
        if let Ok(all) = Selection::between(capture, points[0], points[1])
            && has_selection
            && !by_marks
        {
            analysis.selection = all;
        }
        // Captures that say nothing of threads counted lost marks as untracked events.
        let may_lose = capture.threads(None).count == 0 && capture.totals().untracked > 0;
        // Of two with one name, the higher peak counts.
        let mut by_peak = Vec::from_iter(capture.categories().iter().zip(0..));
        by_peak.sort_by_key(|(it, _)| it.peak_bytes);
        Self {
            category_ids: by_peak.iter().map(|&(it, id)| (&*it.name, id)).collect(),
            held: OnceCell::new(),
            analysis,
            name: (!is_alone).then(|| name(capture)),
            is_program,
            has_selection,
            uncaptured_bytes: 0,
            has_lost_marks: by_marks && has_selection && (capture.dropped().marks > 0 || may_lose),
        }
    }

    /// A category's id, or none for the total. The outer `None` is for a missing one.
    pub(super) fn category_id(&self, category: Option<&str>) -> Option<Option<usize>> {
        category.map_or(Some(None), |it| {
            self.category_ids.get(it).copied().map(Some)
        })
    }

    /// Says which process some words are about.
    pub(super) fn about(&self, words: String) -> String {
        match &self.name {
            Some(name) => format!("{name}: {words}"),
            None => words,
        }
    }
}

fn name(capture: &Capture) -> String {
    let Some(process) = capture.process() else {
        return "a child process".into();
    };
    let path = process.command.first().map_or("", String::as_str);
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    format!("{file} (process {})", process.pid)
}

fn marked_frames(capture: &Capture) -> u64 {
    match frames::count(capture) {
        (count, FrameKind::Marks) => count,
        _ => 0,
    }
}

/// Such as a statically linked game, which the kernel counts and Larder cannot.
fn uncaptured_bytes(captures: &[Capture]) -> Option<u64> {
    let processes = captures.iter().filter_map(Capture::process);
    let highest = processes.map(|it| it.run_peak_resident_bytes).max()?;
    let captured = captures.iter().map(Resident::peak_bytes).max()?;
    (captured > 0 && highest > captured.saturating_mul(2).max(OWN_RESIDENT)).then_some(highest)
}

/// Which of the points is at fault, and why.
fn refusal(capture: &Capture, [from, to]: Points) -> Option<(Option<usize>, String)> {
    let error = Selection::between(capture, from, to).err()?;
    let is_from = |error| error != SelectionError::Empty || to.is_none();
    let is_from = Selection::between(capture, from, None).is_err_and(is_from);
    Some((Some(usize::from(!is_from)), error.to_string()))
}

pub(super) struct Run<'a> {
    /// The program first.
    members: Vec<Member<'a>>,
    /// A capture lists more children than there are captures.
    pub(super) lacks_children: bool,
}

impl<'a> Run<'a> {
    /// The program is the process with the most frames, or else the one with the highest peak. An
    /// error comes with the index of the point that it is about.
    pub(super) fn new(
        captures: &'a [Capture],
        points: Points,
    ) -> Result<Self, (Option<usize>, String)> {
        let fit = |it: &Capture| {
            let has_marks = !it.marks().is_empty() && refusal(it, points).is_none();
            let is_used = evidence::emptiness(it).is_none();
            (
                is_used,
                has_marks,
                marked_frames(it),
                it.totals().peak_bytes,
            )
        };
        let all = captures.iter().enumerate();
        let (index, program) = (all.clone().rev().max_by_key(|(_, it)| fit(it)))
            .ok_or((None, "there is no capture to check".into()))?;
        let emptiness = evidence::emptiness(program).map(|reason| (None, reason.into()));
        if let Some(error) = emptiness.or_else(|| refusal(program, points)) {
            return Err(error);
        }
        let member = |(at, it)| Member::new(it, points, at == index, captures.len() == 1);
        let mut members = Vec::from_iter(all.map(member));
        members.swap(0, index);
        members[0].uncaptured_bytes = uncaptured_bytes(captures).unwrap_or(0);
        let mut processes = captures.iter().filter_map(Capture::process);
        Ok(Self {
            members,
            lacks_children: processes.any(|it| it.children.len() >= captures.len()),
        })
    }

    pub(super) fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    pub(super) fn program(&self) -> &Member<'a> {
        &self.members[0]
    }

    /// The names of all processes' categories, each once.
    pub(super) fn categories(&self) -> Vec<&'a str> {
        let all = self
            .members
            .iter()
            .flat_map(|it| it.analysis.capture.categories());
        let mut seen = BTreeSet::new();
        all.map(|it| it.name.as_str())
            .filter(|&it| seen.insert(it))
            .collect()
    }

    /// The program's, and those of the others that lack a part of their run.
    pub(super) fn warnings(&self) -> Vec<String> {
        let matters =
            |it: &&Member| it.is_program || evidence::gap(it.analysis.capture, false).is_some();
        let each = self.members.iter().filter(matters);
        each.flat_map(|member| {
            member
                .analysis
                .warnings_of_process()
                .into_iter()
                .map(|it| member.about(it))
        })
        .collect()
    }
}
