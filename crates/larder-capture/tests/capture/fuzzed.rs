//! The fuzz targets for captures and budget files: whatever opens goes through every analysis.

use std::io;
use std::sync::LazyLock;

use larder_capture::*;

use crate::chunks::{join, split};
use crate::script::Script;
use crate::support::{make, short_run, sum};

/// Parts the records of a fuzzer's input. Each is a kind of chunk and then fields, with no lengths
/// or checksums for a mutation to break.
const SEPARATOR: &[u8] = b"\xfe\x00\xfd";

const BUDGET: &[u8] = include_bytes!("budgets/first.toml");

/// Short, but with a leak, temporaries, a growing buffer, marks and a zone.
fn game() -> Capture {
    let mut script = Script::new();
    let [leak, temporary, buffer] = [
        &["malloc", "spawn@3 / update@9", "main"][..],
        &["operator new", "draw@5", "main"],
        &["realloc", "?stripped"],
    ]
    .map(|stack| script.site(stack));
    script.mark("play");
    script.play(36, |script, frame| {
        script.allocate(leak, 1, 4000);
        script.allocate(temporary, 20, 48);
        script.keep(temporary, 0);
        script.allocate(buffer, 1, 16 << (frame % 8));
        script.keep(buffer, 1);
        if frame % 9 == 8 {
            script.mark("level");
        }
    });
    script.update.pools.push(make!(Pool {
        name: "assets".into(),
        capacity: 4096,
        enough: 1 << 20
    }));
    script.update.category_totals.push(make!(Category {
        name: "Audio / Music".into()
    }));
    script.capture()
}

fn file(capture: Capture) -> Vec<u8> {
    let mut bytes = Vec::new();
    capture.write(&mut bytes).unwrap();
    bytes
}

/// Where the fuzzer of captures starts.
pub fn capture_seeds() -> [Vec<u8>; 2] {
    [sum(short_run()), game()].map(|capture| {
        let mut records = Vec::new();
        for (kind, payload) in split(&file(capture)) {
            let mut rest = &payload[..];
            loop {
                let fields: &[u8];
                (fields, rest) = postcard::take_from_bytes(rest).unwrap_or_default();
                records.push([&[kind as u8], fields].concat());
                if rest.is_empty() {
                    break;
                }
            }
        }
        records.join(SEPARATOR)
    })
}

/// The file that a fuzzer's input stands for.
fn seal(mut input: &[u8]) -> Vec<u8> {
    let mut chunks = Vec::new();
    while let [kind, rest @ ..] = input {
        let end = rest.windows(SEPARATOR.len()).position(|it| it == SEPARATOR);
        let (fields, rest) = rest.split_at(end.unwrap_or(rest.len()));
        chunks.push((u32::from(*kind), postcard::to_allocvec(fields).unwrap()));
        input = rest.strip_prefix(SEPARATOR).unwrap_or_default();
    }
    join(1, &chunks)
}

fn analyse(capture: &Capture) {
    let (mut analysis, whole) = (Analysis::new(capture), Analysis::new(capture));
    let mark = capture.marks().last().map_or("*", |mark| &mark.name);
    for rank in [Rank::AllocatedBytes, Rank::LiveBlocks] {
        assert!(analysis.report(rank, 3).sites.len() <= 3);
        assert!(analysis.advise(3).advice.len() <= 3);
        analysis.diff(&whole, 3);
        for extent in [Extent::Whole, Extent::Selection] {
            _ = analysis.write_csv(extent, io::sink());
        }
        if (analysis.select(Some(mark), None))
            .or_else(|_| analysis.select(Some("1"), Some("2")))
            .is_err()
        {
            break;
        }
    }
    _ = analysis.write_pprof(Extent::Selection, io::sink());
    _ = whole.write_pprof(Extent::Whole, io::sink());
    _ = whole.diff_between("0", mark, 3);
    whole.write_page(io::sink()).unwrap();
    let strict = b"peak_bytes = 0\ngrowth_bytes = 0\nframes = { allocations = 0, bytes = 0 }";
    _ = Budget::parse(strict).unwrap().check(capture, 3);
    if let Ok(draft) = Budget::draft(capture, None, None, 10) {
        let budget = Budget::parse(draft.as_bytes()).unwrap_or_else(|it| panic!("{it}: {draft}"));
        let verdict = budget.check(capture, 3);
        assert!(
            verdict.as_ref().is_ok_and(|it| it.passed),
            "{verdict:?}: {draft}"
        );
    }
}

/// The fuzz target for captures. Says whether the input opened.
pub fn read_capture(input: &[u8]) -> bool {
    let Ok(capture) = Capture::read(&seal(input)[..]) else {
        return false;
    };
    analyse(&capture);
    Capture::read(&file(capture)[..]).expect("what opened can be written and opened again");
    true
}

/// Where the fuzzer of budgets starts.
pub fn budget_seeds() -> [Vec<u8>; 3] {
    let text = format!("\u{feff}{}", str::from_utf8(BUDGET).unwrap());
    [
        BUDGET.to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        b"frames = { from = 'l*l#2', to = '*', bytes = '0.5 kB' }\ncategories.render = 0x10".into(),
    ]
}

/// The fuzz target for budget files. Says whether the input was read.
pub fn read_budget(input: &[u8]) -> bool {
    static GAME: LazyLock<Capture> = LazyLock::new(game);
    let budget = Budget::parse(input);
    match budget.clone().and_then(|budget| budget.check(&GAME, 3)) {
        Ok(verdict) => {
            assert_eq!(verdict.passed, verdict.breaches.is_empty());
            assert!(verdict.kept.iter().all(|it| it.measured <= it.limit));
            assert!(verdict.breaches.iter().all(|it| it.measured > it.limit));
        }
        Err(error) => {
            assert!(!error.message().is_empty());
            assert!((1..=input.len() + 1).contains(&error.line().unwrap_or(1)));
        }
    }
    budget.is_ok()
}

#[cfg(test)]
fn rehearse(seeds: &[Vec<u8>], target: fn(&[u8]) -> bool, count: usize) {
    assert!(seeds.iter().all(|seed| target(seed)));
    let mut random = fastrand::Rng::with_seed(1);
    let mutant = |_: &usize| {
        let mut input = seeds[random.usize(..seeds.len())].clone();
        let at = random.usize(..input.len());
        match random.bool() {
            true => input[at] = random.u8(..),
            // The greatest number that a capture can hold.
            false => drop(input.splice(at..=at, [0xff; 9].into_iter().chain([1]))),
        }
        target(&input)
    };
    let read = (0..count).filter(mutant).count();
    assert!(count / 20 < read && read < count, "{read} were read");
}

#[test]
#[ignore = "needs several seconds"]
fn the_fuzz_target_for_captures_passes_on_seeded_bytes() {
    assert_eq!(
        Capture::read(&seal(&capture_seeds()[1])[..]).unwrap(),
        game()
    );
    rehearse(&capture_seeds(), read_capture, 200);
}

#[test]
fn the_fuzz_target_for_budgets_passes_on_seeded_bytes() {
    rehearse(&budget_seeds(), read_budget, 500);
}
