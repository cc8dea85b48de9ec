//! What scratch and frame arenas need of the system and the heap does not: pages that can be made
//! to fault, a say in such faults, and the two stages of a thread's end.
//!
//! Each system has the same items. `unix` says what they must do.

#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub(super) use larder_sys::thread::LivenessMutex as Lifeline;
#[cfg(target_os = "macos")]
pub(super) use macos::Lifeline;
#[cfg(unix)]
pub(super) use unix::*;
#[cfg(windows)]
pub(super) use windows::*;

/// Runs an expression when this module is loaded, after the heap has found its host.
macro_rules! at_load {
    ($work:expr) => {
        #[used]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00100"))]
        #[cfg_attr(
            target_os = "macos",
            unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
        )]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCD"))]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn at_load() {
                $work
            }
            at_load
        };
    };
}
pub(super) use at_load;
