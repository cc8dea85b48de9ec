//! Programs that must not compile, and misuses that must abort.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use larder_testkit::Compiler;

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("region");
    Compiler::new("larder-core", &folder)
});

const SHARED: &str =
    "let region: SharedRegion = SharedRegion::new(Region::new(&mut memory).unwrap());";
const STATIC: &str = "static MEMORY: StaticBlock<8192> = StaticBlock::new();";

fn source(body: &str) -> String {
    format!(
        "use larder_core::{{collections::Box, lock::*, pool::*, region::*}};
        fn send(_: impl Send) {{}}
        fn main() {{
            let mut memory = vec![std::mem::MaybeUninit::<u8>::uninit(); 8192];
            {body}
        }}"
    )
}

#[track_caller]
fn refused(before: &str, blamed: &str, error: &str) {
    COMPILER.assert_refuses(&source(&format!("{before}\n{blamed} // refused")), error);
}

#[test]
fn a_region_or_pool_outlives_its_memory() {
    for made in [
        "Region::new(&mut memory)",
        "TypedPool::<u8, _>::new(&mut memory)",
    ] {
        refused(
            &format!("let made = {made};"),
            "drop(memory); drop(made);",
            "E0505",
        );
    }
}

#[test]
fn a_region_outlives_an_added_block() {
    let blamed = "{ let mut more = vec![std::mem::MaybeUninit::uninit(); 999]; region.add_block(&mut more); } region.stats();";
    refused(
        "let mut region = Region::new(&mut memory).unwrap();",
        blamed,
        "E0597",
    );
    refused(SHARED, blamed, "E0597");
}

#[test]
fn a_value_outlives_its_region_or_pool() {
    let boxed = format!("{SHARED} let value = Box::new_in(1, &region);");
    refused(&boxed, "region.shutdown();", "E0505");
    let pooled = "let pool = TypedPool::with_capacity(1).unwrap(); let value = pool.try_alloc(1);";
    refused(pooled, "drop(pool);", "E0505");
}

#[test]
fn a_region_with_no_lock_or_a_pool_is_shared_between_threads() {
    refused(SHARED, "send(Box::new_in(1, &region));", "E0277");
    let pool = "let pool = TypedPool::<u8>::with_capacity(1).unwrap();";
    refused(pool, "send(&pool);", "E0277");
}

#[test]
fn a_static_regions_layout_does_not_fit() {
    for (pools, error) in [
        ("PoolSpec::new(16, 512)", "the block is too small"),
        (
            "PoolSpec::new(8, 1), PoolSpec::new(8, 2)",
            "two pools have one block size",
        ),
    ] {
        let region = format!("SharedRegion::over_with_pools(&MEMORY, &[{pools}])");
        refused(
            STATIC,
            &format!("static REGION: SharedRegion<SpinLock> = {region};"),
            error,
        );
    }
}

#[test]
fn sharing_a_static_block_or_allocating_under_the_lock_aborts() {
    let twice = "for _ in 0..2 { SharedRegion::<NoLock>::over(&MEMORY).stats(); }";
    let nested = "region.inspect(|_| drop(Box::new_in(1, &region)));";
    for (body, message) in [
        (
            format!("{STATIC} {twice}"),
            "two regions were given the same static block",
        ),
        (
            format!("{SHARED} {nested}"),
            "while its own thread had it locked",
        ),
    ] {
        let mut program = Command::new(COMPILER.program(&source(&body)));
        let output = program.env("RUST_BACKTRACE", "0").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(message));
        // A panic that unwinds would end in 101.
        assert!(!matches!(output.status.code(), Some(0 | 101)));
    }
}
