//! `larder_panel::View`, as C declares it. A colour has its red in the lowest byte, then green,
//! blue and opacity.

use std::ffi::{c_char, c_void};

/// For `<larder/imgui.hpp>`: a `LARDER_ITEM_` value.
pub type larder_item = u32;

/// A layout whose items go left to right, and wrap.
pub const LARDER_ITEM_ROW: larder_item = 0;
/// A layout that is shown only while the pointer is over the last item.
pub const LARDER_ITEM_TOOLTIP: larder_item = 1;
/// A layout of rows that scroll.
pub const LARDER_ITEM_LIST: larder_item = 2;
/// Text that wraps.
pub const LARDER_ITEM_TEXT: larder_item = 3;
/// Text on one line, cut to fit.
pub const LARDER_ITEM_LINE: larder_item = 4;
/// Lines of text that scroll.
pub const LARDER_ITEM_CODE: larder_item = 5;
/// A control whose state is whether it can be clicked.
pub const LARDER_ITEM_BUTTON: larder_item = 6;
/// A control whose state is whether it is the chosen one.
pub const LARDER_ITEM_CHOICE: larder_item = 7;
/// A control whose state is whether it is checked.
pub const LARDER_ITEM_CHECKBOX: larder_item = 8;

/// For `<larder/imgui.hpp>`: a rectangle on the screen.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct larder_rect {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

/// For `<larder/imgui.hpp>`: a filled rectangle.
#[repr(C)]
pub struct larder_patch {
    pub rect: larder_rect,
    pub colour: u32,
}

/// For `<larder/imgui.hpp>`: a place to paint in.
#[repr(C)]
#[derive(Default)]
pub struct larder_area {
    pub rect: larder_rect,
    pub pointer: [f32; 2],
    pub is_hovered: bool,
    pub has_focus: bool,
    pub is_clicked: bool,
}

/// For `<larder/imgui.hpp>`: the colours, sizes, controls and painting of an immediate-mode toolkit.
/// No function is null. Only a `label` is free of the user's text.
#[repr(C)]
pub struct larder_toolkit {
    pub struct_size: usize,
    pub context: *mut c_void,

    pub text_colour: u32,
    pub strong_colour: u32,
    pub warning_colour: u32,
    pub error_colour: u32,
    pub plot_colour: u32,
    pub rule_colour: u32,
    pub hovered_colour: u32,
    pub chosen_colour: u32,
    pub text_height: f32,
    pub scroll_bar_width: f32,

    /// Gives the width and height that are left.
    pub room: unsafe extern "C" fn(context: *mut c_void, size: *mut f32),
    pub text_width: unsafe extern "C" fn(context: *mut c_void, text: *const c_char) -> f32,
    /// Says whether the layout is shown, and so must be ended.
    pub begin: unsafe extern "C" fn(context: *mut c_void, layout: larder_item) -> bool,
    /// Gives the first row in sight, and the one after the last.
    pub begin_list: unsafe extern "C" fn(
        context: *mut c_void,
        label: *const c_char,
        rows: usize,
        row_height: f32,
        max_height: f32,
        in_sight: *mut usize,
    ),
    pub end: unsafe extern "C" fn(context: *mut c_void, layout: larder_item),
    pub separator: unsafe extern "C" fn(context: *mut c_void),
    pub text: unsafe extern "C" fn(
        context: *mut c_void,
        style: larder_item,
        text: *const c_char,
        colour: u32,
    ),
    /// Says whether it was clicked.
    pub control: unsafe extern "C" fn(
        context: *mut c_void,
        control: larder_item,
        label: *const c_char,
        state: bool,
    ) -> bool,
    /// Says whether the text has changed.
    pub text_field: unsafe extern "C" fn(
        context: *mut c_void,
        label: *const c_char,
        text: *mut c_char,
        capacity: usize,
    ) -> bool,
    pub copy: unsafe extern "C" fn(context: *mut c_void, text: *const c_char),
    /// Says whether it is in sight. Unless its number is negative, it can be clicked.
    pub area: unsafe extern "C" fn(
        context: *mut c_void,
        width: f32,
        height: f32,
        number: i32,
        area: *mut larder_area,
    ) -> bool,
    pub fill:
        unsafe extern "C" fn(context: *mut c_void, patches: *const larder_patch, count: usize),
    /// Fills between two lines. Each point is three numbers: an x with its lower and its upper y.
    pub band:
        unsafe extern "C" fn(context: *mut c_void, points: *const f32, count: usize, colour: u32),
    /// Says whether the text had to be cut.
    pub paint_text: unsafe extern "C" fn(
        context: *mut c_void,
        rect: *const larder_rect,
        is_on_right: bool,
        text: *const c_char,
        colour: u32,
    ) -> bool,
}
