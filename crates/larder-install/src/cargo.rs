//! Has Cargo build the libraries.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::platform::Platform;
use crate::{LARDER_C, Result};

pub struct Built {
    files: Vec<PathBuf>,
    /// The linker flags that must follow the archive.
    pub system_libraries: Vec<String>,
}

impl Built {
    pub fn file(&self, name: &str) -> Result<&Path> {
        let found = self.files.iter().find(|file| file.ends_with(name));
        Ok(found.ok_or_else(|| format!("Cargo did not build {name}"))?)
    }
}

pub fn build(platform: &Platform, profile: &str, rustc_flags: &[String]) -> Result<Built> {
    let profile = if profile == "debug" { "dev" } else { profile };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args(["rustc", "--lib", "--locked", "--message-format=json"])
        .args(["--manifest-path", &format!("{LARDER_C}/Cargo.toml")])
        .arg(format!("--profile={profile}"))
        .args(platform.target.iter().map(|it| format!("--target={it}")))
        .args(["--", "--print=native-static-libs"])
        .args(platform.rustc_flags())
        .args(rustc_flags);
    let output = cargo.stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| format!("cannot run Cargo: {error}"))?;

    let mut files = Vec::new();
    let mut system_libraries = None;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let message = &event["message"];
        let text = message["message"].as_str().unwrap_or_default();
        if let Some(flags) = text.strip_prefix("native-static-libs:") {
            system_libraries = Some(flags.split_whitespace().map(str::to_owned).collect());
        } else if let Some(rendered) = message["rendered"].as_str()
            && message["level"] != "note"
        {
            eprint!("{rendered}");
        } else if event["reason"] == "compiler-artifact" && event["target"]["name"] == "larder_c" {
            let names = event["filenames"].as_array().into_iter().flatten();
            files.extend(names.filter_map(Value::as_str).map(PathBuf::from));
        }
    }
    if !output.status.success() {
        return Err("the libraries did not build; nothing was installed".to_owned());
    }

    Ok(Built {
        files,
        system_libraries: system_libraries.ok_or("rustc did not list the system's libraries")?,
    })
}
