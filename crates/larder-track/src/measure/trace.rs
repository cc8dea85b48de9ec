//! Where a measurement failed, with or without the `symbols` feature.

use std::fmt::Write;

use crate::Call;

const MOST_CALLS: usize = 16;

const LARDERS_CRATES: [&str; 9] = [
    "larder",
    "larder_abi",
    "larder_c",
    "larder_core",
    "larder_heap",
    "larder_malloc",
    "larder_sys",
    "larder_track",
    "larder_unwind",
];
const STANDARD_CRATES: [&str; 6] = ["alloc", "core", "std", "hashbrown", "test", "__rustc"];
const STANDARD_FOLDERS: [&str; 9] = [
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/",
    "/include/c++/",
    "/usr/include/",
    "/include/larder/",
    // Where glibc starts a thread.
    "/sysdeps/",
    "./csu/",
    "./nptl/",
];
const STANDARD_MODULES: [&str; 4] = ["/libc.so", "/libstdc++", "/libc++", "/libgcc"];
const DEPENDENCY_FOLDERS: [&str; 2] = ["/registry/src/", "/git/checkouts/"];

#[cfg(feature = "symbols")]
pub(super) struct Trace(crate::Stack);

#[cfg(feature = "symbols")]
impl Trace {
    /// The thread is inside the tracker, and holds none of its locks.
    pub(super) fn here() -> Self {
        let mut addresses = vec![larder_unwind::Address::default(); crate::stack::CAPACITY];
        let len = larder_unwind::capture(&mut addresses).len;
        addresses.truncate(len);
        Self(crate::Stack { addresses })
    }

    pub(super) fn describe(&self) -> String {
        describe(&self.0.calls())
    }
}

#[cfg(not(feature = "symbols"))]
pub(super) use standard::Trace;

/// The standard library can name its own stacks, and is in every program already.
#[cfg(any(test, not(feature = "symbols")))]
mod standard {
    use std::backtrace::Backtrace;
    use std::thread;
    use std::time::{Duration, Instant};

    use larder_sys::{sandbox, workers};

    use crate::Call;

    /// Long enough for other threads to name their own stacks.
    const PATIENCE: Duration = Duration::from_secs(10);

    pub(in crate::measure) struct Trace(Option<Backtrace>);

    impl Trace {
        pub(in crate::measure) fn here() -> Self {
            Self(is_lock_free_to_take().then(Backtrace::force_capture))
        }

        pub(in crate::measure) fn describe(&self) -> String {
            let text = self.0.as_ref().map(Backtrace::to_string);
            super::describe(&parse(&text.unwrap_or_default()))
        }
    }

    /// The library takes and names stacks under one lock, and allocates meanwhile. So this thread may
    /// hold that lock already, unless another thread can get it.
    fn is_lock_free_to_take() -> bool {
        let builder = thread::Builder::new().stack_size(256 << 10);
        let spawn = || workers::create_own(|| builder.spawn(|| drop(Backtrace::force_capture())));
        let Some(Some(Ok(other))) = (!thread::panicking()).then(|| sandbox::unless_confined(spawn))
        else {
            return false;
        };
        let start = Instant::now();
        while !other.is_finished() && start.elapsed() < PATIENCE {
            larder_sys::thread::nap();
        }
        other.is_finished()
    }

    /// Each call is a line `7: function`, and then perhaps a line `at file:line:column`.
    fn parse(text: &str) -> Vec<Call> {
        let mut calls = Vec::<Call>::new();
        for line in text.lines().map(str::trim) {
            if let Some((place, call)) = line.strip_prefix("at ").zip(calls.last_mut()) {
                let (mut file, mut number) = (place, None);
                while let Some((rest, Ok(last))) =
                    file.rsplit_once(':').map(|it| (it.0, it.1.parse()))
                {
                    (file, number) = (rest, Some(last));
                }
                call.text += &format!(" at {place}");
                (call.file, call.line) = (Some(file.to_owned()), number);
            } else if let Some((_, function)) = line.split_once(": ") {
                calls.push(Call {
                    text: function.to_owned(),
                    function: Some(function.to_owned()),
                    ..Call::bare(None, 0)
                });
            }
        }
        calls
    }

