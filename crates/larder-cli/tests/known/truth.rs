//! What a program does, worked out on paper.

use std::ops::RangeInclusive;

use crate::program::{CATEGORIES, Call, LINES, Program, Step};

#[derive(Clone)]
pub struct Frame {
    pub allocations: u64,
    pub bytes: u64,
    /// By line, its allocations.
    pub lines: [u64; LINES],
    /// No mark cuts it.
    pub is_play: bool,
}

const EMPTY: Frame = Frame {
    allocations: 0,
    bytes: 0,
    lines: [0; LINES],
    is_play: true,
};

pub struct Truth {
    /// The first is start-up.
    pub frames: Vec<Frame>,
    pub has_marks: bool,
    /// Of the total, and then of each category. Where threads race, a peak is known within a range.
    pub peaks: Vec<RangeInclusive<u64>>,
    pub live_bytes: u64,
}

/// The peak and the last of the live bytes in some categories.
fn follow(program: &Program, counts: impl Fn(usize) -> bool) -> (RangeInclusive<u64>, u64) {
    let bytes = |index: usize| {
        let block = program.blocks[index];
        block.size as i64 * i64::from(counts(block.category))
    };
    let (mut live, mut least, mut most) = (0, 0, 0);
    for step in &program.steps {
        let Step::Calls(threads) = step else { continue };
        // Each thread's lowest, highest and last change.
        let each = Vec::from_iter(threads.iter().map(|calls| {
            calls.iter().fold((0, 0, 0), |(low, high, now), call| {
                let now = match *call {
                    Call::Allocate(index) => now + bytes(index),
                    Call::Free(index) => now - bytes(index),
                };
                (now.min(low), now.max(high), now)
            })
        }));
        let lowest: i64 = each.iter().map(|it| it.0).sum();
        let alone = each.iter().map(|it| lowest - it.0 + it.1).max().unwrap();
        most = most.max(live + each.iter().map(|it| it.1).sum::<i64>());
        least = least.max(live + alone);
        live += each.iter().map(|it| it.2).sum::<i64>();
        least = least.max(live);
    }
    (least as u64..=most as u64, live as u64)
}

impl Truth {
    pub fn of(program: &Program) -> Self {
        let (mut frames, mut frame) = (Vec::new(), EMPTY);
        for step in &program.steps {
            match step {
                Step::EndFrame => frames.push(std::mem::replace(&mut frame, EMPTY)),
                Step::Mark(_) => frame.is_play = false,
                Step::Calls(threads) => {
                    for call in threads.iter().flatten() {
                        let Call::Allocate(index) = *call else {
                            continue;
                        };
                        frame.allocations += 1;
                        frame.bytes += program.blocks[index].size as u64;
                        frame.lines[program.blocks[index].line] += 1;
                    }
                }
            }
        }
        let (peak, live_bytes) = follow(program, |_| true);
        let each = (0..CATEGORIES).map(|category| follow(program, |it| it == category).0);
        Self {
            has_marks: frames.iter().any(|it| !it.is_play),
            frames,
            peaks: [peak].into_iter().chain(each).collect(),
            live_bytes,
        }
    }
}
