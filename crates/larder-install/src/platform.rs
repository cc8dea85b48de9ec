//! What differs between targets: the files' names, and the tools that make them.

use std::env;
use std::process::Command;

use crate::{Result, tool};

/// The upper half of `LARDER_ABI_VERSION`.
const ABI_MAJOR: u32 = 1;

pub struct Platform {
    /// The target, if one was asked for.
    pub target: Option<String>,
    pub pointer_bytes: u32,
    /// The installed static library.
    pub archive: &'static str,
    /// The installed shared library, as programs ask the loader for it.
    pub shared: String,
    /// The link to it that the linker looks for.
    pub link_name: &'static str,
    /// Has the linker record `shared` in the library.
    pub naming_flag: String,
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
        if (setting("target_os"), setting("target_env")) != ("linux", "gnu") {
            return Err(format!(
                "cannot install for `{triple}`: only Linux with glibc is supported"
            ));
        }
        let bits: u32 = setting("target_pointer_width")
            .parse()
            .map_err(|_| format!("rustc gives no pointer width for `{triple}`"))?;
        let shared = format!("liblarder.so.{ABI_MAJOR}");
        Ok(Self {
            target: target.map(str::to_owned),
            pointer_bytes: bits / 8,
            archive: "liblarder.a",
            naming_flag: format!("-Clink-arg=-Wl,-soname,{shared}"),
            shared,
            link_name: "liblarder.so",
            tool_prefix: match triple == host.trim() {
                true => String::new(),
                false => triple.replace("-unknown", "") + "-",
            },
        })
    }

    /// One of the target's binutils, or what the variable of that name in capitals says.
    pub fn binutil(&self, name: &str) -> Command {
        let chosen = env::var_os(name.to_uppercase()).filter(|tool| !tool.is_empty());
        Command::new(chosen.unwrap_or_else(|| format!("{}{name}", self.tool_prefix).into()))
    }
}

fn rustc(arguments: &[&str]) -> Result<String> {
    tool::run(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments))
}
