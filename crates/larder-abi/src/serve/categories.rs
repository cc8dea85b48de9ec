//! The host's side of the entries for categories.

use larder_track::{Category, Usage, pools, scope};

use crate::registry;
use crate::tracker::{NO_CATEGORY, category};
use crate::wire::{MaybeSize, Plain, Sink, Text};

fn number(category: Option<Category>) -> u32 {
    category.map_or(NO_CATEGORY, |it| it.index() as u32)
}

pub(super) extern "C" fn category_named(name: Text<'_>) -> u32 {
    Category::named(name.get()).index() as u32
}

pub(super) extern "C" fn category_name(index: u32) -> Text<'static> {
    Text::new(category(index).name())
}

pub(super) extern "C" fn category_count() -> u32 {
    Category::all().len() as u32
}

pub(super) extern "C" fn category_parent(index: u32) -> u32 {
    number(category(index).parent())
}

pub(super) extern "C" fn current_category() -> u32 {
    scope::current_category().unwrap_or(Category::NONE).index() as u32
}

pub(super) extern "C" fn swap_category(index: u32) -> u32 {
    scope::swap_category(category(index), registry::change_scope).index() as u32
}

pub(super) extern "C" fn watch_scope() -> u32 {
    number(scope::watch())
}

pub(super) extern "C" fn category_stats(
    index: u32,
    with_nested: bool,
    mut answer: Sink<'_, Plain<Usage>>,
) {
    answer.put(&match with_nested {
        true => category(index).stats(),
        false => category(index).own_stats(),
    });
}

pub(super) extern "C" fn budget(index: u32) -> MaybeSize {
    MaybeSize::new(category(index).budget())
}

pub(super) extern "C" fn set_budget(index: u32, bytes: MaybeSize) {
    category(index).set_budget(bytes.get());
}

pub(super) extern "C" fn claim_resized_blocks(index: u32) {
    category(index).claim_resized_blocks();
}

pub(super) extern "C" fn charge(index: u32, backing: u32, change: i64) -> bool {
    category(index).charge(Category::from_index(backing), change)
}

pub(super) extern "C" fn charge_pool(slot: usize, index: u32, backing: u32) {
    pools::charge(slot, category(index), Category::from_index(backing));
}

/// For guests that hold a category in a byte. To them, every later one is `(overflow)`.
pub(super) mod as_bytes {
    use super::*;
    use crate::tracker::{BYTE_CATEGORIES, as_byte};

    larder_sys::lasting_local! {
        /// The last four such categories that a guest's scopes have displaced on this thread.
        static DISPLACED: Cell<u64> = 0;
    }

    pub(crate) extern "C" fn category_named(name: Text<'_>) -> u8 {
        as_byte(Category::named(name.get()))
    }

    pub(crate) extern "C" fn category_name(index: u8) -> Text<'static> {
        super::category_name(index.into())
    }

    pub(crate) extern "C" fn category_count() -> u8 {
        Category::all().len().min(BYTE_CATEGORIES) as u8
    }

    pub(crate) extern "C" fn current_category() -> u8 {
        as_byte(category(super::current_category()))
    }

    /// A scope that was told `(overflow)` ends by asking for that, and gets back what it displaced.
    pub(crate) extern "C" fn swap_category(index: u8) -> u8 {
        let (old, displaced) = (super::current_category(), DISPLACED.get());
        let mut new = u32::from(index);
        if old as usize >= BYTE_CATEGORIES {
            DISPLACED.set(displaced << u16::BITS | u64::from(old));
        } else if category(new) == Category::OVERFLOW && displaced != 0 {
            DISPLACED.set(displaced >> u16::BITS);
            new = u32::from(displaced as u16);
        }
        as_byte(category(super::swap_category(new)))
    }

    pub(crate) extern "C" fn category_stats(index: u8, answer: Sink<'_, Plain<Usage>>) {
        super::category_stats(index.into(), true, answer);
    }

    pub(crate) extern "C" fn budget(index: u8) -> MaybeSize {
        super::budget(index.into())
    }

    pub(crate) extern "C" fn set_budget(index: u8, bytes: MaybeSize) {
        super::set_budget(index.into(), bytes);
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn an_older_guests_scopes_give_back_the_hosts_late_categories() {
            let late = Vec::from_iter((0..300).map(|it| Category::named(&format!("Asset {it}"))));
            let name = || category(super::super::current_category()).name();
            let enter = |it: Category| super::super::swap_category(it.index() as u32);
            assert_eq!(
                (category_count(), category_named(Text::new("Asset 299"))),
                (252, 1)
            );
            enter(late[298]);
            let outer = swap_category(category_named(Text::new("Asset 5")));
            let guests = enter(late[299]);
            let inner = swap_category(category_named(Text::new("Asset 280")));
            assert_eq!(name(), "(overflow)");
            swap_category(inner);
            assert_eq!(name(), "Asset 299");
            enter(category(guests));
            assert_eq!(name(), "Asset 5");
            swap_category(outer);
            assert_eq!(name(), "Asset 298");
        }
    }
}
