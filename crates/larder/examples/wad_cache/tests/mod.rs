//! Runs the example on files that are built here, and on Freedoom.

mod bad_input;
mod builder;
mod freedoom;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::assets::Assets;
use crate::check::Checker;
use crate::error::{Error, Result};
use crate::fields::Fields;
use crate::report::Report;
use crate::texture::Textures;
use crate::wad::Wad;
use builder::Builder;

/// Two maps. The patch FLOOR shares its name with a flat.
fn small_wad() -> Builder {
    let mut wad = Builder::default();
    wad.add_map("E1M1", &[("WALL", "FLOOR"), ("door", "FLOOR")]);
    wad.add_map("E1M2", &[("WALL", "sky")]);
    let overlapping = [[0, 0, 0], [-1, -1, 1], [2, 3, 1]];
    wad.add_textures("TEXTURE1", &[("WALL", 3, 4, &overlapping)]);
    wad.add_textures("TEXTURE2", &[("DOOR", 2, 2, &[[0, 0, 1]])]);
    wad.add_patch_names(&["brick", "FLOOR", "UNUSED"]);
    wad.add_patch("BRICK", &[&[(0, &[1, 2, 3, 4])], &[(0, &[5]), (2, &[6])]]);
    wad.add_patch("FLOOR", &[&[(0, &[11, 12])], &[(0, &[13, 14])]]);
    wad.add("F_START", Vec::new());
    wad.add("FLOOR", (0..64).collect());
    wad.add("SKY", (64..128).collect());
    wad.add("F_END", Vec::new());
    wad
}

/// One map whose rooms go round twelve textures of 2 to 3 KiB, all of which are in view at once.
fn crowded_wad() -> Builder {
    let mut wad = Builder::default();
    let names: Vec<_> = (0..12).map(|number| format!("W{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let rooms = names.iter().cycle().take(120).map(|&name| (name, "FLOOR"));
    wad.add_map("MAP01", &Vec::from_iter(rooms));
    let patches: Vec<_> = (0..12).map(|number| [[number, 0, number]]).collect();
    let define = |i: usize| (names[i], 32 + i as u16, 64, &patches[i][..]);
    wad.add_textures("TEXTURE1", &Vec::from_iter((0..12).map(define)));
    wad.add_patch_names(&names);
    for (shade, name) in (1..).zip(names) {
        wad.add_patch(name, &[&[(0, &[shade; 64][..])][..]; 8]);
    }
    wad.add("F_START", Vec::new());
    wad.add("FLOOR", vec![7; 256]);
    wad
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn walk_file(path: &Path, budget: &str) -> Result<Report> {
    let arguments: [OsString; 3] = [path.into(), "--budget".into(), budget.into()];
    crate::run(arguments.into_iter())
}

fn walk(bytes: &[u8], budget: &str) -> Result<Report> {
    walk_file(saved(bytes).path(), budget)
}

#[test]
fn with_room_to_spare_each_asset_is_loaded_once() {
    for is_directory_first in [false, true] {
        let report = walk(&small_wad().build(is_directory_first), "64 KiB").unwrap();
        assert_eq!((report.budget, report.maps, report.frames), (65536, 2, 2));
        // The maps' lumps, and two each of textures, patches and flats.
        assert_eq!(report.cache.loads, 20 + 6);
        // Each lump at its level's end and two in each frame, a patch twice, and a texture.
        assert_eq!(report.cache.hits, 20 + 4 + 2 + 1);
        assert_eq!((report.zone.purges, report.zone.permanent), (0, 0));
        assert!(report.to_string().contains("thrashed       no\n"));
    }
}

#[test]
fn patches_are_laid_over_each_other_and_cut_to_the_texture() {
    let file = saved(&small_wad().build(false));
    let wad = Wad::open(file.path()).unwrap();
    let textures = Textures::read(&wad).unwrap();
    let name = Fields::at(b"WALL\0\0\0\0", 0).name().unwrap();
    let (texture, assets) = (textures.get(name).unwrap(), Assets::new(&wad, 999).unwrap());
    let mut pixels = assets.texture(texture).unwrap().to_vec();
    assert_eq!(pixels, [14, 2, 3, 4, 5, 0, 6, 0, 0, 0, 0, 11]);

    let mut checker = Checker::new(&wad);
    checker.texture(texture, &pixels).unwrap();
    pixels[5] = 1;
    let wrong = checker.texture(texture, &pixels);
    assert!(matches!(wrong, Err(Error::Mismatch(5))));
    let short = checker.lump(wad.flat("FLOOR").unwrap(), &[0, 1, 2]);
    assert!(matches!(short, Err(Error::Mismatch(3))));
    assert_eq!(checker.checked_bytes(), 12);
}

#[test]
fn a_tight_budget_thrashes_and_the_estimate_cures_it() {
    let bytes = crowded_wad().build(false);
    let tight = walk(&bytes, "24K").unwrap();
    let zone = tight.zone;
    assert!(
        zone.purges > 0 && zone.reloads > 0 && zone.moves > 0,
        "{tight}"
    );
    assert!(tight.thrashing_frames > 0, "{tight}");
    assert!(tight.to_string().contains("thrashed       in "));

    let enough = walk(&bytes, &zone.enough.to_string()).unwrap();
    assert_eq!(enough.thrashing_frames, 0, "{enough}");
    assert_eq!(enough.checked_bytes, tight.checked_bytes);
}

#[test]
fn a_budget_that_is_too_small_gets_the_refusal() {
    let bytes = crowded_wad().build(false);
    for (budget, place) in [("0", "THINGS"), ("4K", "SECTORS"), ("8K", "texture W0")] {
        let message = walk(&bytes, budget).unwrap_err().to_string();
        let expected = format!("MAP01: {place}: the budget is too small: cannot make room for");
        assert!(message.contains(&expected), "{message}");
    }
}
