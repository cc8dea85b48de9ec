//! The test harness can print nothing in bare WebAssembly, so these tests are a program:
//! `.ci/cross wasm32 run -p larder-test-wasm`.

#[cfg(target_arch = "wasm32")]
mod cases;

#[cfg(target_arch = "wasm32")]
fn main() {
    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        #[link_name = "log"]
        fn host_log(text: *const u8, len: usize);
    }
    fn log(text: &str) {
        // SAFETY: the host only reads the text.
        unsafe { host_log(text.as_ptr(), text.len()) }
    }

    std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    for (name, case) in cases::ALL {
        case();
        log(&format!("{name} ... ok"));
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn main() -> Result<(), &'static str> {
    Err("this runs on wasm32: .ci/cross wasm32 run -p larder-test-wasm")
}
