//! `--frame-function` where functions cannot be patched. `larder run` refuses the option there.

pub fn search_new_libraries() {}

pub fn is_in_use() -> bool {
    false
}
