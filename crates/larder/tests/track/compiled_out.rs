//! Larder without the `tracking` feature.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The compiler evaluates a constant, so the scope in it can call nothing and touch no static.
const PROGRAM: &str = r#"
pub const fn draw() -> u32 {
    larder::scope!("Render Scene");
    7
}
const _: () = assert!(draw() == 7);
"#;

#[test]
#[ignore = "needs two builds of its own"]
fn without_the_tracking_feature_a_scope_leaves_no_code() {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled-out");
    let larder = env!("CARGO_MANIFEST_DIR");
    let manifest = format!(
        "[package]\nname = 'game'\nedition = '2024'\n[workspace]\n[lib]\npath = 'lib.rs'\n\
         [dependencies]\nlarder = {{ path = {larder:?}, default-features = false }}\n"
    );
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("lib.rs"), PROGRAM).unwrap();
    let check = |features| {
        let output = Command::new(env!("CARGO"))
            .args(["check", "--offline", "--target-dir=target", features])
            .current_dir(&project)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        (output.status.success(), errors)
    };
    let (builds, errors) = check("--features=");
    assert!(builds, "{errors}");
    let (builds, errors) = check("--features=larder/tracking");
    assert!(!builds && errors.contains("non-const"), "{errors}");
}
