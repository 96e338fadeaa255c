use crate::{SCALE, assert_fails, compiler_with, module, scale};
use loom_compiler::*;
use serde_json::json;
use std::{num::NonZeroUsize, thread};

fn target(key: &str) -> Target {
    Target::new(key).unwrap()
}

#[test]
fn equal_options_share_one_compiler() {
    struct Gpu;
    impl DeviceProfile for Gpu {
        fn target(&self) -> Target {
            target("amdgpu:gfx1100")
        }
    }
    let shared = Compiler::for_target(&target("gfx1100")).unwrap();
    assert_eq!(shared, Compiler::for_device(&Gpu).unwrap());
    assert_ne!(
        shared,
        Compiler::with_options(shared.options().clone()).unwrap()
    );
    let changes: [fn(&mut CompilerOptions); 5] = [
        |it| it.target = target("gfx1151"),
        |it| it.workers = it.workers.saturating_add(1),
        |it| it.processor_mode = ProcessorMode::WorkgroupProcessor,
        |it| it.memory_cache_bytes = 1,
        |it| it.disk_cache = Some(DiskCache::at("unused")),
    ];
    for change in changes {
        let mut options = shared.options().clone();
        change(&mut options);
        assert_ne!(shared, Compiler::shared(options).unwrap());
    }
}

#[test]
fn bad_lists_of_sources_are_refused() {
    let sources = |names: &[&str]| {
        compiler_with(|_| ()).sources(names.iter().map(|name| Source::loom(name, "")).collect())
    };
    assert_fails(sources(&[]), "at least one source");
    assert_fails(sources(&[""]), "cannot identify");
    assert_fails(sources(&["a\0b"]), "cannot identify");
    assert_fails(sources(&["a", "b", "a"]), "'a' is given twice");
}

#[test]
fn a_batch_keeps_its_order_and_its_bytes_whatever_the_workers() {
    let requests = [32, 64, 65, 96, 128, 160].map(scale);
    let batch = |workers| {
        let compiler = compiler_with(|it| it.workers = NonZeroUsize::new(workers).unwrap());
        let module = compiler.module(SCALE);
        compiler.compile_all(&requests.each_ref().map(|request| (&module, request)))
    };
    for ((alone, together), request) in batch(1).into_iter().zip(batch(3)).zip(&requests) {
        let tile: u32 = request.configuration()["scale.tile"].parse().unwrap();
        if tile == 65 {
            assert_fails(together, "scale.tile");
            continue;
        }
        let (alone, together) = (alone.unwrap(), together.unwrap());
        assert_eq!(together.kernels()[0].workgroup_size, Some([tile, 1, 1]));
        assert_eq!(alone.bytes(), together.bytes());
    }
}

#[test]
fn bytecode_and_another_file_name_give_the_same_code() {
    let text = module(SCALE);
    let expected = text.compile(&scale(64)).unwrap();
    let moved = text
        .compiler()
        .sources(vec![Source::loom("/else/where.loom", SCALE)]);
    assert_eq!(
        moved.unwrap().compile(&scale(64)).unwrap().bytes(),
        expected.bytes()
    );
    let linked = text.link(&scale(64), &link::Options::default()).unwrap();
    let bytecode = text.compiler().module(linked.source().contents());
    let artifact = bytecode.compile(&Specialization::new("scale")).unwrap();
    assert_eq!(artifact.bytes(), expected.bytes());
}

#[test]
fn a_private_function_serves_from_a_direct_source_but_not_from_a_library() {
    let user = "func.decl @half(%x: f32) -> (f32)\n".to_owned()
        + &SCALE.replace(
            "scalar.mulf %old, %factor : f32",
            "func.call @half(%old) : (f32) -> (f32)",
        );
    let half = "func.def @half(%x: f32) -> (f32) {\n  func.return %x : f32\n}\n";
    let compile = |other| {
        let sources = vec![Source::loom("user", &user), other];
        compiler_with(|_| ()).sources(sources)?.compile(&scale(64))
    };
    compile(Source::loom("half", half)).unwrap();
    compile(Source::library("half", half.replace("def", "def public"))).unwrap();
    assert_fails(compile(Source::library("half", half)), "@half");
}

#[test]
fn a_diagnostic_has_its_place_its_text_and_its_parameters() {
    let broken = module(&SCALE.replace("%old, %factor", "%old, %facter"));
    let error = broken.compile(&scale(64)).unwrap_err();
    let first = &error.diagnostics()[0];
    let (line, text) = (1..)
        .zip(SCALE.lines())
        .find(|it| it.1.contains("mulf"))
        .unwrap();
    let column = text.find("%factor").unwrap() as u32 + 1;
    assert_eq!((first.severity, &*first.code), (Severity::Error, "parse"));
    assert_eq!(
        (&*first.source, first.line, first.column),
        ("kernel.loom", line, column)
    );
    assert!(
        first
            .formatted_text
            .contains("%new = scalar.mulf %old, %facter")
    );
    let parameters: Vec<_> = (first.parameters.iter().map(|it| (&*it.name, &*it.value))).collect();
    assert_eq!(parameters[0], ("value", "facter"));
    assert!(parameters.ends_with(&[("root", "scale"), ("target", "amdgpu:gfx1151")]));
    let saved = serde_json::to_string(first).unwrap();
    assert_eq!(*first, serde_json::from_str(&saved).unwrap());
}

