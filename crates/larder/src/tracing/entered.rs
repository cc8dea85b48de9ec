//! The spans that a thread is in. They may be left in any order.

use std::cell::RefCell;

use crate::track::{self, Category, swap_category};

struct Entry {
    span: u64,
    /// What the thread's category was before.
    outer: Category,
}

thread_local! {
    static ENTERED: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// It does nothing on a thread that is ending, and could not leave the span again.
pub(super) fn enter(span: u64, category: Category) {
    let _ = ENTERED.try_with(|entered| {
        // A change of category can call a budget's handler, which may enter spans.
        let outer = swap_category(category);
        let mut entered = entered.borrow_mut();
        if entered.len() == entered.capacity() {
            track::uncounted(|| entered.reserve(16));
        }
        entered.push(Entry { span, outer });
    });
}

pub(super) fn exit(span: u64) {
    let outer = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        let at = entered.iter().rposition(|it| it.span == span)?;
        let outer = entered.remove(at).outer;
        // A span that was entered later stays current, and will go back to where this one began.
        let Some(later) = entered.get_mut(at) else {
            return Some(outer);
        };
        later.outer = outer;
        None
    });
    if let Ok(Some(outer)) = outer {
        swap_category(outer);
    }
}
