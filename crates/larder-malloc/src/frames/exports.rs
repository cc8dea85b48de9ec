//! The hooked functions, and our exports of their names.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char};

use super::vulkan::Call;
use super::{Address, Kind, Layer, Word, scope};

const GETTER: Kind = Kind::Getter { name_at: 0 };
const VULKAN_GETTER: Kind = Kind::Getter { name_at: 1 };

/// Adds the return address and the hook to the program's four arguments, and jumps to `enter`.
#[cfg(target_arch = "x86_64")]
macro_rules! jump_to_enter {
    () => {
        "mov r8, [rsp]; mov r9d, {hook}; jmp {enter}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump_to_enter {
    () => {
        "mov x4, x30; mov w5, #{hook}; b {enter}"
    };
}

/// A private name for an export. The public one would mean the program's own, if it has one.
macro_rules! alias {
    ($name:ident) => {
        concat!("larder_own_", stringify!($name))
    };
}

macro_rules! hooks {
    ($($name:ident: $kind:expr,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        #[repr(u32)]
        #[allow(non_camel_case_types, reason = "they are the C names")]
        pub enum Hook {
            $($name,)*
        }

        impl Hook {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$name => $kind,)*
                }
            }

            pub fn name(self) -> &'static CStr {
                match self {
                    $(Self::$name => const { c_name(concat!(stringify!($name), "\0")) },)*
                }
            }

            pub fn export(self) -> Address {
                match self {
                    $(Self::$name => {
                        unsafe extern "C" {
                            #[link_name = alias!($name)]
                            fn export();
                        }
                        export as Address
                    })*
                }
            }
        }

        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                naked_asm!(
                    concat!(".globl ", alias!($name), "; .hidden ", alias!($name)),
                    concat!(alias!($name), ":"),
                    jump_to_enter!(),
                    hook = const Hook::$name as u32,
                    enter = sym enter,
                )
            }
        )*
    };
}

hooks! {
    SDL_RenderPresent: Kind::Present(Layer::Sdl),
    SDL_GL_SwapWindow: Kind::Present(Layer::Sdl),
    SDL_UpdateWindowSurface: Kind::Present(Layer::Sdl),
    SDL_UpdateWindowSurfaceRects: Kind::Present(Layer::Sdl),
    glXSwapBuffers: Kind::Present(Layer::Gl),
    eglSwapBuffers: Kind::Present(Layer::Gl),
    eglSwapBuffersWithDamageKHR: Kind::Present(Layer::Gl),
    eglSwapBuffersWithDamageEXT: Kind::Present(Layer::Gl),
    vkQueuePresentKHR: Kind::Present(Layer::Vulkan),
    vkDestroySwapchainKHR: Kind::DestroySwapchain,
    vkCreateDevice: Kind::DeviceMemory(Call::CreateDevice),
    vkDestroyDevice: Kind::DeviceMemory(Call::DestroyDevice),
    vkAllocateMemory: Kind::DeviceMemory(Call::AllocateMemory),
    vkFreeMemory: Kind::DeviceMemory(Call::FreeMemory),
    SDL_GL_GetProcAddress: GETTER,
    SDL_EGL_GetProcAddress: GETTER,
    glXGetProcAddress: GETTER,
    glXGetProcAddressARB: GETTER,
    eglGetProcAddress: GETTER,
    vkGetInstanceProcAddr: VULKAN_GETTER,
    vkGetDeviceProcAddr: VULKAN_GETTER,
}

const fn c_name(name: &str) -> &CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("a name ends with its only zero"),
    }
}

impl Hook {
    /// # Safety
    /// `name` is null or a C string.
    pub unsafe fn named(name: *const c_char) -> Option<Self> {
        // SAFETY: the caller's promise.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
        Self::ALL.iter().copied().find(|hook| hook.name() == name)
    }
}

unsafe extern "C-unwind" fn enter(
    a: Word,
    b: Word,
    c: Word,
    d: Word,
    caller: Address,
    hook: Hook,
) -> Word {
    let Some(real) = scope::linked(hook, caller) else {
        super::undefined(hook.name())
    };
    // SAFETY: it is the function that the program meant to call with these arguments.
    unsafe { super::call(hook.kind(), real, [a, b, c, d]) }
}
