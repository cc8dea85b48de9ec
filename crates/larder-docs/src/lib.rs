//! Runs the manual's examples as tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        /// The pages whose Rust examples are tested here.
        pub const PAGES: &[&str] = &[$($path),*];

        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../../", $path))]
            mod $name {}
        )*
    };
}

pages! {
    readme: "README.md",
    choosing: "docs/choosing.md",
    heap: "docs/heap.md",
    tracker: "docs/tracker.md",
    categories: "docs/categories.md",
    jobs: "docs/jobs.md",
    measure: "docs/measure.md",
    guard: "docs/guard.md",
    sanitizers: "docs/sanitizers.md",
    captures: "docs/captures.md",
    page: "docs/page.md",
    moments: "docs/moments.md",
    budgets: "docs/budgets.md",
    arenas: "docs/arenas.md",
    ecs: "docs/ecs.md",
    fibers: "docs/fibers.md",
    pointers: "docs/pointers.md",
    region: "docs/region.md",
    ranges: "docs/ranges.md",
    vulkan: "docs/vulkan.md",
    zone: "docs/zone.md",
    modules: "docs/modules.md",
    porting: "docs/porting.md",
}
