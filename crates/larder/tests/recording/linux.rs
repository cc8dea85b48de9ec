//! Recordings beside what Linux programs do: signals, limits, descriptors and `fork`.

use std::os::unix::process::ExitStatusExt;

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
        for _ in 0..12_000 {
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

fn live_mib(folder: &TempDir) -> (bool, u64) {
    let report = report(folder.path().join(FILE));
    (report.complete, report.live_bytes >> 20)
}

/// Records, and takes too little for the writer to notice by itself.
fn record_eight_mib() {
    std::mem::forget(Recording::start(FILE).unwrap());
    sleep(Duration::from_millis(60));
    black_box(Vec::<u8>::with_capacity(8 << 20)).leak();
}

fn leave_no_core_file() {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the limit is valid for the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

#[test]
fn an_exit_finishes_a_recording_that_was_left_running() {
    assert_eq!(live_mib(&run_well(record_eight_mib)), (true, 8));
}

#[test]
fn an_exit_without_handlers_finishes_the_recording() {
    let folder = run_well(|| {
        record_eight_mib();
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(0) }
    });
    assert_eq!(live_mib(&folder), (true, 8));
}

#[test]
fn a_crash_behind_the_standard_librarys_handler_keeps_the_last_allocations() {
    let (output, folder) = run(|| {
        record_eight_mib();
        leave_no_core_file();
        // SAFETY: reading a string at that address only ends the process.
        black_box(unsafe { libc::strlen(black_box(std::ptr::without_provenance(8))) });
    });
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    assert_eq!(live_mib(&folder), (false, 8));
}

#[test]
fn a_program_that_confines_all_its_threads_finishes_its_recording() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        let rule = |code: u32, k: u32, jf: u8| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf,
            k,
        };
        let mut rules = vec![rule(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
        for call in [
            libc::SYS_openat,
            libc::SYS_close,
            libc::SYS_mincore,
            libc::SYS_membarrier,
            libc::SYS_getpid,
            libc::SYS_rt_sigprocmask,
            libc::SYS_exit,
        ] {
            rules.push(rule(BPF_JMP | BPF_JEQ, call as u32, 1));
            rules.push(rule(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0));
        }
        rules.push(rule(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
        let filter = libc::sock_fprog {
            len: rules.len() as u16,
            filter: rules.as_mut_ptr(),
        };
        let (mode, flags) = (
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_TSYNC,
        );
        // SAFETY: the filter is valid for the call.
        unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
            assert_eq!(
                libc::syscall(libc::SYS_seccomp, mode, flags, &raw const filter),
                0
            );
        }
        for _ in 0..64 {
            black_box(vec![1u8; 1 << 20]).leak();
            play(1, Duration::from_millis(1));
        }
        HEAP.trim();
        recording.finish().unwrap();
    });
    assert_eq!(live_mib(&folder), (true, 64));
}

#[test]
fn a_stack_overflow_keeps_the_last_allocations() {
    fn recurse(depth: u64) -> u64 {
        match black_box(depth) {
            u64::MAX => 0,
            _ => black_box(recurse(depth + 1)) + 1,
        }
    }

    let (output, folder) = run(|| {
        record_eight_mib();
        leave_no_core_file();
        recurse(0);
    });
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert_eq!(live_mib(&folder), (false, 8));
}

#[test]
fn a_linked_programs_mappings_have_their_stack_in_a_recording_and_in_a_snapshot() {
    const BYTES: usize = 12 << 20;
    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        let (access, flags) = (libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and is written only if it was made.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), BYTES, access, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            start.cast::<u8>().write_bytes(1, BYTES);
        }
        // The heap's own mappings are not the program's.
        let _block = black_box(vec![1u8; 60 << 20]);
        track::save("now.larder").unwrap();
        recording.finish().unwrap();
    });
    for file in [FILE, "now.larder"] {
        let report = report(folder.path().join(file));
        let named = report
            .mappings
            .iter()
            .filter(|it| !it.origin.stack.is_empty());
        let named = Vec::from_iter(named.map(|it| (it.live_bytes, it.resident_bytes >> 20)));
        assert_eq!(named, [(BYTES as u64, 12)], "{file}");
        assert!(report.device_memory.is_none() && report.unseen.len() == 1);
    }
}
