//! Systems on which Larder records no capture, and so needs to know nothing of threads.

pub fn id() -> u64 {
    0
}

pub fn name(_id: u64) -> Option<String> {
    None
}

pub fn default_name() -> String {
    String::new()
}

pub fn cpu_ns() -> Option<u64> {
    None
}

pub fn events() -> super::Events {
    Default::default()
}
