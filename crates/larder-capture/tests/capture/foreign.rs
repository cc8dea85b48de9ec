//! Names from programs for Windows and macOS that are linked as the test runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use larder_capture::*;
use tempfile::TempDir;

use crate::support::*;
use crate::symbols::shown;

const FROM_PDB: [&str; 3] = [
    "game::Wave::spawn foreign.cpp:14",
    "game::attack foreign.cpp:17",
    "game::update foreign.cpp:21",
];
const FROM_DWARF: [&str; 3] = [
    "game::Wave::spawn() foreign.cpp:14",
    "game::attack() foreign.cpp:17",
    "game::update(int) foreign.cpp:21",
];
const MINGW: &str = "x86_64-w64-mingw32-g++ -O1 -fno-optimize-sibling-calls -fno-toplevel-reorder -nostdlib -e start \
                     foreign.cpp -o game.exe";

fn msvc(cpu: &str, flags: &str, link: &str) -> String {
    format!(
        "clang --target={cpu}-pc-windows-msvc -O1 -fno-optimize-sibling-calls {flags} -c foreign.cpp -o game.obj \
         && lld-link /nodefaultlib /entry:start /subsystem:console {link} game.obj /out:game.exe"
    )
}

fn macos(cpu: &str, out: &str) -> String {
    format!(
        "clang --target={cpu}-apple-macos11 -O1 -fno-optimize-sibling-calls -g -c foreign.cpp -o {cpu}.o \
         && ld64.lld -arch {cpu} -platform_version macos 11 11 -e _start {cpu}.o -o {out}"
    )
}

struct Subject {
    folder: TempDir,
    module: Module,
    /// The return addresses of the calls of `show`: in `game::update`, and in `hidden`.
    offsets: [u64; 2],
}

fn shell(folder: &Path, script: &str) -> String {
    // Debian puts only some of LLVM's tools on the path.
    let script = format!("PATH=$(dirname $(realpath $(command -v clang))):$PATH; {script}");
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", &script])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// What follows the first `label` on its line.
fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    Some(text.split_once(label)?.1.lines().next()?.trim())
}

fn number(hex: &str) -> u64 {
    u64::from_str_radix(hex.trim().trim_start_matches("0x"), 16).unwrap()
}

fn bytes(text: &str) -> Vec<u8> {
    let digits = text.replace(|it: char| !it.is_ascii_hexdigit(), "");
    Vec::from_iter(
        (0..digits.len())
            .step_by(2)
            .map(|at| number(&digits[at..at + 2]) as u8),
    )
}

/// The build ID and the base address, as LLVM's tools read them.
fn identity(folder: &Path, name: &str) -> (Vec<u8>, u64) {
    if !name.ends_with(".exe") {
        let headers = shell(folder, &format!("llvm-objdump --private-headers {name}"));
        let text = headers.split_once("segname __TEXT").unwrap().1;
        return (
            bytes(field(&headers, " uuid").unwrap()),
            number(field(text, "vmaddr").unwrap()),
        );
    }
    let headers = shell(
        folder,
        &format!("llvm-readobj -h --coff-debug-directory {name}"),
    );
    let decimal = |label| {
        field(&headers, label)
            .unwrap()
            .parse::<u32>()
            .unwrap()
            .to_le_bytes()
    };
    let id = match field(&headers, "PDBGUID:") {
        Some(_) => {
            // Versions of the tool differ in how they print it.
            let file = fs::read(folder.join(name)).unwrap();
            let record = file.windows(4).position(|it| it == b"RSDS").unwrap();
            [&file[record + 4..][..16], &decimal("PDBAge:")].concat()
        }
        None => {
            let time = field(field(&headers, "TimeDateStamp:").unwrap(), "(").unwrap();
            let time = number(time.trim_end_matches(')')) as u32;
            [time.to_le_bytes(), decimal("SizeOfImage:")].concat()
        }
    };
    (id, number(field(&headers, "ImageBase:").unwrap()))
}

