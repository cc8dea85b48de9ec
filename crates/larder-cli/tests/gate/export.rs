use std::fs;

use larder_capture::{Capture, Sites, Update};

use crate::support::{Folder, assert_has, game};

fn csv(update: Update, flags: &str) -> Vec<String> {
    let ran = Folder::with(update).larder(&format!("export game.larder --csv -{flags}"), 0);
    ran.out.lines().map(str::to_owned).collect()
}

#[test]
fn the_csv_has_a_row_for_each_frame_and_columns_for_each_category() {
    let lines = csv(game("Assets", "play"), "");
    let header = "frame,kind,frames,end_ms,duration_ms,allocations,frees,allocated_bytes,freed_bytes,\
                  live_bytes,marks,category_frames,allocations: Assets,allocated_bytes: Assets,\
                  live_bytes: Assets,allocations: Render,allocated_bytes: Render,live_bytes: Render";
    assert_eq!(lines[0], header);
    assert_eq!(
        lines[1],
        "0,frame,1,1.500,1.500,4,0,4000,0,4000,play,1,4,4000,4000,0,0,0"
    );
    assert_eq!(
        lines[2],
        "1,frame,1,3.000,1.500,3,3,300,300,4000,,1,0,0,4000,3,300,0"
    );
    assert_eq!(
        lines[22..],
        ["21,rest,1,33.000,1.500,0,1,0,1000,3000,,1,0,0,3000,0,0,0"]
    );
    assert_eq!(
        csv(game("Assets", "play"), " --from 5 --to 6")[1..],
        lines[6..8]
    );
}

#[test]
fn a_merged_window_counts_once_in_its_last_frame() {
    let mut update = game("Assets", "play");
    let earlier = update.windows.remove(1);
    update.windows[1].frames.start = 1;
    update.windows[1].categories.extend(earlier.categories);
    let lines = csv(update, "");
    assert_eq!(lines[2], "1,frame,1,3.000,1.500,3,3,300,300,4000,,,,,,,,");
    assert!(lines[3].ends_with(",,2,0,0,4000,6,600,0"), "{}", lines[3]);
    assert!(lines[4].ends_with(",,1,0,0,4000,3,300,0"), "{}", lines[4]);
}

#[test]
fn names_stay_text_in_the_csv() {
    for (name, cell) in [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", " '@SUM(A1)"),
        ("-2", "'-2"),
        ("007", "'007"),
        ("\t=1\r\n+2", "'\\t=1\\r\\n+2"),
        ("a;=1", "a;'=1"),
        ("a,\"b\"", "\"a,\"\"b\"\"\""),
        ("Größe", "Größe"),
    ] {
        let lines = csv(game(name, name), "");
        assert_eq!(lines.len(), 23);
        assert!(
            lines[1].contains(&format!(",4000,{cell},1,")),
            "{}",
            lines[1]
        );
    }
    let header = &csv(game("=1,\"x\";+2\n", "play"), "")[0];
    assert_has(header, &[",\"live_bytes: =1,\"\"x\"\";'+2\\n\","]);
}

#[test]
fn a_failed_export_leaves_files_alone() {
    let mut update = game("Assets", "play");
    (update.sites, update.site_stats) = (Sites::default(), Vec::new());
    (update.frames, update.windows) = (Vec::new(), Vec::new());
    let folder = Folder::with(update);
    folder.write("old", "kept");
    for (arguments, words) in [
        ("game.larder --pprof old", "no stacks"),
        ("game.larder --csv old", "no frames"),
        ("game.larder --csv new", "no frames"),
        (
            "game.larder --csv old --from plya",
            "did you mean \"play\"?",
        ),
        ("old --csv old", "cannot read old"),
    ] {
        assert_has(
            &folder.larder(&format!("export {arguments}"), 1).errors,
            &[words],
        );
    }
    folder.larder("export game.larder", 2);
    folder.larder("export game.larder --csv old --pprof new", 2);
    assert_eq!(folder.read("old"), "kept");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);

    let folder = Folder::plain();
    folder.larder("export game.larder --csv game.larder", 1);
    Capture::open(folder.path("game.larder")).unwrap();
}

#[test]
#[ignore = "needs Go, for its pprof"]
fn the_real_pprof_reads_the_profile() {
    let mut update = game("Assets", "play");
    update.totals.untracked = 7;
    let folder = Folder::with(update);
    let pprof = |flags: &str| {
        let ran = folder.run("go", &format!("tool pprof {flags} out.pb.gz"));
        assert_eq!((ran.status, ran.errors.as_str()), (0, ""));
        ran.out
    };
    let ran = folder.larder("export game.larder --pprof out.pb.gz", 0);
    assert_has(&ran.errors, &["7 events are untracked"]);
    let top = pprof("-top -unit=B -lines");
    let parts = [
        "File: game\nBuild ID: ab0d",
        "warning: 7 events are untracked",
        "Type: alloc_space",
        "6000B 60.00% 60.00% 6000B 60.00% <Mesh as Draw>::draw game.rs:12 (inline)",
        "4000B 40.00% 100% 4000B 40.00% libload.so+0x10",
        "6000B 60.00% render game.rs:34\n",
        "10000B 100% main game.rs:56\n",
    ];
    assert_has(&top, &parts);
    assert!(!top.contains("push"), "{top}");
    assert_has(&pprof("-top -alloc_objects"), &["of 64 total"]);
    assert_has(&pprof("-top -inuse_objects"), &["of 3 total"]);
    assert_has(&pprof("-top -inuse_space -unit=B"), &["of 3000B total"]);
    assert_has(
        &pprof("-top -unit=B -tagfocus=category=Assets"),
        &["accounting for 4000B"],
    );
    assert_has(&pprof("-raw"), &["/no/such/libload.so ab13 [FN]\n"]);

    folder.larder("export game.larder --pprof out.pb.gz --from 5 --to 9", 0);
    assert_has(&pprof("-top -alloc_objects"), &["of 15 total"]);
    assert_has(&pprof("-top -inuse_space -unit=B"), &["of 4000B total"]);
}