#[test]
fn a_generic_source_compiles_for_its_family_alone() {
    let generic = "amdgpu.target<gfx11-generic> @family\n".to_owned()
        + &SCALE.replace("kernel.def", "kernel.def target(@family)");
    let compile = |key| {
        compiler_with(|it| it.target = target(key))
            .module(&generic)
            .compile(&scale(64))
    };
    assert_eq!(compile("gfx1151").unwrap().target().as_str(), "gfx1151");
    assert_fails(compile("gfx942"), "gfx11-generic");
}

#[test]
fn the_processor_mode_reaches_the_code() {
    let listing = |mode| {
        let module = compiler_with(|it| it.processor_mode = mode).module(SCALE);
        let artifact = module.compile(&scale(64).with_listing(true)).unwrap();
        assert_eq!(artifact.processor_mode(), mode);
        artifact.listing().unwrap().to_owned()
    };
    let flag = ".amdhsa_workgroup_processor_mode";
    assert!(listing(ProcessorMode::Default).contains(&format!("{flag} 1")));
    assert!(listing(ProcessorMode::ComputeUnit).contains(&format!("{flag} 0")));
    let mut options = CompilerOptions::for_target(&target("gfx942"));
    options.processor_mode = ProcessorMode::ComputeUnit;
    assert_fails(Compiler::with_options(options), "CU and WGP");
}

#[test]
fn the_manifest_describes_the_interface() {
    let exported = module(&SCALE.replace("kernel.def", "kernel.def export(\"scale_f32\")"));
    let artifact = exported.compile(&scale(128)).unwrap();
    let manifest = artifact.manifest();
    assert_eq!(manifest["artifact"]["byte_length"], artifact.bytes().len());
    assert_eq!(
        manifest["targets"][0]["code_object_target"],
        "amdgcn-amd-amdhsa--gfx1151"
    );
    let parameter = |index, name, kind, ty, offset, size| {
        json!({"name": name, "kind": kind, "type": ty, "index": index, "byte_offset": offset,
               "byte_length": size, "byte_alignment": size})
    };
    let function = json!({
        "name": "scale_f32",
        "source": "scale",
        "targets": [manifest["targets"][0]["name"]],
        "interface": {
            "parameter_count": 3, "binding_count": 1, "constant_byte_length": 8,
            "parameters": [
                parameter(0, "count", "constant", "index", 0, 4),
                parameter(1, "factor", "constant", "f32", 4, 4),
                parameter(2, "data", "binding", "buffer", 8, 8),
            ],
        },
        "execution": {"workgroup_size": [128, 1, 1], "subgroup_size": 32},
    });
    assert_eq!(manifest["functions"], json!([function]));
    let summary = artifact.manifest_with(ManifestMode::Summary);
    assert!(
        summary["functions"][0]["interface"]
            .get("parameters")
            .is_none()
    );
}

#[test]
fn deep_nesting_needs_no_stack_of_the_host() {
    let nested = SCALE
        .replace("  scf.if %live {\n", &"scf.if %live {\n".repeat(256))
        .replace(
            "  }\n  kernel.return",
            &("}\n".repeat(256) + "kernel.return"),
        );
    let module = module(&nested);
    let host = thread::Builder::new().stack_size(64 << 10);
    let host = host.spawn(move || module.compile(&scale(64))).unwrap();
    assert!(
        host.join()
            .unwrap()
            .unwrap()
            .bytes()
            .starts_with(b"\x7fELF")
    );
}

#[test]
fn scalars_read_as_raw_bits() {
    use ScalarType::*;
    for (ty, text, bits) in [
        (I1, "true", 1),
        (I32, "4294967295", 0xffff_ffff),
        (Index, "-2", u64::MAX - 1),
        (F32, "0.1", 0x3dcc_cccd),
        (F16, "-2", 0xc000),
        (BF16, "1.5", 0x3fc0),
        (F8E4M3, "1000", 0x7e),
        (F8E4M3, "0.001953125", 0x01),
        (F8E5M2, "57344", 0x7b),
    ] {
        assert_eq!(ty.parse(text).unwrap(), bits, "{text} as {ty}");
    }
    for (ty, text) in [
        (I8, "256"),
        (I8, "-129"),
        (Offset, "-1"),
        (Index, "1.5"),
        (F32, "x"),
    ] {
        assert_fails(ty.parse(text), "is not a value");
    }
}
