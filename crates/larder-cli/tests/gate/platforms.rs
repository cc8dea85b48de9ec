//! The commands on every system that they are built for, with captures from another.

use std::fs;
use std::path::Path;

use larder_capture::Address;

use crate::support::*;

#[test]
fn every_command_reads_the_captures_of_the_first_version() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("../larder-capture/tests/capture");
    for name in ["version-1.larder", "version-1-later-fields.larder"] {
        let folder = Folder::plain();
        fs::copy(kept.join(name), folder.path("old.larder")).unwrap();
        folder.write("budget.toml", "peak_bytes = 599");
        for (arguments, status, words) in [
            ("report old.larder", 0, "draw at draw.c:3"),
            (
                "advise old.larder --json",
                0,
                "\"allocations_per_frame\": 2.0",
            ),
            ("diff old.larder game.larder", 0, "Assets"),
            ("check old.larder", 1, "600 B"),
            ("symbolize old.larder", 0, "0 of them new"),
        ] {
            let ran = folder.larder(arguments, status);
            assert_has(&(ran.out + &ran.errors), &[words]);
        }
        folder.larder("report old.larder --html page.html", 0);
        assert_has(&folder.read("page.html"), &["draw.c", "</html>"]);
        folder.larder("export old.larder --from 0 --csv frames.csv", 0);
        assert_eq!(folder.read("frames.csv").lines().count(), 3);
        folder.larder("export old.larder --pprof profile", 0);
        assert_eq!(fs::read(folder.path("profile")).unwrap()[..2], [0x1f, 0x8b]);
    }
}

#[test]
fn figures_and_addresses_keep_their_64_bits() {
    let mut update = game("Assets", "play");
    update.totals.peak_bytes = 6 << 30;
    update.modules[0].path = r"C:\Game\load.dll".into();
    update.sites = Default::default();
    update.sites.push(0, [Address::new(Some(0), 0x1_0000_0010)]);
    update.sites.push(1, [Address::new(None, 0x7ff6_1234_5678)]);
    let folder = Folder::with(update);
    assert_has(
        &folder.larder("report game.larder", 0).out,
        &["6.0 GiB", " load.dll+0x100000010", " 0x7ff612345678"],
    );
    folder.larder("check game.larder --init --headroom 0", 0);
    assert_has(&folder.read("budget.toml"), &["peak_bytes = \"6 GiB\""]);
    folder.larder("check game.larder", 0);
}

/// Its own binary is the one at hand that is of this system's kind.
#[test]
#[cfg(any(target_os = "linux", all(windows, target_env = "gnu")))]
fn names_are_added_from_a_binary_beside_the_capture() {
    use larder_capture::Capture;
    use object::{Object, ObjectSymbol};

    let program = fs::read(std::env::current_exe().unwrap()).unwrap();
    let file = object::File::parse(&*program).unwrap();
    let is_it = |name: &str| name.contains("names_are_added") && !name.contains("closure");
    let symbol = file
        .symbols()
        .find(|it| it.name().is_ok_and(is_it))
        .unwrap();
    let build_id = match &file {
        #[cfg(windows)]
        object::File::Pe64(pe) => {
            let headers = pe.nt_headers();
            let fields = [
                headers.file_header.time_date_stamp,
                headers.optional_header.size_of_image,
            ];
            fields
                .map(|it| it.get(object::LittleEndian).to_le_bytes())
                .concat()
        }
        _ => file.build_id().unwrap().unwrap().to_vec(),
    };
    let address = Address::new(Some(0), symbol.address() - file.relative_address_base() + 1);

    // A cut one is rewritten, and a whole one appended to.
    for cut in [0, 1] {
        let mut update = game("Assets", "play");
        (update.process, update.symbols) = (None, Vec::new());
        (update.modules[0].path, update.modules[0].build_id) =
            (r"C:\no\such.exe".into(), build_id.clone());
        update.sites.push(0, [address]);
        let folder = Folder::with(update);
        let bytes = fs::read(folder.path("game.larder")).unwrap();
        fs::write(folder.path("game.larder"), &bytes[..bytes.len() - cut]).unwrap();
        assert_has(
            &folder.larder("symbolize game.larder", 0).errors,
            &["LARDER_SYMBOL_PATH"],
        );

        fs::write(folder.path("such.exe"), &program).unwrap();
        folder.larder("symbolize game.larder", 0);
        let capture = Capture::open(folder.path("game.larder")).unwrap();
        let location = capture.locations(address).last().unwrap();
        assert!(is_it(location.function.as_ref().unwrap()), "{location:?}");
        assert!(location.file.as_ref().unwrap().ends_with("platforms.rs"));
    }
}

#[test]
#[cfg(not(larder_run))]
fn run_says_what_to_do_instead() {
    let folder = Folder::plain();
    for arguments in [
        "run",
        "run game",
        "run --track full -o new.larder -- game -x",
    ] {
        let ran = folder.larder(arguments, 125);
        assert_has(
            &ran.errors,
            &["not supported", "global_allocator", "larder_capture_start"],
        );
    }
    assert!(!folder.path("new.larder").exists());
    assert_has(&folder.larder("run --help", 0).out, &["needs Linux"]);
}
