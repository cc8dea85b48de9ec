//! Builds Larder's C and C++ libraries, and installs them with their headers and package files.
//! `docs/install.md` is the manual.

mod archive;
mod cargo;
mod layout;
mod package_files;
mod platform;
mod staging;
mod tool;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use layout::Layout;
use platform::{Linked, Platform, System};
use staging::Staging;

/// Every error is a sentence for the user.
type Result<T> = std::result::Result<T, String>;

const PDB: &str = "larder_c.pdb";
const LARDER_C: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../larder-c");

/// Builds Larder's C and C++ libraries, and installs them under a prefix.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Where to install
    #[arg(
        long,
        value_name = "DIR",
        required_unless_present = "print_cmake_targets"
    )]
    prefix: Option<PathBuf>,
    /// The libraries' folder, within the prefix
    #[arg(long, value_name = "DIR", default_value = "lib")]
    libdir: PathBuf,
    /// Stage the files under this folder, as if it were the root
    #[arg(long, value_name = "DIR", env = "DESTDIR")]
    destdir: Option<std::ffi::OsString>,
    /// The Rust target to build for [default: this machine]
    #[arg(long, value_name = "TRIPLE", env = "CARGO_BUILD_TARGET")]
    target: Option<String>,
    /// Cargo's profile; `debug` builds quickly and runs slowly
    #[arg(long, value_name = "NAME", default_value = "release")]
    profile: String,
    /// Do not list the files
    #[arg(long)]
    quiet: bool,
    /// For the root CMakeLists.txt, which needs the targets before anything is built
    #[arg(long, hide = true, conflicts_with = "prefix")]
    print_cmake_targets: bool,
    /// Passed to rustc as it builds and links the libraries, such as -Clinker=PATH
    #[arg(last = true, value_name = "RUSTC_FLAGS")]
    rustc_flags: Vec<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match &options.prefix {
        Some(prefix) => install(prefix, &options),
        None => print_cmake_targets(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("larder-install: {message}");
            ExitCode::FAILURE
        }
    }
}

fn print_cmake_targets(options: &Options) -> Result<()> {
    let platform = Platform::of(options.target.as_deref())?;
    let needed = platform.standard_system_libraries()?;
    print!("{}", package_files::cmake_targets(&platform, &needed));
    Ok(())
}

fn install(prefix: &Path, options: &Options) -> Result<()> {
    let destdir = options.destdir.as_deref().map(Path::new);
    let layout = Layout::new(prefix, &options.libdir, destdir)?;
    let platform = Platform::of(options.target.as_deref())?;
    // Before the build, which takes a while.
    staging::check_writable(&layout.headers)?;
    staging::check_writable(&layout.libraries)?;
    if let Linked::Imports(_) = platform.linked() {
        staging::check_writable(&layout.programs)?;
    }

    let built = cargo::build(&platform, &options.profile, &options.rustc_flags)?;
    let (archive, shared) = (platform.archive(), platform.shared());
    let mut built_archive = built.file(archive.built)?.to_owned();
    if platform.system == System::Linux {
        built_archive = archive::hide_internals(&built_archive, &platform)?;
    }

    let library = |name: &str| layout.libraries.join(name);
    let mut staging = Staging::default();
    staging.copy_folder(&Path::new(LARDER_C).join("include"), &layout.headers)?;
    staging.copy(&built_archive, &library(&archive.installed))?;
    let built_shared = built.file(shared.built)?;
    match platform.linked() {
        Linked::Symlink(name) => {
            staging.copy_executable(built_shared, &library(&shared.installed))?;
            staging.link(&shared.installed, &library(name))?;
        }
        Linked::Imports(imports) => {
            staging.copy_executable(built_shared, &layout.programs.join(&shared.installed))?;
            staging.copy(built.file(imports.built)?, &library(&imports.installed))?;
        }
    }
    // Only MSVC keeps debug information apart.
    if let Ok(symbols) = built.file(PDB) {
        staging.copy(symbols, &layout.programs.join(PDB))?;
    }
    for (path, text) in package_files::all(&layout, &platform, &built.system_libraries) {
        staging.write(&text, &library(path))?;
    }
    for file in staging.commit()?.iter().filter(|_| !options.quiet) {
        println!("{}", file.display());
    }
    Ok(())
}
