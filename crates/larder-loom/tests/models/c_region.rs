//! The list by which a replaced `free` tells a region's blocks.

#[path = "../../../larder-c/src/region/extents.rs"]
mod extents;

use std::model;
use std::ops::Range;

use crate::watched::race;
use extents::Extents;

pub mod arguments {
    pub fn invalid(cause: &'static str) -> &'static str {
        cause
    }
}

pub mod status {
    pub type Outcome<T = ()> = Result<T, &'static str>;

    pub const LARDER_BUSY: i32 = 1;

    pub fn fail(_status: i32, cause: &'static str) -> &'static str {
        cause
    }
}

#[test]
fn an_extent_is_seen_whole_or_not_at_all() {
    model(|| {
        let ask = |extents: &Extents| {
            assert!(extents.overlap(150..151));
            assert!(!extents.overlap(250..251));
        };
        let add = |extents: &Extents| extents.add(300..400, || Ok(())).unwrap();
        assert!(race(Extents::new(100..200), &[ask], add).overlap(350..351));
    });
}

#[test]
fn a_refused_extent_is_never_joined_to_the_next() {
    fn race_with(refused: Range<usize>, next: Range<usize>) {
        let ask = |extents: &Extents| assert!(!extents.overlap(450..451));
        let extents = race(Extents::new(100..200), &[ask], |extents| {
            extents.add(refused.clone(), || Err("refused")).unwrap_err();
            extents.add(next.clone(), || Ok(())).unwrap();
        });
        assert!(!extents.overlap(refused) && extents.overlap(next));
    }

    model(|| race_with(300..400, 500..600));
    model(|| race_with(500..600, 300..400));
}