    #[test]
    fn the_line_is_the_programs_and_not_that_of_larder_or_a_library() {
        let text = r"   0: larder_track::measure::allocated
   1: {closure#0}
             at /home/a/.cargo/registry/src/x/larder-track-0.1.0/src/internal.rs:107:9
   2: __rustc::__rust_alloc
             at ./src/main.rs:2:14
   3: push<u8>
             at /rustc/5980/library/alloc/src/vec/mod.rs:2572:22
   4: queue::Queue::add
             at C:\Users\a\.cargo\registry\src\x\queue-1.0.0\src\lib.rs:9:5
   5: game::mix
             at C:\game\src\mixer.rs:41
   6: core::ops::function::FnOnce::call_once";
        let report = super::describe(&parse(text));
        let lines = Vec::from_iter(report.lines().map(str::trim));
        assert_eq!(lines[0], r"at C:\game\src\mixer.rs:41");
        let functions = lines[1..].iter().map(|it| it.split(' ').next().unwrap());
        assert_eq!(
            Vec::from_iter(functions),
            ["push<u8>", "queue::Queue::add", "game::mix"]
        );
    }

    #[test]
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    fn the_standard_librarys_stacks_have_the_form_that_is_parsed() {
        let (trace, line) = (Trace::here(), line!());
        let calls = parse(&trace.0.as_ref().unwrap().to_string());
        let is_here = |call: &Call| call.line == Some(line) && call.text.contains("trace.rs");
        assert!(calls.iter().any(is_here), "{calls:#?}");
        assert!(!trace.describe().contains("no stack"));
    }
}

fn path(call: &Call) -> String {
    call.file.as_deref().unwrap_or_default().replace('\\', "/")
}

/// The crate or namespace that a function's name starts with.
fn root(call: &Call) -> &str {
    let function = call.function.as_deref().unwrap_or_default();
    let (root, _) = (function.trim_start_matches('<').split_once("::")).unwrap_or_default();
    root
}

/// An inlined call may have only a short name, and a function of `#[global_allocator]` lies in the
/// program's file.
fn is_larders(call: &Call) -> bool {
    let path = path(call);
    let in_crate = |(before, _): (usize, &str)| {
        let folder = path[..before].rsplit('/').next().unwrap_or_default();
        let name = folder.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        LARDERS_CRATES.contains(&&*name.replace('-', "_"))
    };
    LARDERS_CRATES.contains(&root(call))
        || call.text.contains("__rust_")
        || path.match_indices("/src/").any(in_crate)
}

fn is_standard(call: &Call) -> bool {
    let (path, module) = (path(call), call.module.as_deref().unwrap_or_default());
    let is_allocator = |name: &str| {
        name.starts_with("operator new")
            || [
                "malloc",
                "calloc",
                "realloc",
                "aligned_alloc",
                "posix_memalign",
                "memalign",
                "valloc",
                "pvalloc",
            ]
            .contains(&name)
    };
    // A program's own crate or namespace may have such a name.
    STANDARD_CRATES.contains(&root(call)) && (call.file.is_none() || path.contains("/library/"))
        || STANDARD_FOLDERS.iter().any(|it| path.contains(it))
        || STANDARD_MODULES.iter().any(|it| module.contains(it))
        || call.function.as_deref().is_some_and(is_allocator)
}

/// The end of a sentence, with the program's line if that is known, and then a line for each call.
fn describe(calls: &[Call]) -> String {
    let is_programs = |call: &&Call| !is_larders(call) && !is_standard(call);
    let is_dependency = |call: &Call| DEPENDENCY_FOLDERS.iter().any(|it| path(call).contains(it));
    let programs = Vec::from_iter(calls.iter().filter(is_programs).take(MOST_CALLS));
    let with_lines = || {
        calls
            .iter()
            .filter(is_programs)
            .filter(|it| it.line.is_some())
    };
    let blamed = (with_lines().find(|it| !is_dependency(it))).or_else(|| with_lines().next());
    let mut text = match blamed.and_then(|it| it.file.as_ref().zip(it.line)) {
        Some((file, line)) => format!(" at {file}:{line}"),
        None if calls.is_empty() => ", where no stack could be taken".to_owned(),
        None => ". Build with debug information to see the line".to_owned(),
    };
    let called = calls.iter().take_while(|it| !is_programs(it)).last();
    for call in called
        .filter(|it| !is_larders(it))
        .into_iter()
        .chain(programs)
    {
        _ = write!(text, "\n    {call}");
    }
    text
}
