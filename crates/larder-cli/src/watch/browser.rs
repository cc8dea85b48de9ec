//! Opens an address in the user's browser.

use std::env;
use std::process::{Child, Command, Stdio};

use crate::output;

/// The program that was asked to open it, if any could be started.
pub struct Opening(Option<Child>);

/// Starts the browser that `BROWSER` names, or else the system's. It waits for nothing and starts
/// no thread, since `larder run` must be the only one to take signals.
pub fn open(address: &str) -> Opening {
    let list = env::var_os("BROWSER").unwrap_or_default();
    let named = env::split_paths(&list).map(|program| {
        let mut command = Command::new(program);
        command.arg(address);
        command
    });
    let mut commands = named.chain(open::commands(address));
    Opening(commands.find_map(|mut command| {
        // Ctrl-C is not meant for the browser.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(Stdio::null()).spawn().ok()
    }))
}

impl Opening {
    /// This may last as long as the browser does.
    pub fn warn_of_failure(self) {
        let status = self.0.and_then(|mut child| child.wait().ok());
        // Windows's Explorer reports a failure even when it has opened the page.
        if !status.is_some_and(|it| it.success() || cfg!(windows)) {
            output::warn("no browser could be opened; go to that address by hand");
        }
    }
}
