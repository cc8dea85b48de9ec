//! Files and arguments that must be refused.

use std::ffi::OsString;

use larder_testkit::Rng;

use super::{saved, small_wad, walk, walk_file};

#[track_caller]
fn assert_refused(bytes: &[u8], expected: &str) {
    let message = walk(bytes, "64K").unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_file_of_another_kind_is_refused() {
    assert_refused(b"PK\x03\x04 and the rest of an archive", "no WAD file");
    assert_refused(b"PWAD\0\0\0\0\x0c\0\0\0", "it has no maps");
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_refused() {
    for is_directory_first in [false, true] {
        let bytes = small_wad().build(is_directory_first);
        let file = saved(&bytes);
        for len in (0..bytes.len()).rev() {
            file.as_file().set_len(len as u64).unwrap();
            let message = walk_file(file.path(), "64K").unwrap_err().to_string();
            let expected = if len < 4 { "no WAD file" } else { "cut short" };
            assert!(message.contains(expected), "{len}: {message}");
        }
    }
}

#[test]
fn a_damaged_directory_is_refused() {
    let cases: [(usize, &[u8], &str); 6] = [
        (4, &[255; 4], "4294967295 lumps, and the limit"),
        (4, &[0, 0, 1], "the directory: it ends at"),
        (8, &[255; 4], "the directory: it ends at"),
        (28, &[255; 4], "lump 1: THINGS: it ends at"),
        (32, &[255; 4], "lump 1: THINGS: it ends at"),
        (36, b"\x1b", r#"lump 1: "\x1bHINGS" is no name"#),
    ];
    for (offset, damage, expected) in cases {
        let mut bytes = small_wad().build(true);
        bytes[offset..][..damage.len()].copy_from_slice(damage);
        assert_refused(&bytes, expected);
    }
}

#[test]
fn a_field_that_is_out_of_range_is_named() {
    let cases: [(&str, usize, &[u8], &str); 14] = [
        ("PNAMES", 0, &[255; 4], "PNAMES: it has 4294967295 names"),
        ("PNAMES", 0, &[4], "PNAMES: 8 bytes at offset 28 lie past"),
        ("PNAMES", 4, b"T", "WALL: there is no lump named \"TRICK\""),
        ("TEXTURE1", 0, &[255; 4], "4294967295 textures"),
        ("TEXTURE1", 4, &[255; 4], "at offset 4294967295 lie past"),
        ("TEXTURE1", 20, &[255; 4], "WALL: it is 65535 by 65535"),
        ("TEXTURE1", 22, &[0], "WALL: it is 3 by 0"),
        ("TEXTURE1", 28, &[255; 2], "65535 patches"),
        ("TEXTURE2", 34, &[3], "DOOR: it uses patch 3"),
        ("BRICK", 0, &[255; 2], "patch BRICK: 262140 bytes at"),
        ("BRICK", 17, &[200], "patch BRICK: 202 bytes at"),
        ("SIDEDEFS", 20, b"H", "no texture named \"HALL\""),
        ("SIDEDEFS", 28, &[2], "SIDEDEFS: a side faces sector 2"),
        ("SECTORS", 4, b"BRICK", "E1M1: there is no flat named"),
    ];
    for (lump, offset, damage, expected) in cases {
        let mut wad = small_wad();
        wad.lump(lump).1[offset..][..damage.len()].copy_from_slice(damage);
        assert_refused(&wad.build(false), expected);
    }
}

#[test]
fn a_lump_that_is_missing_or_of_a_wrong_size_is_named() {
    for lump in ["THINGS", "BLOCKMAP", "PNAMES", "TEXTURE1"] {
        let mut wad = small_wad();
        wad.lump(lump).0 = "OTHER".into();
        assert_refused(&wad.build(false), lump);
    }
    for (lump, size, expected) in [
        ("SIDEDEFS", 31, "records of 30"),
        ("SECTORS", 0, "records of 26"),
        ("SECTORS", 26 * 65537, "65537 records"),
        ("REJECT", (16 << 20) + 1, "16777217 bytes, and the limit"),
    ] {
        let mut wad = small_wad();
        wad.lump(lump).1 = vec![0; size];
        assert_refused(&wad.build(false), expected);
    }
}

#[test]
fn a_column_may_have_empty_posts_up_to_the_limit() {
    let with_posts = |count| {
        let mut wad = small_wad();
        wad.add_patch("BRICK", &[&vec![(0, &[][..]); count]]);
        wad.build(false)
    };
    walk(&with_posts(256), "64K").unwrap();
    assert_refused(&with_posts(257), "more than 256 posts");
}

#[test]
fn random_damage_is_walked_or_refused_and_never_blamed_on_the_zone() {
    let (mut rng, good) = (Rng::for_test(0x0d00), small_wad().build(false));
    let (mut walked, mut refused) = (0, 0);
    for _ in 0..4000 {
        let mut bytes = good.clone();
        for _ in 0..rng.within(1..=3) {
            let value = [0, 0x7f, 0x80, 0xff, rng.next_u64() as u8][rng.below(5)];
            let start = rng.below(bytes.len());
            let end = bytes.len().min(start + rng.within(1..=4));
            bytes[start..end].fill(value);
        }
        match walk(&bytes, "1K").map_err(|error| error.to_string()) {
            Ok(_) => walked += 1,
            Err(message) => {
                assert!(!message.contains("the zone differs"), "{message}");
                assert!(!message.contains(char::is_control), "{message:?}");
                refused += 1;
            }
        }
    }
    assert!(walked > 200 && refused > 200, "{walked} and {refused}");
}

#[test]
fn bad_arguments_are_refused() {
    for (line, expected) in [
        ("", "no file was named\nusage:"),
        ("a.wad b.wad", "unexpected argument \"b.wad\""),
        ("a.wad --fast", "unexpected argument \"--fast\""),
        ("a.wad --budget", "expected a size"),
        ("a.wad --budget=2x", "--budget \"2x\": unknown unit"),
        ("missing.wad", "missing.wad: "),
    ] {
        let error = crate::run(line.split_whitespace().map(OsString::from)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
