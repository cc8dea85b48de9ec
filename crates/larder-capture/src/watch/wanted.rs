//! The sites that the user is looking for, which an update lists however light they are.

use crate::analysis::stack;
use crate::{Capture, StackFrame};

use super::Question;

/// By site. It is empty if the user looks for nothing.
pub(super) fn sites(capture: &Capture, question: &Question) -> Vec<bool> {
    let search = question.search.to_lowercase();
    let words = Vec::from_iter(search.split_whitespace().take(u64::BITS as usize));
    if !words.is_empty() {
        return matching(capture, &words);
    }
    let Some(held) = question.held.last() else {
        return Vec::new();
    };
    let mut wanted = vec![false; capture.sites().len()];
    let windows = capture.windows().iter();
    for window in windows.filter(|it| it.frames.start < held.end && held.start < it.frames.end) {
        for row in &window.sites {
            wanted[row.id as usize] |= row.counts.allocations > 0;
        }
    }
    wanted
}

/// As `page/web/search.js` has it: each word is in some call of the stack, or in the category.
fn matching(capture: &Capture, words: &[&str]) -> Vec<bool> {
    let found_in = |text: &str| {
        let text = text.to_lowercase();
        (words.iter()).fold(0u64, |bits, word| {
            bits << 1 | u64::from(text.contains(word))
        })
    };
    let in_call = |call: StackFrame| {
        let place = call.file.as_ref().or(call.module.as_ref());
        let (place, line) = (place.map_or("", String::as_str), call.line.unwrap_or(0));
        found_in(&format!("{} {place}:{line}", call.name()))
    };
    let by_address = Vec::from_iter(capture.sites().addresses().iter().map(|&address| {
        let calls = stack::expand(capture.modules(), [address].into_iter(), |it| {
            capture.locations(it)
        });
        calls.into_iter().fold(0, |bits, call| bits | in_call(call))
    }));
    let by_category = Vec::from_iter(capture.categories().iter().map(|it| found_in(&it.name)));
    let has_all = |site: crate::Site| {
        let calls = site.address_indices().iter();
        let own = by_category[site.category() as usize];
        let bits = calls.fold(own, |bits, &index| bits | by_address[index as usize]);
        bits.count_ones() as usize == words.len()
    };
    capture.sites().iter().map(has_all).collect()
}
