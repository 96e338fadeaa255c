use crate::{SCALE, assert_fails, module};
use loom_compiler::*;

/// `@root` has the bindings `%a` and `%b`. `go NAME, BUFFER` stands for a launch of `@scale` on
/// `BUFFER`, whose count is NAME's value.
fn prepare(others: &str, header: &str, body: &str, values: &[u64]) -> Result<PreparedProgram> {
    let text = format!(
        "{SCALE}\n{others}
         command.program.def public @root({header}) launch(%a: buffer, %b: buffer) {{
           %c0 = index.constant 0 : index
           %c1 = index.constant 1 : index
           %c2 = index.constant 2 : index
           %c3 = index.constant 3 : index
           %c4 = index.constant 4 : index
           %factor = scalar.constant 0.5 : f32
           {body}
           command.return
         }}"
    );
    let expand = |line: &str| match line.trim().strip_prefix("go ") {
        None => format!("{line}\n"),
        Some(launch) => {
            let (count, buffer) = launch.split_once(", ").unwrap();
            let (buffer, ty) = buffer.split_once(" : ").unwrap_or((buffer, "buffer"));
            format!(
                "kernel.launch @scale[{count}]({count}, %factor, {buffer}) : [index](index, f32, {ty})\n"
            )
        }
    };
    let request = Specialization::new("root").with_config("scale.tile", 32);
    module(&text.lines().map(expand).collect::<String>()).prepare(&request, values)
}

fn program(body: &str) -> CommandProgram {
    prepare("", "", body, &[]).unwrap().program().clone()
}

/// The count of each dispatch, by wave.
fn counts(program: &CommandProgram) -> Vec<Vec<u64>> {
    let count = |dispatch: &Dispatch| match dispatch.arguments[0] {
        DispatchArgument::Scalar { bits, .. } => bits,
        other => panic!("{other:?}"),
    };
    (program
        .waves
        .iter()
        .map(|wave| wave.iter().map(count).collect()))
    .collect()
}

/// The buffer of each dispatch.
fn ranges(program: &CommandProgram) -> Vec<(Storage, u64, Option<u64>)> {
    let range = |dispatch: &Dispatch| match dispatch.arguments[2] {
        DispatchArgument::Buffer(range) => (range.storage, range.offset, range.length),
        other => panic!("{other:?}"),
    };
    program.waves.iter().flatten().map(range).collect()
}

const PAIR: &str =
    "command.program.def @pair(%n: index) launch(%x: buffer) where [range(%n, 1, 100)] {
      %factor = scalar.constant 2.0 : f32
      %twice = index.add %n, %n : index
      go %n, %x
      go %twice, %x
      command.return
    }";

#[test]
fn a_launch_becomes_a_dispatch_with_its_grid_and_its_arguments() {
    let prepared = prepare("", "%n: index", "go %n, %b", &[1009]).unwrap();
    let (program, half) = (prepared.program(), 0.5f32.to_bits().into());
    let dispatch = &program.waves[0][0];
    assert_eq!(program.entries, ["scale"]);
    assert_eq!(dispatch.workgroups, Workgroups::Direct([32, 1, 1]));
    assert_eq!(dispatch.workgroup_size, Some([32, 1, 1]));
    assert_eq!(
        dispatch.arguments[1],
        DispatchArgument::Scalar {
            ty: ScalarType::F32,
            bits: half
        }
    );
    assert_eq!(ranges(program), [(Storage::Binding(1), 0, None)]);

    let alone = module(SCALE).compile(&crate::scale(32)).unwrap();
    assert_eq!(
        prepared.compile_kernels().remove(0).unwrap().bytes(),
        alone.bytes()
    );
}

#[test]
fn concurrent_children_share_waves_and_keep_their_inner_order() {
    let body = "go %c1, %a
        %ten = index.constant 10 : index
        command.concurrent {
          command.program.launch @pair[%ten](%a) : [index](buffer)
          go %c2, %b
          command.serial {
            go %c3, %b
            go %c3, %b
            go %c3, %b
          }
        }
        go %c4, %a";
    let prepared = prepare(PAIR, "", body, &[]).unwrap();
    let expected = [vec![1], vec![10, 2, 3], vec![20, 3], vec![3], vec![4]];
    assert_eq!(counts(prepared.program()), expected);
    assert_eq!(prepared.program().entries.len(), 1);
}

#[test]
fn each_distinct_parameter_gets_an_aligned_place() {
    let program = program(
        r#"scf.for %layer = [%c0 to %c3 step %c1] unroll {
             %pair = index.div %layer, %c2 : index
             %gain = command.parameter %b, "layers.{}.gain"[%pair] : view<100xf32>
             go %c1, %gain : view<100xf32>
           }"#,
    );
    let place = |it: &Parameter| (it.key.clone(), it.binding, it.offset, it.length);
    let places: Vec<_> = program.parameters.iter().map(place).collect();
    assert_eq!(
        places,
        [
            ("layers.0.gain".into(), 1, 0, 400),
            ("layers.1.gain".into(), 1, 512, 400)
        ]
    );
    let at = |offset| (Storage::Binding(1), offset, Some(400));
    assert_eq!(ranges(&program), [at(0), at(0), at(512)]);
    let bindings = program
        .bindings
        .iter()
        .map(|it| (&*it.name, it.fixed, it.minimum_bytes));
    assert_eq!(
        bindings.collect::<Vec<_>>(),
        [("a", false, 0), ("b", true, 912)]
    );
}

