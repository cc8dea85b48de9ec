//! The file format, and what the reader makes of bad files.

use std::fs;

use larder_capture::*;

use crate::chunks::*;
use crate::support::*;

fn refusal(bytes: &[u8]) -> String {
    Capture::read(bytes).unwrap_err().to_string()
}

#[test]
fn appended_and_saved_files_read_back() {
    let capture = sum(short_run());
    assert_eq!(
        Capture::read(&file_bytes(short_run())[..]).unwrap(),
        capture
    );
    let folder = tempfile::tempdir().unwrap();
    capture.clone().save(folder.path().join("a")).unwrap();
    assert_eq!(Capture::open(folder.path().join("a")).unwrap(), capture);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_file_of_the_first_version_still_opens() {
    let bytes = include_bytes!("version-1.larder");
    assert_eq!(Capture::read(&bytes[..]).unwrap(), sum(short_run()));
}

#[test]
fn a_file_with_freeing_stacks_and_zone_estimates_still_opens() {
    let mut updates = short_run();
    let fault = &mut updates[1].faults[0];
    (fault.freed_at, fault.detail) = (vec![Address::new(Some(0), 7)], "at offset 21".into());
    updates[1].pools[0].enough = 1 << 20;
    let bytes = include_bytes!("version-1-later-fields.larder");
    assert_eq!(Capture::read(&bytes[..]).unwrap(), sum(updates));
}

#[test]
fn unknown_chunks_are_passed_over() {
    let mut chunks = split(&file_bytes(short_run()));
    chunks.insert(3, (1000, vec![0xff; 50]));
    assert_eq!(
        Capture::read(&join(1, &chunks)[..]).unwrap(),
        sum(short_run())
    );
}

#[test]
fn later_fields_at_the_end_of_any_record_are_passed_over() {
    let mut chunks = split(&file_bytes(short_run()));
    for (_, payload) in &mut chunks {
        let (mut rest, mut grown) = (&payload[..], Vec::new());
        while !rest.is_empty() {
            let fields: &[u8];
            (fields, rest) = postcard::take_from_bytes(rest).unwrap();
            grown = postcard::to_extend(&[fields, &[0xff; 200]].concat(), grown).unwrap();
        }
        *payload = grown;
    }
    assert_eq!(
        Capture::read(&join(1, &chunks)[..]).unwrap(),
        sum(short_run())
    );
    assert_eq!(postcard::from_bytes(&[9]), Ok(BlockState::Used));
}

#[test]
fn stacks_read_back_across_updates_and_batches() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut stack = |_| {
        let calls = 0..random.usize(..20);
        let address = |_| Address::new(random.bool().then_some(0), random.u64(..3000));
        calls.map(address).collect()
    };
    let stacks: Vec<Vec<_>> = (0..3000).map(&mut stack).collect();
    let later = stacks.chunks(1300).map(|stacks| {
        make!(Update {
            sites: sites_of(stacks.to_vec())
        })
    });
    let bytes = file_bytes([opening(0)].into_iter().chain(later));
    let capture = Capture::read(&bytes[..]).unwrap();
    let read = capture.sites().iter();
    assert!(read.map(|site| Vec::from_iter(site.stack())).eq(stacks));
}

#[test]
fn a_truncated_file_gives_what_it_holds_with_a_warning() {
    let bytes = file_bytes(short_run());
    let mut frames = Vec::new();
    for len in 16..bytes.len() {
        let capture = Capture::read(&bytes[..len]).unwrap();
        assert!(Report::new(&capture, Rank::Allocations, 5).warnings[0].contains("truncated"));
        frames.push(capture.frames().len());
    }
    frames.dedup();
    assert_eq!(frames, [0, 1, 2]);
}

#[test]
fn half_of_one_large_update_gives_about_half() {
    let bytes = file_bytes([opening(10_000)]);
    let sites = Capture::read(&bytes[..bytes.len() / 2])
        .unwrap()
        .sites()
        .len();
    assert!((4500..=5500).contains(&sites), "{sites}");
}

#[test]
fn every_flipped_bit_is_noticed() {
    let mut bytes = file_bytes(short_run());
    for bit in 0..bytes.len() * 8 {
        bytes[bit / 8] ^= 1 << (bit % 8);
        let cause = if bit < 64 {
            "not a Larder capture"
        } else {
            "damaged at byte"
        };
        assert!(refusal(&bytes).contains(cause), "bit {bit}");
        bytes[bit / 8] ^= 1 << (bit % 8);
    }
}

#[test]
fn a_lost_chunk_and_a_tail_are_noticed() {
    let bytes = file_bytes(short_run());
    let second = 32 + split(&bytes)[0].1.len();
    assert!(refusal(&[&bytes[..16], &bytes[second..]].concat()).contains("damaged at byte 16"));
    assert!(refusal(&[&bytes[..], &[b'x'; 16]].concat()).contains("wrong checksum"));
    let short_tail = [&bytes[..], b"x"].concat();
    assert!(!Capture::read(&short_tail[..]).unwrap().is_complete());
}

