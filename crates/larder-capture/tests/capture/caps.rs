//! Hours of play leave memory and file size bounded, and lose no allocation.

use std::fs;

use larder_capture::*;

use crate::support::*;

fn rows(capture: &Capture) -> impl Iterator<Item = &Row> {
    capture.windows().iter().flat_map(|window| &window.sites)
}

/// Plays at 60 frames a second, with 300 of 50,000 sites active in each and a mark each minute.
fn play(minutes: u64) {
    const SITES: u32 = 50_000;
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut writer = Writer::create(&file).unwrap();
    writer.append(opening(SITES)).unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    // For each site: its allocations, and the last frame that it was active in.
    let mut shadow = vec![(0, 0); SITES as usize];
    let (mut sizes, mut update) = (Vec::new(), Update::default());
    for frame in 0..minutes * 3600 {
        let base = (frame / 3600 * 800) as u32;
        let active: Vec<_> = (0..300)
            .map(|n| (base + n * 3 + random.u32(..3), random.u64(1..50)))
            .collect();
        for &(id, blocks) in &active {
            shadow[id as usize] = (shadow[id as usize].0 + blocks, frame);
        }
        add_frame(&mut update, frame, active);
        if frame % 3600 == 1800 {
            update.marks.push(make!(Mark {
                frame: frame,
                time_us: frame * FRAME_US
            }));
        }
        if frame % 30 == 29 {
            let stats = make!(SiteStats {
                sizes: Histogram::new(0, &[frame; 12]),
                lifetimes: Histogram::new(0, &[frame; 4])
            });
            update.site_stats = (base..base + 900).map(|id| (id, stats.clone())).collect();
            writer.append(std::mem::take(&mut update)).unwrap();
            sizes.push(fs::metadata(&file).unwrap().len());
        }
    }
    let largest = *sizes.iter().max().unwrap();
    println!("at most {largest} bytes");
    assert!(largest < 100_000_000, "{largest}");
    assert!(!sizes.is_sorted(), "the file was never rewritten");

    let capture = Capture::open(&file).unwrap();
    assert_eq!(capture.frames().len() as u64, minutes * 3600);
    assert!(rows(&capture).count() <= limits::ROWS + 2 * SITES as usize);
    let mut seen = vec![(0, 0); SITES as usize];
    for row in rows(&capture) {
        seen[row.id as usize] = (
            seen[row.id as usize].0 + row.counts.allocations,
            row.live_bytes,
        );
    }
    assert!(seen == shadow);
    // Start-up ends with the first frame.
    for time in capture
        .marks()
        .iter()
        .map(|mark| mark.time_us)
        .chain([FRAME_US])
    {
        assert!(
            capture.windows().iter().any(|window| window.end_us == time),
            "merged across {time}"
        );
    }
}

#[test]
#[ignore = "needs several seconds"]
fn play_is_merged_without_loss_and_stays_under_100_mb() {
    let is_long = std::env::var_os("LARDER_TEST_LONG").is_some();
    play(if is_long { 60 } else { 3 });
}

#[cfg(windows)]
#[test]
fn a_reader_that_holds_the_file_only_puts_off_its_rewrite() {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_WRITE: u32 = 3;

    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut writer = Writer::create(&file).unwrap();
    let category = make!(Category {
        name: "x".repeat(4096)
    });
    let mut append_36_mib = || {
        for _ in 0..72 {
            let category_totals = vec![category.clone(); 128];
            writer
                .append(make!(Update {
                    category_totals: category_totals
                }))
                .unwrap();
        }
        std::fs::metadata(&file).unwrap().len() >> 20
    };
    let mut options = std::fs::File::options();
    let reader = options
        .read(true)
        .share_mode(SHARE_READ_AND_WRITE)
        .open(&file)
        .unwrap();
    assert_eq!(append_36_mib(), 36);
    drop(reader);
    assert!(append_36_mib() < 36);
}

