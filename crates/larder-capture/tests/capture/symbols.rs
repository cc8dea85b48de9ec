//! Names from a program that is compiled as the test runs.

use std::fs;
use std::process::Command;

use larder_capture::*;
use tempfile::TempDir;

use crate::support::*;

const INLINED: [&str; 2] = [
    "game::spawn(int) subject.cpp:11",
    "game::update(int) subject.cpp:13",
];

struct Subject {
    folder: TempDir,
    module: Module,
    /// Return addresses in `game::update` and in `hidden`.
    offsets: Vec<u64>,
}

impl Subject {
    /// Compiles with these flags, and then runs a shell command on the program.
    fn new(flags: &str, then: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("subject.cpp"),
            include_str!("subject.cpp"),
        )
        .unwrap();
        let script = format!(
            "c++ -O1 -fPIE -pie -Wl,--build-id=0xc0ffee42 {flags} subject.cpp -o subject && {then} && ./subject"
        );
        let output = Command::new("sh")
            .args(["-c", &script])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let offsets = String::from_utf8(output.stdout)
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        let path = folder.path().join("subject").display().to_string();
        let module = make!(Module {
            path: path,
            build_id: vec![0xc0, 0xff, 0xee, 0x42]
        });
        Self {
            folder,
            module,
            offsets,
        }
    }

    fn names(&self, call: usize) -> Vec<String> {
        shown(&Symbolizer::new().locate(&self.module, self.offsets[call]))
    }

    fn update(&self) -> Update {
        let mut update = opening(1);
        update.modules = vec![self.module.clone()];
        update.sites = sites_of([vec![
            Address::new(Some(0), self.offsets[0]),
            Address::new(None, 1),
        ]]);
        update
    }
}

pub fn shown(locations: &[Location]) -> Vec<String> {
    let show = |location: &Location| {
        let function = location.function.clone().unwrap();
        let Some(file) = &location.file else {
            return function;
        };
        format!(
            "{function} {}:{}",
            file.rsplit(['/', '\\']).next().unwrap(),
            location.line.unwrap()
        )
    };
    locations.iter().map(show).collect()
}

#[test]
fn debug_information_gives_inlined_calls_with_lines() {
    assert_eq!(Subject::new("-g", "true").names(0), INLINED);
}

#[test]
fn a_symbol_table_gives_functions() {
    let subject = Subject::new("", "true");
    assert_eq!(
        [subject.names(0), subject.names(1)],
        [["game::update(int)"], ["hidden()"]]
    );
}

#[test]
fn a_stripped_function_does_not_get_its_neighbours_name() {
    let subject = Subject::new("-rdynamic -s", "true");
    assert_eq!(subject.names(0), ["game::update(int)"]);
    assert!(subject.names(1).is_empty());
}

#[test]
fn a_compressed_debug_file_is_found_by_its_link() {
    let split = "objcopy --only-keep-debug --compress-debug-sections subject subject.debug \
                 && objcopy --strip-all --add-gnu-debuglink=subject.debug subject";
    assert_eq!(Subject::new("-g", split).names(0), INLINED);

    // Without a build ID, the link's checksum decides.
    let mut subject = Subject::new("-g -Wl,--build-id=none", split);
    subject.module.build_id.clear();
    assert_eq!(subject.names(0), INLINED);
    let debug = subject.folder.path().join("subject.debug");
    fs::write(&debug, [fs::read(&debug).unwrap(), vec![0]].concat()).unwrap();
    assert!(subject.names(0).is_empty());
}

#[test]
fn split_dwarf_is_read_from_its_own_files() {
    let units = ["-gdwarf-4", "-gdwarf-5", "-gz -fdebug-types-section"];
    for flags in units.map(|it| format!("-g -gsplit-dwarf {it}")) {
        assert_eq!(Subject::new(&flags, "true").names(0), INLINED, "{flags}");
    }
    let packed = Subject::new("-gdwarf-4 -gsplit-dwarf", "dwp -e subject && rm *.dwo");
    assert_eq!(packed.names(0), INLINED);
    let elsewhere = "-g -gsplit-dwarf -fdebug-prefix-map=$PWD=/no/such/folder";
    assert_eq!(Subject::new(elsewhere, "true").names(0), INLINED);
}

#[test]
fn without_its_unit_a_function_gets_no_line_of_another() {
    let rebuild = "sed -i s/spawn/other/g subject.cpp && c++ -O1 -g -gsplit-dwarf subject.cpp -o new \
                   && mv new*.dwo subject*.dwo";
    for (then, reason) in [("rm *.dwo", "No such file"), (rebuild, "another build")] {
        let subject = Subject::new("-g -gsplit-dwarf", then);
        assert_eq!(subject.names(0), ["game::update(int)"]);
        let unusable = sum([subject.update()]).symbolize().unwrap().unusable;
        assert!(
            unusable[0].0.ends_with(".dwo") && unusable[0].1.contains(reason),
            "{unusable:?}"
        );
    }
}