#[test]
fn foreign_newer_and_oversized_files_are_refused() {
    assert_eq!(refusal(b""), "not a Larder capture");
    assert_eq!(
        refusal(b"{\"allocations\": 5, \"frames\": 1}"),
        "not a Larder capture"
    );
    assert!(refusal(&join(2, &[])).contains("newer Larder (format 2"));

    let mut claim = join(1, &[]);
    add_head(&mut claim, [5, u32::MAX, 0]);
    assert!(refusal(&claim).contains("too large"));
    // Sites that claim 2^56 addresses.
    let site = [&[8][..], &[0xff; 7], &[0x7f]].concat();
    assert!(refusal(&join(1, &[(5, site)])).contains("malformed"));

    let file = tempfile::NamedTempFile::new().unwrap();
    Writer::create(&file).unwrap();
    file.as_file().set_len(limits::FILE_BYTES + 1).unwrap();
    assert!(matches!(Capture::open(&file), Err(Error::TooLarge)));
}

#[test]
#[ignore = "needs several seconds"]
fn mutations_behind_right_checksums_never_panic() {
    let original = split(&file_bytes(short_run()));
    let mut random = fastrand::Rng::with_seed(1);
    let (mut read, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut chunks = original.clone();
        for _ in 0..random.usize(1..4) {
            let (index, other) = (
                random.usize(..chunks.len()),
                random.usize(..chunks.len() - 1),
            );
            let (kind, payload) = &mut chunks[index];
            let at = random.usize(..=payload.len());
            let byte = at..payload.len().min(at + 1);
            match random.u8(..7) {
                0 => *kind = random.u32(..17),
                1 => payload.truncate(at),
                2 | 3 => drop(payload.splice(byte, [random.u8(..)])),
                4 => drop(payload.splice(byte, [0xff; 9].into_iter().chain([1]))),
                5 => chunks.insert(other, chunks[index].clone()),
                _ => drop(chunks.remove(index)),
            }
        }
        match Capture::read(&join(1, &chunks)[..]) {
            Ok(capture) => {
                assert!(
                    Report::new(&capture, Rank::LiveBytes, 9).sites.len() <= capture.sites().len()
                );
                read += 1;
            }
            Err(_) => refused += 1,
        }
    }
    assert!(
        read > 2000 && refused > 2000,
        "{read} read, {refused} refused"
    );
}

#[test]
fn an_invalid_update_changes_nothing() {
    let stray = vec![Address::new(Some(1), 0)];
    let mut of_category_1 = Sites::default();
    of_category_1.push(1, []);
    let bad = [
        (
            "category 1",
            make!(Update {
                sites: of_category_1
            }),
        ),
        (
            "module 1",
            make!(Update {
                sites: sites_of([stray.clone()])
            }),
        ),
        (
            "module 1",
            make!(Update {
                faults: vec![make!(Fault {
                    allocated_at: stray
                })]
            }),
        ),
        (
            "site 2",
            make!(Update {
                site_stats: vec![(2, SiteStats::default())]
            }),
        ),
        (
            "site 2",
            make!(Update {
                windows: vec![make!(Window {
                    sites: vec![make!(Row { id: 2 })]
                })]
            }),
        ),
        (
            "ends before",
            make!(Update {
                windows: vec![make!(Window { start_us: 1 })]
            }),
        ),
        (
            "65536 categories",
            make!(Update {
                category_totals: vec![Category::default(); limits::CATEGORIES + 1]
            }),
        ),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(&file).unwrap();
    writer.append(opening(2)).unwrap();
    let mut capture = sum([opening(2)]);
    for (cause, update) in bad {
        assert!(
            writer
                .append(update.clone())
                .unwrap_err()
                .to_string()
                .contains(cause)
        );
        assert!(
            capture
                .apply(update)
                .unwrap_err()
                .to_string()
                .contains(cause)
        );
    }
    assert_eq!(capture, sum([opening(2)]));
    assert_eq!(Capture::open(&file).unwrap(), capture);
}

#[test]
fn a_long_name_is_cut_between_characters() {
    let mut update = opening(0);
    update.category_totals[0].name = "€".repeat(1 << 20);
    let capture = Capture::read(&file_bytes([update])[..]).unwrap();
    assert_eq!(
        capture.categories()[0].name,
        "€".repeat(limits::TEXT_BYTES / 3)
    );
}

#[test]
fn a_writer_keeps_off_what_is_not_its_file() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        Writer::create(&folder).unwrap_err().to_string(),
        "not a regular file"
    );
    let path = folder.path().join("a");
    let mut writer = Writer::create(&path).unwrap();
    fs::write(&path, "mine").unwrap();
    assert!(
        writer
            .append(opening(1))
            .unwrap_err()
            .to_string()
            .contains("another program")
    );
    assert_eq!(fs::read(&path).unwrap(), b"mine");
}

#[test]
fn a_childs_file_has_its_pid_before_the_extension() {
    for (parent, child) in [
        ("a.b/game.larder", "a.b/game.7.larder"),
        ("a.b/game", "a.b/game.7"),
    ] {
        assert_eq!(child_path(parent.as_ref(), 7), std::path::Path::new(child));
    }
}