impl Subject {
    /// Runs a shell command that links `name`.
    fn new(name: &str, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("foreign.cpp"),
            include_str!("foreign.cpp"),
        )
        .unwrap();
        shell(folder.path(), script);
        let (build_id, base) = identity(folder.path(), name);
        let code = shell(
            folder.path(),
            &format!("llvm-objdump -d --no-show-raw-insn {name}"),
        );
        let lines = Vec::from_iter(code.lines().filter_map(|line| line.split_once(':')));
        let calls = lines.windows(2).filter_map(|pair| {
            let mut words = pair[0].1.split_whitespace();
            matches!(words.next()?, "callq" | "calll" | "bl")
                .then(|| (words.next().unwrap(), number(pair[1].0) - base))
        });
        let calls = Vec::from_iter(calls);
        let of_show = calls.iter().filter(|(callee, _)| *callee == calls[0].0);
        let path = folder.path().join(name).display().to_string();
        Self {
            offsets: Vec::from_iter(of_show.map(|it| it.1)).try_into().unwrap(),
            module: make!(Module {
                path: path,
                build_id: build_id
            }),
            folder,
        }
    }

    fn then(&self, script: &str) -> &Self {
        shell(self.folder.path(), script);
        self
    }

    fn place(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The folder `symbols` is searched too.
    fn symbolizer(&self) -> Symbolizer {
        Symbolizer::with_folders([self.place("symbols")])
    }

    fn names(&self, call: usize) -> Vec<String> {
        shown(&self.symbolizer().locate(&self.module, self.offsets[call]))
    }

    /// The one file that could not be used, and the reason.
    fn refusal(&self) -> String {
        let mut update = opening(0);
        update.modules = vec![self.module.clone()];
        update.sites = sites_of([vec![Address::new(Some(0), self.offsets[0])]]);
        let naming = self.symbolizer().symbolize(&mut sum([update])).unwrap();
        let [(path, reason)] = &naming.unusable[..] else {
            panic!("{naming:?}");
        };
        format!("{path}: {reason}")
    }

    /// Overwrites and cuts a file in many ways, and looks names up each time.
    fn survives_damage_to(&self, name: &str) {
        let (path, mut random) = (self.place(name), fastrand::Rng::with_seed(1));
        let (sound, expected) = (fs::read(&path).unwrap(), self.names(0));
        // Most of these files are padding.
        let used = Vec::from_iter((0..sound.len() - 4).filter(|&at| sound[at] != 0));
        let rounds = std::env::var("LARDER_DAMAGE_ROUNDS").map_or(400, |it| it.parse().unwrap());
        let mut changed = 0;
        for _ in 0..rounds {
            let mut damaged = sound.clone();
            for _ in 0..random.usize(1..6) {
                let at = *random.choice(&used).unwrap();
                let values = [
                    0,
                    u32::MAX,
                    i32::MAX as u32,
                    random.u32(..),
                    random.u32(..256),
                ];
                match random.choice(values).filter(|_| random.bool()) {
                    Some(value) => damaged[at & !3..][..4].copy_from_slice(&value.to_le_bytes()),
                    None => damaged[at] = random.u8(..),
                }
            }
            if random.u8(..16) == 0 {
                damaged.truncate(random.usize(..sound.len()));
            }
            fs::write(&path, damaged).unwrap();
            let mut symbolizer = self.symbolizer();
            for offset in [0, self.offsets[1], u32::MAX.into(), u64::MAX] {
                symbolizer.locate(&self.module, offset);
            }
            changed += usize::from(
                symbolizer.locate(&self.module, self.offsets[0]).len() != expected.len(),
            );
        }
        assert!(0 < changed && changed < rounds, "{name}: {changed}");
        fs::write(&path, sound).unwrap();
    }
}

