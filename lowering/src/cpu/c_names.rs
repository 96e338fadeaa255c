//! What a C header calls the symbols of an object.

use rustc_hash::{FxHashMap, FxHashSet};

/// The keywords, and what glibc and the compilers define in a file that includes `abi.h`. Each paragraph
/// has a row in [`FREE_IF`].
const TAKEN: &str = include_str!("c_names.txt");

/// The condition of the preprocessor under which the names of a paragraph are free after all.
const FREE_IF: [Option<&str>; 3] = [
    None,
    Some(
        "!defined(__cplusplus) && defined(__STRICT_ANSI__) && !defined(_POSIX_C_SOURCE) && \
        __STDC_VERSION__ <= 201710L",
    ),
    Some("!defined(__cplusplus) && !defined(_GNU_SOURCE)"),
];

/// What a kernel's name is followed by in the functions that a header defines for it.
pub const KERNEL_SUFFIXES: [&str; 3] = ["_grid", "_run", "_launch"];

/// `name`, with `_` for each character that C does not allow, and before a first digit.
pub fn identifier(name: &str) -> String {
    let spelled = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    match spelled.starts_with(|it: char| it.is_ascii_digit()) {
        true => format!("_{spelled}"),
        false => spelled,
    }
}

/// Whether C keeps the name for its implementations.
pub fn is_reserved(name: &str) -> bool {
    matches!(name.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..])
}

/// The reserved names that are too many to list. The others are mostly free, as mangled ones are.
fn is_like_a_builtin(name: &str) -> bool {
    let prefixes = [
        "builtin_",
        "atomic_",
        "sync_",
        "has_",
        "cpp_",
        "glibc",
        "attribute_",
        "is_",
    ];
    let has_prefix = |rest: &str| prefixes.iter().any(|it| rest.starts_with(it));
    is_reserved(name)
        && (name.ends_with("__")
            || name.ends_with("_t")
            || !name.contains(char::is_lowercase)
            || name.strip_prefix("__").is_some_and(has_prefix))
}

/// A different C name for each symbol and each kernel of one header.
pub struct Names {
    taken: FxHashMap<&'static str, Option<&'static str>>,
    given: FxHashSet<String>,
    symbols: FxHashMap<String, String>,
    kernels: FxHashMap<String, String>,
}

impl Names {
    /// A name that C can spell as it is has the first claim to that spelling.
    pub fn new(symbols: &[String], kernels: &[String]) -> Self {
        let paragraphs = TAKEN.split("\n\n").zip(FREE_IF);
        let listed =
            paragraphs.flat_map(|(text, free)| text.split_whitespace().map(move |it| (it, free)));
        let words = include_str!("abi.h").split(|it: char| !it.is_alphanumeric() && it != '_');
        let own = words.filter(|it| it.starts_with("loom_") || it.starts_with("LOOM_"));
        let mut names = Self {
            taken: listed.chain(own.map(|it| (it, None))).collect(),
            given: FxHashSet::default(),
            symbols: FxHashMap::default(),
            kernels: FxHashMap::default(),
        };
        let all = (symbols.iter().map(|it| (it, &[""][..])))
            .chain(kernels.iter().map(|it| (it, &KERNEL_SUFFIXES[..])));
        let mut left = Vec::from_iter(all);
        left.sort_by_key(|(name, _)| identifier(name) != **name);
        left.retain(|(name, suffixes)| {
            let spelled = identifier(name);
            let is_builtin = *suffixes == [""] && is_like_a_builtin(&spelled);
            is_builtin || !names.claim(name, spelled, suffixes)
        });
        for (name, suffixes) in left {
            let mut stem = identifier(name);
            // A number after one of these names its form for that many bytes.
            if stem.starts_with("__atomic_") || stem.starts_with("__sync_") {
                stem.push_str("_symbol");
            }
            let mut numbered = (2..).map(|number| format!("{stem}_{number}"));
            numbered.any(|it| names.claim(name, it, suffixes));
        }
        names
    }

    /// Gives `stem` to `name`, if it is free with each of the suffixes.
    fn claim(&mut self, name: &str, stem: String, suffixes: &[&str]) -> bool {
        let wanted = Vec::from_iter(suffixes.iter().map(|it| format!("{stem}{it}")));
        let is_used = |it: &String| self.given.contains(it) || self.taken.contains_key(it.as_str());
        if wanted.iter().any(is_used) {
            return false;
        }
        self.given.extend(wanted);
        match suffixes {
            [_] => self.symbols.insert(name.into(), stem),
            _ => self.kernels.insert(name.into(), stem),
        };
        true
    }

    pub fn of_symbol(&self, symbol: &str) -> &str {
        &self.symbols[symbol]
    }

    /// What comes before each of [`KERNEL_SUFFIXES`].
    pub fn of_kernel(&self, kernel: &str) -> &str {
        &self.kernels[kernel]
    }

    /// The condition under which a symbol that had to be renamed can have its own name as well.
    pub fn free_if(&self, symbol: &str) -> Option<&'static str> {
        *self.taken.get(symbol)?
    }
}
