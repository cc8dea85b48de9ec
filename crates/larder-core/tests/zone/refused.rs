//! Programs that must not compile, and misuses that must abort.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use larder_testkit::Compiler;

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("zone");
    Compiler::new("larder-core", &folder)
});

const PIN: &str = "let mut pin = zone.try_alloc_pinned(Request::bytes(1)).unwrap();";
const CACHE: &str = "let cache = AssetCache::<u8>::new(zone);";

fn source(body: &str) -> String {
    format!(
        "use larder_core::{{lock::*, zone::*}};
        fn send(_: impl Send) {{}}
        fn main() {{
            let mut memory = vec![0; 100];
            let zone = Zone::new(&mut memory).unwrap();
            {body}
        }}"
    )
}

#[track_caller]
fn refused(before: &str, blamed: &str, error: &str) {
    COMPILER.assert_refuses(&source(&format!("{before}\n{blamed} // refused")), error);
}

#[test]
fn bytes_outlive_their_pin_or_a_pin_its_zone_or_a_zone_its_memory() {
    refused(
        PIN,
        "let bytes = &pin[..]; drop(pin); bytes.len();",
        "E0505",
    );
    refused(PIN, "drop(zone);", "E0505");
    refused("", "drop(memory);", "E0505");
    refused(
        &format!("{CACHE} let pin = cache.get(&1);"),
        "drop(cache);",
        "E0505",
    );
}

#[test]
fn a_zone_outlives_what_its_hook_borrows() {
    refused(
        "let mut count = 0;",
        "zone.set_hook(|_| count += 1);",
        "E0597",
    );
}

#[test]
fn a_loaders_block_escapes_or_is_swapped_with_another_loads() {
    let escape = "cache.get_or_load(&1, |it| it.allocate(Request::bytes(1)).map(|it| kept = it));";
    refused(
        &format!("{CACHE} let mut kept: &mut [u8] = &mut [];"),
        escape,
        "E0521",
    );
    let swap = "cache.get_or_load(&1, |a| cache.get_or_load(&2, |b| Ok::<_, ZoneError>(std::mem::swap(a, b))).map(drop));";
    refused(CACHE, swap, "E0521");
}

#[test]
fn a_zone_with_no_lock_is_shared_between_threads() {
    refused("", "send(&zone);", "E0277");
    refused(PIN, "send(pin);", "E0277");
    refused(CACHE, "send(&cache);", "E0277");
}

#[test]
fn a_cache_takes_keys_to_a_thread_where_they_may_not_go() {
    let cache = "let cache = AssetCache::<std::rc::Rc<u8>, _>::new(zone.with_lock::<SpinLock>());";
    refused(cache, "send(&cache);", "E0277");
    refused(cache, "send(cache);", "E0277");
}

#[test]
fn a_hook_that_uses_its_zone_aborts() {
    let body = "thread_local!(static ZONE: Zone<'static> = {
            let zone = Zone::with_capacity(1).unwrap();
            zone.set_hook(|_| _ = ZONE.with(Zone::usage));
            zone
        });
        ZONE.with(Zone::compact);";
    let mut program = Command::new(COMPILER.program(&source(body)));
    let output = program.env("RUST_BACKTRACE", "0").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("while its own thread had it locked"));
    // A panic that unwinds would end in 101.
    assert!(!matches!(output.status.code(), Some(0 | 101)));
}
