//! Recordings beside what Linux programs do: signals, limits, descriptors and `fork`.

use crate::*;

#[test]
fn a_full_disk_stops_the_capture_with_one_message() {
    let (output, folder) = run(|| {
        let limit = libc::rlimit {
            rlim_cur: 4096,
            rlim_max: 4096,
        };
        // SAFETY: the limit is valid for the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        let recording = Recording::start(FILE).unwrap();
        play(1200, Duration::from_millis(1));
        assert_eq!(
            recording.finish().unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{output:?}");
    assert!(
        errors.lines().count() == 1 && errors.contains("game.larder\" has stopped"),
        "{errors}"
    );
    assert!(!report(folder.path().join(FILE)).complete);
}

#[test]
fn a_program_may_close_and_reuse_descriptors_and_change_directory() {
    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        fs::create_dir("saves").unwrap();
        env::set_current_dir("saves").unwrap();
        for _ in 0..1200 {
            // SAFETY: nothing in this program owns these.
            (3..32).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
            let _file = fs::File::options()
                .create(true)
                .append(true)
                .open("slot")
                .unwrap();
            play(1, Duration::from_millis(1));
        }
        recording.finish().unwrap();
    });
    assert_eq!(report(folder.path().join(FILE)).frames, 1200);
    assert_eq!(fs::read(folder.path().join("saves/slot")).unwrap(), b"");
    assert_eq!(
        fs::read_dir(folder.path().join("saves")).unwrap().count(),
        1
    );
}

#[test]
fn the_recordings_threads_take_no_signals() {
    run_well(|| {
        let _recording = Recording::start(FILE).unwrap();
        let mut masks = Vec::new();
        for _ in 0..500 {
            sleep(Duration::from_millis(10));
            let tasks = fs::read_dir("/proc/self/task").unwrap();
            let all =
                tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
            let mask = |status: String| {
                u64::from_str_radix(&status.split_once("SigBlk:\t").unwrap().1[..16], 16)
            };
            masks = all
                .filter(|status| status.starts_with("Name:\tlarder-"))
                .flat_map(mask)
                .collect();
            if masks.len() == 2 {
                break;
            }
        }
        assert_eq!(masks.len(), 2);
        for signal in [libc::SIGINT, libc::SIGCHLD, libc::SIGALRM, libc::SIGRTMIN()] {
            assert!(masks.iter().all(|mask| mask >> (signal - 1) & 1 == 1));
        }
    });
}

/// Runs `child` in a fork, and returns its process ID once it has ended well.
fn fork(child: impl FnOnce()) -> u32 {
    let mut status = -1;
    // SAFETY: the child uses only the allocator and the tracker, which are made for it.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            child();
            libc::_exit(0);
        }
        libc::waitpid(pid, &mut status, 0);
        assert_eq!(status, 0);
        pid as u32
    }
}

#[test]
fn a_forked_child_gets_its_own_file_unless_it_just_leaves() {
    let folder = run_well(|| {
        let mut recording = Some(Recording::start(FILE).unwrap());
        play(5, Duration::ZERO);
        fork(|| play(1, Duration::from_millis(50)));
        let pid = fork(|| {
            play(7, Duration::ZERO);
            recording.take().unwrap().finish().unwrap();
        });
        fs::rename(format!("game.{pid}.larder"), "child").unwrap();
        play(5, Duration::ZERO);
    });
    let (parent, child) = (
        report(folder.path().join(FILE)),
        report(folder.path().join("child")),
    );
    assert_eq!(
        (parent.complete, parent.frames, child.complete, child.frames),
        (true, 10, true, 7)
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_block_is_resident_only_as_far_as_it_is_written() {
    run_well(|| {
        let mut block = black_box(vec![0u8; 256 << 20]);
        block[..32 << 20].fill(1);
        let split = track::resident().unwrap();
        assert!((32..40).contains(&(split.live_bytes >> 20)), "{split:?}");
        assert!(split.outside_bytes > 1 << 20, "{split:?}");
        black_box(block);
    });
}