#[test]
#[ignore = "needs clang"]
fn line_tables_give_lines_to_the_functions_that_they_leave_out() {
    for split in ["", "-gsplit-dwarf"] {
        let again = format!(
            "clang++ -O1 -fPIE -pie -Wl,--build-id=0xc0ffee42 -gline-tables-only {split} subject.cpp -o subject"
        );
        assert_eq!(
            Subject::new("", &again).names(1),
            ["hidden() subject.cpp:16"]
        );
    }
}

#[test]
fn code_that_the_linker_dropped_is_not_blamed() {
    // Its debug information stays, and says that it lies at zero: over the code that is there.
    let flags = "-g -DDROPPED -ffunction-sections -Wl,--gc-sections";
    assert_eq!(Subject::new(flags, "true").names(0), INLINED);
}

#[test]
#[ignore = "needs dwz"]
fn a_supplement_has_the_names_that_binaries_share() {
    for form in ["", "--dwarf-5"] {
        let share = format!("cp subject twin && dwz {form} -m common.debug subject twin");
        let subject = Subject::new("-g", &share);
        assert_eq!(subject.names(0), INLINED, "{form}");

        let (supplement, aside) = (
            subject.folder.path().join("common.debug"),
            tempfile::tempdir().unwrap(),
        );
        fs::rename(&supplement, aside.path().join("common.debug")).unwrap();
        let mut capture = sum([subject.update()]);
        assert_eq!(capture.symbolize().unwrap().unusable[0].0, "common.debug");
        let address = capture.sites().addresses()[0];
        assert_eq!(shown(&capture.locations(address)[1..]), INLINED[1..]);
        assert_eq!(capture.locations(address)[0].function, None);
        Symbolizer::with_folders([aside.path()])
            .symbolize(&mut capture)
            .unwrap();
        assert_eq!(shown(capture.locations(address)), INLINED);
    }
}

#[test]
fn another_build_gives_no_names() {
    let mut subject = Subject::new("-g", "true");
    subject.module.build_id[0] = 0;
    let naming = sum([subject.update()]).symbolize().unwrap();
    assert_eq!(naming.named, 0);
    assert!(naming.unusable[0].1.contains("another build"));
}

#[test]
fn embedded_names_outlive_the_program() {
    let subject = Subject::new("-g", "true");
    let path = subject.folder.path().join("capture");
    Writer::create(&path)
        .unwrap()
        .append(subject.update())
        .unwrap();
    let naming = embed_symbols(&path).unwrap();
    assert_eq!((naming.addresses, naming.named, naming.added), (2, 1, 1));

    fs::remove_file(&subject.module.path).unwrap();
    assert_eq!(embed_symbols(&path).unwrap().added, 0);
    let capture = Capture::open(&path).unwrap();
    assert_eq!(
        shown(capture.locations(capture.sites().addresses()[0])),
        INLINED
    );
    assert!(!capture.is_complete());
}

#[test]
fn names_are_appended_and_a_cut_among_them_is_noticed() {
    let subject = Subject::new("-g", "true");
    let path = subject.folder.path().join("capture");
    let mut update = subject.update();
    update.finished = true;
    let bare = file_bytes([update]);
    fs::write(&path, &bare).unwrap();

    // What was read ahead is not read again.
    let mut symbolizer = Symbolizer::new();
    symbolizer.prepare(&path).unwrap();
    fs::remove_file(&subject.module.path).unwrap();
    assert_eq!(symbolizer.embed(&path).unwrap().added, 1);

    let named = fs::read(&path).unwrap();
    assert!(named.starts_with(&bare));
    for len in bare.len() + 1..=named.len() {
        let capture = Capture::read(&named[..len]).unwrap();
        assert_eq!(capture.is_complete(), len == named.len());
    }

    fs::write(&path, &bare[..bare.len() - 3]).unwrap();
    assert_eq!(symbolizer.embed(&path).unwrap().added, 1);
    let capture = Capture::open(&path).unwrap();
    assert!(capture.has_symbols() && !capture.is_complete());
}

#[test]
fn a_file_that_is_being_recorded_is_not_replaced() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let process = make!(Process {
        pid: std::process::id(),
        command: std::env::args().collect()
    });
    Writer::create(&file)
        .unwrap()
        .append(make!(Update {
            process: Some(process)
        }))
        .unwrap();
    assert!(matches!(embed_symbols(&file), Err(Error::InUse(_))));
}
