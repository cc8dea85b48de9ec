//! How scratch arenas hear that a frame has ended.

#[path = "../../../larder/src/scratch/figures.rs"]
mod figures;

use std::model;

use crate::track::BEFORE_FRAME;
use crate::watched::race;

mod lent {
    pub use larder_core::collections::Global as Lent;
}

#[test]
fn who_has_heard_the_news_sees_the_frame_and_no_use_is_lost() {
    model(|| {
        figures::show_in_tracker();
        let end_frame = |(): &()| BEFORE_FRAME.get().unwrap()(&());
        let close_scope = |(): &()| {
            assert!(figures::news() <= figures::frame() as usize);
            figures::count_use(100);
        };
        race((), &[close_scope], end_frame);
        let first = figures::stats().used;
        end_frame(&());
        assert_eq!(first + figures::stats().used, 100);
    });
}