fn with_pdb() -> Subject {
    let link = r"/debug '/pdbaltpath:D:\build\game.pdb'";
    Subject::new("game.exe", &msvc("x86_64", "-g -gcodeview", link))
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn a_pdb_gives_inlined_calls_with_lines() {
    for cpu in ["x86_64", "i686", "aarch64"] {
        let link = "/debug /pdb:elsewhere/names.pdb";
        let script = format!("mkdir elsewhere && {}", msvc(cpu, "-g -gcodeview", link));
        let subject = Subject::new("game.exe", &script);
        assert_eq!(subject.names(0), FROM_PDB, "{cpu}");
        assert_eq!(subject.names(1), ["hidden foreign.cpp:26"], "{cpu}");
    }
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn the_files_of_another_machine_are_found_by_name() {
    let mut subject = with_pdb();
    assert_eq!(subject.names(0), FROM_PDB);
    subject.module.path = format!("Z:{}", subject.module.path.replace('/', r"\"));
    assert_eq!(subject.names(0), FROM_PDB);

    subject.module.path = r"C:\Games\GAME.EXE".into();
    assert!(subject.names(0).is_empty());
    let copy = "mkdir symbols && cp game.exe game.pdb symbols";
    assert_eq!(subject.then(copy).names(0), FROM_PDB);
    assert_eq!(subject.then("rm symbols/game.exe").names(0), FROM_PDB);

    subject.module.path = r"C:\Games\game.exe".into();
    let store = "id=$(llvm-pdbutil dump --summary game.pdb | sed -n 's/.*GUID: //p' | tr -d '{}-')1 \
                 && rm symbols/game.pdb && mkdir -p symbols/game.pdb/$id && cp game.pdb symbols/game.pdb/$id";
    assert_eq!(subject.then(store).names(0), FROM_PDB);
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn another_builds_pdb_or_binary_is_refused() {
    let mut subject = with_pdb();
    let other = msvc("x86_64", "-g -gcodeview -DOTHER", "/debug /timestamp:1");
    subject.then(&format!("mv game.exe kept && {other} && mv kept game.exe"));
    assert_eq!(subject.names(0), ["game::update"]);
    assert!(subject.refusal().contains("game.pdb: its build ID differs"));

    // The age counts too.
    subject = with_pdb();
    subject.module.build_id[16] += 1;
    assert!(subject.names(0).is_empty());
    assert!(subject.refusal().contains("game.exe: its build ID differs"));

    let subject = Subject::new("game.exe", &msvc("i686", "-g -gcodeview", "/debug"));
    assert!(
        subject
            .then("rm game.pdb")
            .refusal()
            .ends_with("game.pdb was not found")
    );
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn public_symbols_and_exports_name_only_their_own_functions() {
    for link in ["/debug", ""] {
        let subject = Subject::new("game.exe", &msvc("x86_64", "-D__declspec\\(x\\)=", link));
        assert_eq!(subject.names(0).is_empty(), link.is_empty());
        assert!(subject.names(1).is_empty());
    }
    for cpu in ["x86_64", "aarch64"] {
        let subject = Subject::new("game.exe", &msvc(cpu, "", ""));
        assert_eq!(subject.names(0), ["game::update"], "{cpu}");
        assert!(subject.names(1).is_empty());
    }
}

#[test]
#[ignore = "needs MinGW, clang and llvm"]
fn mingw_gives_dwarf_or_symbols() {
    for flags in ["-g", "-g -Wl,--build-id"] {
        let mut subject = Subject::new("game.exe", &format!("{MINGW} {flags}"));
        assert_eq!(subject.names(0), FROM_DWARF);
        subject.module.build_id[5] ^= 1;
        assert!(subject.refusal().contains("another build"));
    }
    let subject = Subject::new("game.exe", MINGW);
    assert_eq!(
        [subject.names(0), subject.names(1)],
        [["game::update(int)"], ["hidden()"]]
    );

    let split = "x86_64-w64-mingw32-objcopy --only-keep-debug game.exe game.debug \
                 && x86_64-w64-mingw32-objcopy --strip-all --add-gnu-debuglink=game.debug game.exe";
    let subject = Subject::new("game.exe", &format!("{MINGW} -g && {split}"));
    assert_eq!(subject.names(0), FROM_DWARF);
    assert!(subject.then("echo >>game.debug").names(1).is_empty());
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn mach_o_gives_symbols_and_with_a_dsym_lines() {
    let mut subject = Subject::new("game", &macos("arm64", "game"));
    assert_eq!(
        [subject.names(0), subject.names(1)],
        [["game::update(int)"], ["hidden()"]]
    );
    subject.then("dsymutil game -o kept && llvm-strip -x game");
    assert_eq!(subject.names(0), ["game::update(int)"]);
    assert!(subject.names(1).is_empty());

    let other = format!(
        "{} && dsymutil other -o game.dSYM",
        macos("x86_64", "other")
    );
    assert_eq!(subject.then(&other).names(0), ["game::update(int)"]);
    assert_eq!(
        subject
            .then("rm -r game.dSYM && mv kept game.dSYM")
            .names(0),
        FROM_DWARF
    );

    subject.module.path = "/Applications/Game.app/Contents/MacOS/game".into();
    subject.then("mkdir symbols && mv game.dSYM symbols/Game.app.dSYM");
    assert_eq!(subject.names(0), FROM_DWARF);
}

#[test]
#[ignore = "needs clang, lld and llvm"]
fn a_fat_file_gives_the_slice_that_ran() {
    for (own, other) in [("arm64", "x86_64"), ("x86_64", "arm64")] {
        let script = format!("{} && {}", macos(own, "game"), macos(other, "other"));
        let mut subject = Subject::new("game", &script);
        subject.then("llvm-lipo -create game other -output fat && mv fat game");
        assert_eq!(subject.names(0), ["game::update(int)"]);
        subject.module.build_id[0] ^= 1;
        assert!(subject.refusal().contains("another build"));
    }
}

#[test]
#[ignore = "needs MinGW, clang, lld and llvm"]
fn damaged_files_give_fewer_names_and_no_panic() {
    let subject = with_pdb();
    subject.survives_damage_to("game.pdb");
    subject.then("rm game.pdb").survives_damage_to("game.exe");
    Subject::new("game.exe", &format!("{MINGW} -g")).survives_damage_to("game.exe");

    let subject = Subject::new("game", &macos("arm64", "game"));
    subject
        .then("dsymutil game")
        .survives_damage_to("game.dSYM/Contents/Resources/DWARF/game");
    subject.then("rm -r game.dSYM").survives_damage_to("game");
    subject
        .then("llvm-lipo -create game -output fat && mv fat game")
        .survives_damage_to("game");
}