#[cfg(unix)]
#[test]
#[ignore = "needs several seconds"]
fn a_file_that_is_kept_open_is_rewritten_even_once_its_path_is_out_of_reach() {
    let folder = tempfile::tempdir().unwrap();
    let [file, moved] = ["game.larder", "moved.larder"].map(|name| folder.path().join(name));
    let mut writer = Writer::create(&file).unwrap();
    writer.keep_open().unwrap();
    let category = make!(Category {
        name: "x".repeat(4096)
    });
    let update = || {
        make!(Update {
            category_totals: vec![category.clone(); 128]
        })
    };
    for path in [&file, &moved] {
        std::fs::rename(&file, path).unwrap();
        (0..72).for_each(|_| writer.append(update()).unwrap());
        writer.append_unchecked(update()).unwrap();
        assert!(std::fs::metadata(path).unwrap().len() < 16 << 20);
        assert_eq!(Capture::open(path).unwrap().categories().len(), 128);
    }
    std::fs::remove_file(&moved).unwrap();
    let error = writer.append(update()).unwrap_err();
    assert!(error.to_string().contains("deleted"), "{error}");
}

#[cfg(unix)]
#[test]
#[ignore = "needs several seconds"]
fn a_file_that_grows_only_by_new_sites_is_not_rewritten() {
    use std::os::unix::fs::MetadataExt;

    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(&file).unwrap();
    writer.append(opening(0)).unwrap();
    let stack = |id: u64| (0..100).map(move |call| Address::new(Some(0), id * 100 + call));
    let sites = sites_of((0..15_000).map(|id| stack(id % 2).collect()));
    for _ in 0..20 {
        let update = make!(Update {
            sites: sites.clone()
        });
        writer.append(update).unwrap();
    }
    let (now, first) = (
        fs::metadata(&file).unwrap(),
        file.as_file().metadata().unwrap(),
    );
    assert!(now.len() > 36 << 20, "{}", now.len());
    assert_eq!(now.ino(), first.ino());
}

#[test]
#[ignore = "needs several seconds"]
fn every_list_stops_at_its_cap() {
    let frames = limits::FRAMES as u64 + 100_000;
    let mut capture = sum([opening(1)]);
    for start in (0..frames).step_by(4096) {
        let mut update = Update::default();
        for frame in start..frames.min(start + 4096) {
            add_frame(&mut update, frame, [(0, if frame == 0 { 1000 } else { 2 })]);
            let time_us = frame * FRAME_US;
            let resident = if frame == 12_345 { 999 } else { 1 };
            update.marks.push(make!(Mark {
                frame: frame,
                time_us: time_us
            }));
            update.samples.push(make!(Sample {
                time_us: time_us,
                resident_bytes: resident
            }));
        }
        update.faults = vec![Fault::default(); 10];
        capture.apply(update).unwrap();
        assert!(
            capture.frames().len() <= limits::FRAMES && capture.windows().len() <= limits::WINDOWS
        );
        assert!(
            capture.marks().len() <= limits::MARKS && capture.samples().len() <= limits::SAMPLES
        );
    }
    assert_eq!(capture.faults().len(), limits::FAULTS);
    assert_eq!(
        capture.marks().len() as u64 + capture.dropped().marks,
        frames
    );
    assert_eq!(
        (
            capture.marks()[0].frame,
            capture.marks().last().unwrap().frame
        ),
        (0, frames - 1)
    );
    assert_eq!(
        rows(&capture)
            .map(|row| row.counts.allocations)
            .sum::<u64>(),
        998 + 2 * frames
    );

    let report = Report::new(&capture, Rank::Allocations, 1);
    let per_frame = report.per_frame.unwrap();
    assert_eq!((report.frames, report.peak_resident_bytes), (frames, 999));
    assert_eq!(
        (
            per_frame.frames,
            per_frame.median_allocations,
            per_frame.worst_allocations
        ),
        (frames - 1, 2, 2)
    );
    assert!(
        report
            .warnings
            .iter()
            .any(|warning| warning.contains("marks were left out"))
    );
}

#[test]
fn closed_pools_make_room() {
    let pools = (0..limits::POOLS as u32 + 2).map(|id| {
        make!(Pool {
            id: id,
            closed: id == 5
        })
    });
    let capture = sum([make!(Update {
        pools: pools.collect()
    })]);
    let ids = capture.pools().iter().map(|pool| pool.id);
    assert!(ids.eq((0..=limits::POOLS as u32).filter(|&id| id != 5)));
    assert_eq!(capture.dropped().pools, 2);
}
