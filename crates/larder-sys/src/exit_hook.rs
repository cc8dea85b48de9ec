//! The heap's exit hook, where whatever holds a thread's slot also hears of the thread's end.

use crate::callback::Callback;

pub static HOOK: Callback<(), ()> = Callback::new();

/// Runs the hook on an ending thread, whose slot held `value` and may have been cleared since.
pub fn run(value: *const ()) {
    crate::slot::set(value);
    HOOK.get().inspect(|hook| hook(&()));
}

/// Defines `$arm`, which a thread whose slot is set calls to have `$hook` called when it ends.
#[macro_export]
macro_rules! at_slots_end {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            $crate::exit_hook::HOOK.set(Some(|()| $hook()));
        }
    };
}
pub use at_slots_end as at_thread_exit;
