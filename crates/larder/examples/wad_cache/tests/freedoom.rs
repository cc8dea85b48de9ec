//! The real files, from `DOOMWADDIR` or from where Debian's `freedoom` package puts them.

use std::path::PathBuf;

use super::walk_file;
use crate::report::Report;

fn walk_freedoom(file: &str, budget: &str) -> Report {
    let folder = std::env::var_os("DOOMWADDIR").unwrap_or("/usr/share/games/doom".into());
    walk_file(&PathBuf::from(folder).join(file), budget).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
#[ignore = "needs Freedoom"]
fn both_games_are_walked_in_two_mebibytes() {
    for (file, maps) in [("freedoom1.wad", 36), ("freedoom2.wad", 32)] {
        let report = walk_freedoom(file, "2MiB");
        assert_eq!(report.maps, maps);
        assert!(report.cache.hits > report.cache.loads, "{report}");
        let asks_for_more = report.zone.enough > report.budget;
        assert!(report.thrashing_frames == 0 || asks_for_more, "{report}");
    }
}

#[test]
#[ignore = "needs Freedoom"]
fn a_tight_budget_hands_out_the_same_bytes_as_an_ample_one() {
    let [tight, ample] = ["1.75MiB", "64MiB"].map(|it| walk_freedoom("freedoom2.wad", it));
    let zone = tight.zone;
    assert!(
        zone.purges > 0 && zone.reloads > 0 && zone.moves > 0,
        "{tight}"
    );
    assert_eq!((ample.zone.purges, ample.thrashing_frames), (0, 0));
    assert_eq!(tight.checked_bytes, ample.checked_bytes);
}
