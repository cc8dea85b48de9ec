//! How scratch arenas add up their use while a frame ends.

#[path = "../../../larder/src/scratch/stats.rs"]
mod stats;

use std::model;

use crate::guest::ON_FRAME_END;
use crate::watched::race;

mod plugin {
    pub use larder_core::collections::Global as PluginBacking;
}

#[test]
fn no_use_is_lost_at_the_end_of_a_frame() {
    model(|| {
        stats::show_in_tracker();
        let end_frame = |(): &()| ON_FRAME_END.get().unwrap()(&());
        let close_scope = |(): &()| stats::count_use(100);
        race((), &[close_scope], end_frame);
        let first = stats::stats().used;
        end_frame(&());
        assert_eq!(first + stats::stats().used, 100);
    });
}
