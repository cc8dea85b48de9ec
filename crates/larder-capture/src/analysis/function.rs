//! What a function's name hints at. A hint decides nothing, but says how much the stacks must show.

use crate::names;

const ALLOCATING: &[&str] = &[
    "alloc",
    "allocate",
    "calloc",
    "malloc",
    "memalign",
    "realloc",
    "reallocate",
    "strdup",
];
/// What a container does.
const STORING: &[&str] = &[
    "add", "append", "assign", "cat", "clone", "concat", "copy", "dup", "emplace", "enqueue",
    "ensure", "expand", "extend", "format", "grow", "insert", "new", "printf", "push", "put",
    "rehash", "reserve", "resize", "write",
];
/// What may follow those, as in `push_back`. A `push_enemy` is the game's own.
const STORED: &[&str] = &[
    "all",
    "at",
    "back",
    "byte",
    "bytes",
    "capacity",
    "char",
    "chars",
    "end",
    "for",
    "from",
    "front",
    "if",
    "last",
    "n",
    "needed",
    "range",
    "slice",
    "space",
    "tail",
    "to",
    "uninitialized",
];
const CONTAINERS: &[&str] = &[
    "allocator",
    "arena",
    "array",
    "buf",
    "buffer",
    "deque",
    "dict",
    "heap",
    "list",
    "map",
    "pool",
    "queue",
    "set",
    "stack",
    "str",
    "string",
    "table",
    "vec",
    "vector",
];
/// Such a function has a job of its own, however many call it.
const WORKING: &[&str] = &[
    "bake", "build", "decode", "draw", "generate", "load", "main", "parse", "read", "render",
    "run", "simulate", "spawn", "step", "tick", "update",
];

pub(super) struct Function {
    /// Without return type, parameters or generic arguments.
    pub(super) path: String,
    pub(super) file: String,
    /// Its type, or in C the prefix that stands for one, as in `buffer_append`. Else empty.
    pub(super) family: String,
    pub(super) is_method: bool,
    pub(super) is_constructor: bool,
    /// It is a method of a generic type.
    pub(super) is_generic: bool,
    pub(super) is_lambda: bool,
    /// It turns a lambda into a function pointer.
    pub(super) is_thunk: bool,
    /// Its name has no path, which debug information leaves out of some inlined functions.
    pub(super) is_bare: bool,
    /// A parameter is a size, or the name does not list them.
    pub(super) may_take_size: bool,
    pub(super) takes_size_first: bool,
    pub(super) says_allocate: bool,
    pub(super) says_store: bool,
    pub(super) says_container: bool,
    pub(super) says_work: bool,
}

impl Function {
    pub(super) fn new(whole_name: &str, file: Option<&str>) -> Self {
        let path = names::function_path(whole_name);
        let (scope, name) = path.rsplit_once("::").unwrap_or(("", &path));
        let class = scope.rsplit("::").next().unwrap_or_default();
        let is_thunk = matches!(name, "_FUN" | "__invoke") || name.contains("lambda_invoker");
        let is_lambda = is_thunk || names::is_anonymous(&path);
        let is_constructor = name == class;
        let is_generic = !class.is_empty() && whole_name.contains(&format!("{class}<"));
        let is_operator = name.starts_with("operator") && !is_lambda;
        // A namespace looks like a class, but is seldom capitalised.
        let is_method = !class.is_empty()
            && !is_lambda
            && (is_constructor || is_generic || is_operator || class.contains(char::is_uppercase));
        let family = match name.trim_start_matches('_').split_once('_') {
            _ if is_method || is_container(class) => scope,
            Some((prefix, _)) if !is_lambda => prefix,
            _ => "",
        };
        let words = if is_constructor {
            Vec::new()
        } else {
            words(name)
        };
        let says_allocate = (words.iter()).any(|word| {
            // As in `xmalloc` and `kmalloc`.
            ALLOCATING.iter().any(|it| word.ends_with(it))
        });
        let stores = |word: &String| STORING.contains(&word.as_str());
        let is_stored = |word: &String| STORED.contains(&word.as_str()) || is_container(word);
        let last_telling = words.iter().rfind(|word| !is_stored(word));
        Self {
            file: file.unwrap_or_default().to_owned(),
            family: family.to_owned(),
            is_method,
            is_constructor,
            is_generic,
            is_lambda,
            is_thunk,
            is_bare: scope.is_empty() && !whole_name.contains('('),
            may_take_size: (whole_name.rsplit_once('('))
                .is_none_or(|(_, it)| it.contains("unsigned")),
            takes_size_first: whole_name.contains(&format!("{name}(unsigned")),
            says_allocate,
            says_store: is_operator || last_telling.is_some_and(stores),
            says_container: is_container(family),
            says_work: !says_allocate
                && (words.iter().any(|word| WORKING.contains(&word.as_str()))
                    || words.last().is_some_and(|word| word == "frame")),
            path,
        }
    }

    /// Whether a call from `outer` to this stays within one type.
    pub(super) fn is_part_of(&self, outer: &Self) -> bool {
        let is_kin = !self.family.is_empty()
            && self.family == outer.family
            && (self.is_method || self.file == outer.file);
        std::ptr::eq(self, outer) || self.is_lambda && outer.is_thunk || is_kin && !outer.says_work
    }
}

fn is_container(name: &str) -> bool {
    (words(name).last()).is_some_and(|word| CONTAINERS.contains(&word.as_str()))
}

/// The words of `snake_case` or `CamelCase`, in lower case. `TArray` has two.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|it: char| !it.is_ascii_alphabetic()) {
        let is_upper = |at: usize| part.as_bytes().get(at).map(u8::is_ascii_uppercase);
        let mut start = 0;
        for at in 1..=part.len() {
            let follows = is_upper(at - 1) == Some(false) || is_upper(at + 1) == Some(false);
            if is_upper(at).is_none_or(|is_upper| is_upper && follows) {
                words.push(part[start..at].to_ascii_lowercase());
                start = at;
            }
        }
    }
    words
}
