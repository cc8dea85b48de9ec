//! Which line a site is shown under.

use larder_capture::*;

use crate::script::{Script, function};
use crate::support::{make, opening, sites_of, sum};

fn callers(stacks: &[(Vec<&str>, u64)]) -> Vec<CallerSummary> {
    let mut script = Script::new();
    for (stack, size) in stacks {
        let site = script.site(stack);
        script.allocate(site, 1, *size);
    }
    Report::new(&script.capture(), Rank::AllocatedBytes, 100).callers
}

#[test]
fn standard_libraries_are_passed_by_name() {
    for wrapper in [
        "alloc::raw_vec::RawVec<T,A>::grow_one",
        "<alloc::string::String as core::fmt::Write>::write_str",
        "<T as alloc::string::ToString>::to_string",
        "hashbrown::raw::RawTable<T,A>::reserve_rehash",
        "void std::vector<Foo, std::allocator<Foo> >::_M_realloc_insert<Foo const&>(Foo const&)",
        "std::unique_ptr<Foo, std::default_delete<Foo> > std::make_unique<Foo>()",
        "operator new[](unsigned long)",
        "strdup",
        // As a PDB has them.
        "operator new",
        "std::_Allocate<16,std::_Default_allocate_traits,0>",
        "std::vector<unsigned int,std::allocator<unsigned int> >::_Emplace_reallocate<int const &>",
        "std::basic_string<char>::`scalar deleting destructor'",
        "enum2$<core::option::Option<ref$<str$> > >::map_or_else",
        "_strdup",
    ] {
        let stack = vec!["larder::global::alloc", wrapper, "game::load@7", "main@1"];
        let origin = &callers(&[(stack, 8)])[0].origin;
        assert_eq!(origin.caller, "game::load at game.rs:7", "{wrapper}");
        assert_eq!(
            (origin.via.as_deref(), origin.stack.len()),
            (Some(wrapper), 2)
        );
    }
}

#[test]
fn a_programs_own_functions_are_not_taken_for_wrappers() {
    for own in [
        "<game::Mesh as core::clone::Clone>::clone",
        "std::vector<int, std::allocator<int> > load<int>(char const*)",
        "larder_demo::play",
        "allocate_bullet",
    ] {
        assert_eq!(
            function(&callers(&[(vec![own, "main@1"], 8)])[0].origin),
            own
        );
    }
}

#[test]
fn the_libraries_of_windows_and_macos_are_passed() {
    let (game, crt) = (
        r"C:\Game\game.exe",
        r"D:\a\src\vctools\crt\vcstartup\new.cpp",
    );
    for (module, function, file) in [
        (r"C:\Windows\System32\MSVCP140.dll", None, None),
        (
            r"C:\Windows\System32\ucrtbase.dll",
            Some("_malloc_base"),
            None,
        ),
        (r"C:\Game\larder.dll", None, None),
        ("/usr/lib/system/libsystem_c.dylib", None, None),
        (game, Some("invoke_main"), Some(crt)),
        (
            game,
            Some("game::_::__rust_alloc"),
            Some(r"C:\Game\main.rs"),
        ),
    ] {
        let stack = vec![Address::new(Some(0), 16), Address::new(Some(1), 32)];
        let mut update = opening(0);
        update.modules = Vec::from([module, game].map(|it| make!(Module { path: it.into() })));
        let location = make!(Location {
            function: function.map(Into::into),
            file: file.map(Into::into)
        });
        update.symbols = vec![make!(Symbol {
            address: stack[0],
            locations: vec![location]
        })];
        update.sites = sites_of([stack]);
        update.site_stats = vec![(
            0,
            make!(SiteStats {
                counts: Counts::new(1, 0, 8, 0)
            }),
        )];
        let report = Report::new(&sum([update]), Rank::Allocations, 1);
        assert_eq!(report.callers[0].origin.caller, "game.exe+0x20", "{module}");
    }
}

#[test]
fn one_line_gathers_its_addresses_and_stacks() {
    let found = callers(&[
        (
            vec!["alloc::vec::Vec<T>::push / game::add@3", "game::a@1"],
            10,
        ),
        (
            vec!["alloc::vec::Vec<T>::reserve / game::add@3", "game::b@2"],
            30,
        ),
        (vec!["game::add@4", "game::a@1"], 20),
    ]);
    let (first, origin) = (&found[0].usage, &found[0].origin);
    assert_eq!(
        (found.len(), first.allocated_bytes, origin.site_count),
        (2, 40, 2)
    );
    assert_eq!(origin.stack[1].name(), "game::b");
}

#[test]
fn a_stack_of_nothing_but_library_is_shown_whole() {
    let stack = vec!["larder::global::alloc", "std::io::stdout", "std::rt::init"];
    assert_eq!(
        function(&callers(&[(stack, 8)])[0].origin),
        "std::io::stdout"
    );
}

#[test]
fn a_stripped_engines_wrappers_are_passed_by_shape() {
    let labels = Vec::from_iter((0..40).map(|it| format!("?{it}")));
    let (users, outer) = labels.split_at(20);
    let mut stacks = Vec::new();
    for (size, user) in (1..).zip(users) {
        stacks.push((vec!["?malloc_wrapper", "?new_wrapper", user, "?main"], size));
    }
    // Called from everywhere too, but it chooses the size itself.
    for caller in outer {
        stacks.push((
            vec!["?malloc_wrapper", "?new_wrapper", "?make_sprite", caller],
            100,
        ));
    }
    let found = callers(&stacks);
    assert_eq!((found.len(), found[0].origin.site_count), (21, 20));
    assert!(found.iter().all(|it| it.origin.stack.len() == 2));
}

#[test]
fn a_function_with_a_job_of_its_own_keeps_its_allocations() {
    let users = Vec::from_iter((0..10).map(|it| format!("user@{it}")));
    for (top, expected) in [("Memory::alloc@1", 10), ("grab@1", 10), ("read_file@1", 1)] {
        let stacks = (1..).zip(&users).map(|(size, it)| (vec![top, it], size));
        assert_eq!(callers(&Vec::from_iter(stacks)).len(), expected);
    }
}

#[test]
fn a_stack_with_endless_inlining_is_cut() {
    let inlined = ["core::wrap"; 90].join(" / ");
    let mut stack = vec![inlined.as_str(); 90];
    stack.push("main@1");
    let mut script = Script::new();
    let site = script.site(&stack);
    script.allocate(site, 1, 8);
    let report = Report::new(&script.capture(), Rank::Allocations, 1);
    assert_eq!(report.sites[0].stack.len(), 512);
    assert_eq!(report.callers[0].origin.stack.len(), 1);
}
