//! Finding the captures of a run's other processes.

use std::fs;
use std::path::Path;

use larder_capture::*;

use crate::support::{make, opening, sum};

fn save(path: &Path, pid: u32, run: u64, started_at: u64) {
    let mut update = opening(0);
    update.totals.time_us = 5_000_000;
    update.process = Some(make!(Process {
        pid: pid,
        run: run,
        started_at: started_at
    }));
    sum([update]).save(path).unwrap();
}

#[test]
fn children_are_those_of_the_same_run() {
    // Without run IDs, only the time tells.
    for (run, earlier_run, earlier_time) in [(7, 8, 100), (0, 0, 99)] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("game.v2.larder");
        let child = |pid| child_path(&path, pid);
        save(&path, 10, run, 100);
        save(&child(11), 11, run, 100);
        save(&child(12), 12, run, 104);
        save(&child(13), 13, earlier_run, earlier_time);
        // A capture that its user has numbered, and a file that is none.
        save(&child(2), 14, run, 100);
        fs::write(child(15), "notes").unwrap();

        let children = |path: &Path| child_captures(path, &Capture::open(path).unwrap());
        assert_eq!(children(&path), [child(11), child(12)]);
        assert!(children(&child(11)).is_empty());

        #[cfg(feature = "symbols")]
        {
            note_run(&path, &[11, 12], 0).unwrap();
            fs::remove_file(child(11)).unwrap();
            assert_eq!(children(&path), [child(11), child(12)]);
        }
    }
}
