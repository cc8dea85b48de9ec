//! What differs between targets: the files' names, and the tools that make them.

use std::process::Command;
use std::{env, fs};

use crate::{Result, tool};

/// The upper half of `LARDER_ABI_VERSION`.
const ABI_MAJOR: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum System {
    Linux,
    MacOs,
    MinGw,
    Msvc,
}

/// A file that Cargo builds, and its name in the installation.
pub struct Library {
    pub built: &'static str,
    pub installed: String,
}

fn library(built: &'static str, installed: impl Into<String>) -> Library {
    let installed = installed.into();
    Library { built, installed }
}

pub enum Linked {
    /// A link to the shared library, which lies beside it.
    Symlink(&'static str),
    /// An import library. The DLL lies with the programs.
    Imports(Library),
}

pub struct Platform {
    /// The target, if one was asked for.
    pub target: Option<String>,
    pub system: System,
    pub pointer_bytes: u32,
    /// What the names of the target's binutils start with.
    tool_prefix: String,
}

impl Platform {
    pub fn of(target: Option<&str>) -> Result<Self> {
        let host = rustc(&["--print", "host-tuple"])?;
        let triple = target.unwrap_or(host.trim());
        let settings = rustc(&["--print", "cfg", "--target", triple])
            .map_err(|error| format!("cannot build for the target `{triple}`: {error}"))?;
        let setting = |name: &str| {
            let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
            let found = pairs.find(|&(key, _)| key == name);
            found.map_or("", |(_, value)| value.trim_matches('"'))
        };
        let system = match (setting("target_os"), setting("target_env")) {
            ("linux", "gnu") => System::Linux,
            ("macos", _) => System::MacOs,
            ("windows", "gnu") => System::MinGw,
            ("windows", "msvc") => System::Msvc,
            _ => {
                return Err(format!(
                    "cannot install for `{triple}`: only Linux with glibc, Windows and macOS are \
                     supported"
                ));
            }
        };
        let bits: u32 = setting("target_pointer_width")
            .parse()
            .map_err(|_| format!("rustc gives no pointer width for `{triple}`"))?;
        Ok(Self {
            target: target.map(str::to_owned),
            system,
            pointer_bytes: bits / 8,
            tool_prefix: match triple == host.trim() {
                true => String::new(),
                false => triple.replace("-unknown", "") + "-",
            },
        })
    }

    pub fn archive(&self) -> Library {
        match self.system {
            System::Msvc => library("larder_c.lib", "larder-static.lib"),
            _ => library("liblarder_c.a", "liblarder.a"),
        }
    }

    /// It is installed under the name by which programs ask the loader for it.
    pub fn shared(&self) -> Library {
        match self.system {
            System::Linux => library("liblarder_c.so", format!("liblarder.so.{ABI_MAJOR}")),
            System::MacOs => library("liblarder_c.dylib", format!("liblarder.{ABI_MAJOR}.dylib")),
            // The import library holds this name.
            System::MinGw | System::Msvc => library("larder_c.dll", "larder_c.dll"),
        }
    }

    /// What the linker finds for the shared library.
    pub fn linked(&self) -> Linked {
        match self.system {
            System::Linux => Linked::Symlink("liblarder.so"),
            System::MacOs => Linked::Symlink("liblarder.dylib"),
            System::MinGw => Linked::Imports(library("liblarder_c.dll.a", "liblarder.dll.a")),
            System::Msvc => Linked::Imports(library("larder_c.dll.lib", "larder.lib")),
        }
    }

    pub fn rustc_flags(&self) -> Vec<String> {
        let shared = self.shared().installed;
        // A linker takes only the objects that something names, and nothing names the stamps. On
        // Linux the objects are joined afterwards.
        let one_object = "-Ccodegen-units=1".to_owned();
        match self.system {
            System::Linux => vec![format!("-Clink-arg=-Wl,-soname,{shared}")],
            System::MacOs => vec![
                format!("-Clink-arg=-Wl,-install_name,@rpath/{shared}"),
                one_object,
            ],
            System::MinGw | System::Msvc => vec![one_object],
        }
    }

    /// The linker flags that Rust's standard library needs. Larder adds none to them, and unlike its
    /// own list they are known without building it.
    pub fn standard_system_libraries(&self) -> Result<Vec<String>> {
        let work =
            tempfile::tempdir().map_err(|e| format!("cannot make a temporary folder: {e}"))?;
        let mut rustc = rustc_command();
        (rustc
            .args(["-", "--crate-type=staticlib", "--out-dir"])
            .arg(work.path()))
        .arg(format!(
            "--print=native-static-libs={}",
            work.path().join("list").display()
        ))
        .args(self.target.iter().map(|it| format!("--target={it}")));
        tool::run(&mut rustc)?;
        let list = fs::read_to_string(work.path().join("list"));
        let list = list.map_err(|e| format!("rustc did not list the system's libraries: {e}"))?;
        Ok(list.split_whitespace().map(str::to_owned).collect())
    }

    /// One of the target's binutils, or what the variable of that name in capitals says.
    pub fn binutil(&self, name: &str) -> Command {
        let chosen = env::var_os(name.to_uppercase()).filter(|tool| !tool.is_empty());
        Command::new(chosen.unwrap_or_else(|| format!("{}{name}", self.tool_prefix).into()))
    }
}

fn rustc(arguments: &[&str]) -> Result<String> {
    tool::run(rustc_command().args(arguments))
}

fn rustc_command() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
}