#[test]
fn views_are_byte_ranges() {
    let program = program(
        "%start = index.constant 64 : offset
         %rows = buffer.view %a[%start] : buffer -> view<8x16xf32>
         %row = view.subview %rows[%c3, 0] : view<8x16xf32> -> view<2x16xf32>
         go %c1, %rows : view<8x16xf32>
         go %c1, %row : view<2x16xf32>",
    );
    let binding = Storage::Binding(0);
    assert_eq!(
        ranges(&program),
        [(binding, 64, Some(512)), (binding, 256, Some(128))]
    );
}

#[test]
fn scratch_is_reused_once_its_last_wave_is_over() {
    let program = program(
        "%bytes = index.constant 1000 : offset
         %x = buffer.alloca<global> align(256) %bytes : buffer
         %y = buffer.alloca<global> align(256) %bytes : buffer
         %z = buffer.alloca<global> align(256) %bytes : buffer
         go %c1, %x
         go %c1, %y
         go %c1, %x
         go %c1, %z",
    );
    let at = |offset| (Storage::Transient, offset, Some(1000));
    assert_eq!(ranges(&program), [at(0), at(1024), at(0), at(0)]);
    assert_eq!(
        (program.transient_bytes, program.transient_alignment),
        (2024, 256)
    );
}

#[test]
fn an_outside_entry_can_read_its_grid_from_a_buffer() {
    let body = "%start = index.constant 16 : offset
        %grid = buffer.view %b[%start] : buffer -> view<3xi32>
        kernel.dispatch @outside[%c2, %c3](%a) : [index, index](buffer)
        kernel.dispatch @outside[%grid](%a) : [view<3xi32>](buffer)";
    let prepared = prepare("kernel.entry.decl @outside(%x: buffer)", "", body, &[]).unwrap();
    let waves = &prepared.program().waves;
    assert_eq!(waves[0][0].workgroups, Workgroups::Direct([2, 3, 1]));
    assert!(matches!(waves[1][0].workgroups, Workgroups::Indirect(range) if range.offset == 16));
    assert!(prepared.kernel_source(0).is_none());
    assert_fails(prepared.compile_kernels().remove(0), "has no body");
}

#[test]
fn a_false_assumption_of_a_launch_region_is_one_warning() {
    let even = "kernel.def @even(%n: index) {
          %c1 = index.constant 1 : index
          %groups = index.assume %n [mul(%n, 2)] : index
          kernel.launch.config workgroups(%groups, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index
        } launch() {
          kernel.return
        }";
    let body = "kernel.launch @even[%c3]() : [index]()\n".repeat(2);
    let prepared = prepare(even, "", &body, &[]).unwrap();
    assert_eq!(
        prepared.program().waves[1][0].workgroups,
        Workgroups::Direct([3, 1, 1])
    );
    let [warning] = prepared.diagnostics() else {
        panic!("{:?}", prepared.diagnostics());
    };
    assert_eq!(warning.severity, Severity::Warning);
    assert!(warning.message.contains("mul(%n = 3, 2) does not hold"));
}

#[test]
fn what_cannot_be_prepared_is_refused_at_its_line() {
    let recursive = "command.program.def @again() launch(%x: buffer) {
          command.program.launch @again[](%x) : [](buffer)
          command.return
        }";
    for (others, body, cause) in [
        ("", "go %c0, %a", "does not hold"),
        (
            PAIR,
            "%n = index.constant 101 : index\ncommand.program.launch @pair[%n](%a) : [index](buffer)",
            "range",
        ),
        (
            recursive,
            "command.program.launch @again[](%a) : [](buffer)",
            "@again",
        ),
        (
            "",
            "scf.for %i = [%c0 to %c4 step %c1] {\ngo %c1, %a\n}",
            "unroll",
        ),
        (
            "",
            "%v = command.parameter %a, \"w\" : view<4xf32>\ngo %c1, %v : view<4xf32>
             %w = command.parameter %a, \"w\" : view<8xf32>\ngo %c1, %w : view<8xf32>",
            "has 32 bytes here, and 16 elsewhere",
        ),
    ] {
        let error = prepare(others, "", body, &[]).unwrap_err();
        assert!(error.diagnostics()[0].line > 0, "{error}");
        assert_fails(Err::<(), _>(error), cause);
    }
    assert_fails(
        prepare("", "%n: index", "", &[]),
        "takes 1 specialization values",
    );
}
