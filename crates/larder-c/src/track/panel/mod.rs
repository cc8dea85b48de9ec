//! The process's Memory panel, which `<larder/imgui.hpp>` gives a toolkit to draw with.

mod toolkit;
mod view;

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, TryLockError};

use larder::track;
use larder_panel::Panel;

use super::as_tracker;
use crate::arguments::{callback, required};
use crate::status::{LARDER_BUSY, Outcome, fail, larder_status, status_of};
use toolkit::larder_toolkit;
use view::ToolkitView;

/// With the ID of the process that started it.
type Started = Option<(Panel, u32)>;

static PANEL: Mutex<Started> = Mutex::new(None);

fn claim() -> Outcome<MutexGuard<'static, Started>> {
    let mut panel = match PANEL.try_lock() {
        Ok(panel) => panel,
        Err(TryLockError::Poisoned(panel)) => panel.into_inner(),
        Err(TryLockError::WouldBlock) => return Err(fail(LARDER_BUSY, "the panel is being drawn")),
    };
    // A forked child has none of its parent's threads, and would wait for them for good.
    std::mem::forget(panel.take_if(|(_, process)| *process != std::process::id()));
    Ok(panel)
}

/// Runs a tool that shows the tracker's figures, and so must not change them. What this thread
/// allocates meanwhile is the tracker's own: it is in no category, is not guarded, and is not held
/// to the heap's limit. Any thread may free it later. `work` must not switch fibers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_run_uncounted(
    work: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
) -> larder_status {
    status_of(|| {
        let work = callback(work, "work")?;
        // SAFETY: the caller vouches for the function and its context.
        as_tracker(|| track::uncounted(|| unsafe { work(context) }))
    })
}

/// For `<larder/imgui.hpp>`. Draws the panel, which the first call starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_panel_draw(toolkit: *const larder_toolkit) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let mut view = unsafe { ToolkitView::new(required(toolkit, "toolkit")?.as_ref()) };
        let mut panel = claim()?;
        as_tracker(|| {
            track::uncounted(|| {
                let (panel, _) = panel.get_or_insert_with(|| (Panel::new(), std::process::id()));
                panel.show(&mut view);
            });
        })
    })
}

/// Ends the Memory panel's two threads, once a capture that is being saved is complete, and forgets
/// its history. Only a plugin that links Larder statically needs this, before it is unloaded.
#[unsafe(no_mangle)]
pub extern "C" fn larder_panel_stop() -> larder_status {
    status_of(|| {
        if let Some(panel) = claim()?.take() {
            track::uncounted(|| drop(panel));
        }
        Ok(())
    })
}

// Windows lets no thread end while a library is being unloaded.
#[cfg(not(windows))]
larder_sys::modules::at_unload!(stop_at_exit);

#[cfg(not(windows))]
extern "C" fn stop_at_exit() {
    // A signal handler may have called `exit` under a lock that the panel's threads need.
    if !larder_sys::reentry::holds_lock() {
        larder_panel_stop();
    }
}
