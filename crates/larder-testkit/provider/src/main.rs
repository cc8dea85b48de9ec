//! A provider is chosen when Larder is compiled, so these tests are a program with a build of its own:
//! `.ci/platforms provider`.

#[cfg(larder_provider)]
mod cases;
#[cfg(larder_provider)]
mod console;

#[cfg(larder_provider)]
fn main() {
    for (name, case) in cases::ALL {
        case();
        println!("{name} ... ok");
    }
}

#[cfg(not(larder_provider))]
fn main() -> Result<(), &'static str> {
    Err("this needs a build for a provider: .ci/platforms provider")
}
