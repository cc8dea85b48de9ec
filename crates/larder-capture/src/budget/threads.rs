//! Limits on what a thread allocates in a frame.

use super::Share;
use super::evidence::Reading;
use super::run::{Member, Run};
use super::syntax::excerpt;
use crate::analysis::selection::matches;
use crate::analysis::suggest;
use crate::analysis::threads::{Names, in_frames};
use crate::report::threads::summaries;
use crate::units::Count;
use crate::{Analysis, NamedThread, ThreadFrames};

/// Linux keeps no more of a thread's name.
const NAME_BYTES: usize = 15;

fn is_meant(typed: &str, name: &str) -> bool {
    matches(typed, name) || name.len() == NAME_BYTES && typed.starts_with(name)
}

/// Says why a limit on this name would mean nothing.
pub(super) fn find(run: &Run, typed: &str) -> Result<(), String> {
    let names =
        Vec::from_iter((run.members().iter()).flat_map(|it| Names::of(it.analysis.capture).all));
    if names.iter().any(|name| is_meant(typed, name)) {
        return Ok(());
    }
    let hint = match suggest::nearest(typed, names.iter().copied()) {
        _ if names.is_empty() => "it was made before captures had threads".into(),
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => "`larder report` lists those that it has".into(),
    };
    Err(format!(
        "the capture has no thread {:?}; {hint}",
        excerpt(typed)
    ))
}

/// What a process shows of a limit, if it has such threads.
pub(super) fn read(member: &Member, typed: &str, limit: u64) -> Option<Reading> {
    let (analysis, names) = (&member.analysis, Names::of(member.analysis.capture));
    let all = Vec::from_iter(names.all.iter().zip(in_frames(analysis, &names)));
    let meant = || all.iter().filter(|it| is_meant(typed, it.0)).map(|it| it.1);
    let measured = meant().map(|it| it.worst_allocations).max()?;
    let frames = analysis.selection.frame_count();
    let may_hide = |it: ThreadFrames| {
        (it.allocations_per_frame * frames as f64).round() > limit as f64 || limit == 0
    };
    let is_overflow =
        |it: &(&&str, ThreadFrames)| *it.0 == NamedThread::OTHERS && it.1.allocating_frames > 0;
    let doubt = if frames == 0 || !member.has_selection {
        Some("the selection holds no frame in which to judge the thread")
    } else if member.has_lost_marks {
        Some("marks were left out of the capture, so the selection may have the wrong frames")
    } else if meant().any(|it| it.merged && may_hide(it)) {
        Some("the thread allocates in merged frames, one of which may be over the limit")
    } else if all.iter().any(is_overflow) {
        Some("the program has more names for threads than a capture holds")
    } else {
        None
    };
    let is_broken = measured > limit && member.has_selection && !member.has_lost_marks;
    Some(Reading {
        measured,
        error: 0,
        is_broken,
        doubt: doubt.filter(|_| !is_broken).map(str::to_owned),
    })
}

/// Of the name with the worst frame.
pub(super) fn explain(analysis: &Analysis, typed: &str, top: usize) -> (String, Vec<Share>) {
    let all = summaries(analysis, top, |name| is_meant(typed, name));
    let Some(thread) = all
        .into_iter()
        .rev()
        .max_by_key(|it| it.per_frame.worst_allocations)
    else {
        return Default::default();
    };
    let evidence = format!(
        "what each allocated in the whole run on {:?}, which allocates in {} of the frames, and \
         most in frame {}",
        thread.name,
        Count(thread.per_frame.allocating_frames),
        thread.per_frame.worst_frame.unwrap_or(0)
    );
    let shares = thread.callers.into_iter().map(|caller| Share {
        amount: caller.allocations,
        amount_error: caller.allocations_error,
        origin: caller.origin,
    });
    (evidence, shares.collect())
}
