//! C and C++ units.

use crate::{assert_fails, compiler_with};
use loom_compiler::{CxxSource, CxxStandard, Source, Specialization};

fn unit(headers: &[(&str, &str)]) -> CxxSource {
    let text = "#include \"inner/../value.h\"\n\
        [[loom::kernel, loom::workgroup_size(1), loom::workgroup_count(1)]]\n\
        void fill(int *out) { *out = VALUE; }\n";
    let mut unit = CxxSource::new("src/fill.c", text);
    unit.standard = CxxStandard::C23;
    unit.headers = (headers.iter().map(|it| (it.0.into(), it.1.into()))).collect();
    unit
}

#[test]
fn the_folder_of_the_unit_comes_before_the_include_paths() {
    let compiler = compiler_with(|_| ());
    let compile = |headers: &[(&str, &str)]| {
        let mut unit = unit(headers);
        unit.include_paths = vec!["first".into(), "second".into()];
        let module = compiler.import_cxx(unit).unwrap();
        let artifact = module.compile(&Specialization::new("fill")).unwrap();
        artifact.bytes().to_vec()
    };
    let own = ("./src/value.h", "#define VALUE 1");
    let first = ("first/value.h", "#define VALUE 2");
    let second = ("second/value.h", "#define VALUE 1");
    assert_eq!(compile(&[own, first]), compile(&[second]));
    assert_ne!(compile(&[first, second]), compile(&[second]));
}

#[test]
fn an_error_in_a_header_quotes_it_under_its_identifier() {
    let mut unit = unit(&[("src/value.h", "\nint wrong = ;\n#define VALUE 1")]);
    (unit.source_identifiers).insert("src/value.h".into(), "shown.h".into());
    let module = compiler_with(|_| ()).import_cxx(unit).unwrap();
    let error = module.compile(&Specialization::new("fill")).unwrap_err();
    let first = &error.diagnostics()[0];
    assert_eq!((first.source.as_str(), first.line), ("shown.h", 2));
    assert!(first.formatted_text.contains("int wrong = ;"));
}

#[test]
fn malformed_paths_are_refused() {
    for (paths, cause) in [
        (&["../value.h"][..], "leaves the root"),
        (&["a\\b.h"], "backslash"),
        (&[""], "names no file"),
        (&["a/b.h", "a/./b.h"], "given twice"),
        (&["src//fill.c"], "the path of the unit"),
    ] {
        let headers = Vec::from_iter(paths.iter().map(|path| (*path, "")));
        assert_fails(Source::cxx(unit(&headers)), cause);
    }
    let mut twice = unit(&[("a.h", "")]);
    (twice.source_identifiers).insert("a.h".into(), "src/fill.c".into());
    assert_fails(Source::cxx(twice), "two sources are called");
}
