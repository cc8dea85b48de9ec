//! Build 1 of the Rust plugin.

mod rust_plugin;

const BUILD: u32 = 1;

fn enter_own_category() -> larder::track::Scope {
    larder::track::Category::named("Rust plugin 1").enter()
}
