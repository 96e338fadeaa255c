use crate::{SCALE, assert_fails, module, scale};
use loom_compiler::*;
use std::thread;

/// A kernel whose launch region is `region`, which defines `%groups`.
fn program(parameters: &str, region: &str) -> Result<LaunchProgram> {
    let text = format!(
        "func.def pure noinline @square(%x: index) -> (index) {{
           %y = index.mul %x, %x : index
           func.return %y : index
         }}
         kernel.def @k({parameters}) {{
           %c0 = index.constant 0 : index
           %c1 = index.constant 1 : index
           %c2 = index.constant 2 : index
           %c64 = index.constant 64 : index
           {region}
           kernel.launch.config workgroups(%groups, %c2, %c1) workgroup_size(%c64, %c1, %c1) : index
         }} launch() {{
           kernel.return
         }}"
    );
    module(&text)
        .compile(&Specialization::new("k"))?
        .launch_program("k")
}

fn groups(program: &LaunchProgram, workload: &[u64]) -> u64 {
    program.evaluate(workload).unwrap().workgroup_count[0].into()
}

#[test]
fn a_fixed_grid_takes_no_arguments() {
    let program = program("", "%groups = index.constant 3 : index").unwrap();
    let config = program.evaluate(&[]).unwrap();
    assert_eq!(config.workgroup_count, [3, 2, 1]);
    assert_eq!(config.workgroup_size, [64, 1, 1]);
    assert_eq!(config.workgroup_cluster_size, [1, 1, 1]);
    assert_eq!(
        (config.subgroup_size, config.workgroup_storage_bytes),
        (32, 0)
    );
    assert_fails(program.evaluate(&[1]), "0 arguments, not 1");
}

#[test]
fn a_program_outlives_its_compiler_and_checks_its_assumptions() {
    let artifact = module(SCALE).compile(&scale(64)).unwrap();
    assert_fails(artifact.launch_program("other"), "there are 'scale'");
    let program = artifact.launch_program(artifact.symbol()).unwrap();
    drop(artifact);
    let check = move || {
        let counts = [1, 63, 64, 65, 1025, 1 << 20].map(|items| groups(&program, &[items]));
        assert_eq!(counts, [1, 1, 1, 2, 17, 16384]);
        assert_fails(program.evaluate(&[]), "1 arguments, not 0");
        assert_fails(program.evaluate(&[0]), "= 0, 1, 1048576) does not hold");
    };
    thread::spawn(check).join().unwrap();
}

#[test]
fn an_assumption_is_checked_even_if_it_made_the_grid_constant() {
    let region = "%m = index.assume %n [range(%n, 64, 127)] : index
                  %groups = index.div %m, %c64 : index";
    let program = program("%n: index", region).unwrap();
    assert_eq!(groups(&program, &[100]), 1);
    assert_fails(program.evaluate(&[128]), "does not hold");
}

#[test]
fn the_subgroup_size_is_that_of_the_target() {
    let region = "%lanes = target.subgroup.size : index\n%groups = index.div %n, %lanes : index";
    assert_eq!(groups(&program("%n: index", region).unwrap(), &[96]), 3);
}

#[test]
fn a_grid_never_wraps() {
    let region = "%p = index.mul %a, %a : index\n%groups = index.div %p, %b : index";
    let program = program("%a: index, %b: index", region).unwrap();
    assert_eq!(groups(&program, &[1 << 20, 1 << 30]), 1024);
    assert_fails(program.evaluate(&[1 << 32, 1]), "overflows");
    assert_fails(program.evaluate(&[1 << 16, 1]), "count in x is 4294967296");
    assert_fails(
        program.evaluate(&[1 << 14, 1]),
        "268435456, outside 0 to 67108863",
    );
    assert_fails(program.evaluate(&[5, 0]), "index.div of 25, 0");
}

#[test]
fn narrow_and_float_arguments_are_raw_bits() {
    let region = "%whole = scalar.fptosi %x : f32 to i32
                  %sum = scalar.addi %whole, %k : i32
                  %groups = index.cast %sum : i32 to index";
    let program = program("%x: f32, %k: i32", region).unwrap();
    assert_eq!(program.parameters(), [ScalarType::F32, ScalarType::I32]);
    let x = 9.75f32.to_bits().into();
    assert_eq!(groups(&program, &[x, 0xffff_fffe]), 7);
    assert_eq!(groups(&program, &[x, -2i64 as u64]), 7);
    assert_fails(program.evaluate(&[x, 1 << 32]), "is no i32");
    assert_fails(program.evaluate(&[x, -10i64 as u64]), "count in x is -1");
}

#[test]
fn branches_loops_and_calls_agree_with_rust() {
    let region = "%sum = scf.for %i = [%c0 to %n step %c2](%total = %c1 : index) -> (index) {
                    %small = index.cmp ult, %i, %m : index
                    %term = scf.if %small -> (index) {
                      %s = func.call pure @square(%i) : (index) -> (index)
                      scf.yield %s : index
                    } else {
                      %q = index.rem %i, %m : index
                      scf.yield %q : index
                    }
                    %next = index.add %total, %term : index
                    scf.yield %next : index
                  }
                  %big = index.cmp ugt, %n, %c64 : index
                  %groups = scf.select %big, %n, %sum : index";
    let program = program("%n: index, %m: index", region).unwrap();
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..200 {
        let (n, m) = (random.u64(0..80), random.u64(1..50));
        let terms = (0..n).step_by(2).map(|i| if i < m { i * i } else { i % m });
        let expected = if n > 64 { n } else { 1 + terms.sum::<u64>() };
        assert_eq!(groups(&program, &[n, m]), expected, "{n}, {m}");
    }
}

#[test]
fn the_storage_is_that_of_the_code() {
    let through_workgroup_memory = "%bytes = index.constant 512 : offset
        %memory = buffer.alloca<workgroup> align(16) %bytes : buffer
        %shared = buffer.view %memory[%start] : buffer -> view<128xf32>
        %lane = kernel.workitem.id<x> : index
        view.store %factor, %shared[%lane] : f32, view<128xf32>
        kernel.barrier<workgroup> scope(workgroup) ordering(acq_rel)
        %first = view.load %shared[0] : view<128xf32> -> f32
        scf.if %live {";
    let text = SCALE.replace("scf.if %live {", through_workgroup_memory);
    let artifact = module(&text.replace("%old, %factor", "%old, %first")).compile(&scale(128));
    let config = artifact
        .unwrap()
        .launch_program("scale")
        .unwrap()
        .evaluate(&[1]);
    assert_eq!(config.unwrap().workgroup_storage_bytes, 512);
}

#[test]
fn damaged_bytes_are_an_error_or_a_program_and_never_a_panic() {
    let artifact = module(SCALE).compile(&scale(64)).unwrap();
    assert_fails(
        LaunchProgram::load(artifact.bytes(), "scale"),
        "not of the kind",
    );
    let mut refused = 0;
    for (at, _) in (artifact.launch_bytes().iter().enumerate()).filter(|it| it.1.is_ascii_digit()) {
        for replacement in ["0", "9", "-1", "99999999999"] {
            let mut bytes = artifact.launch_bytes().to_vec();
            bytes.splice(at..=at, replacement.bytes());
            let config = LaunchProgram::load(&bytes, "scale").and_then(|it| it.evaluate(&[1000]));
            refused += usize::from(config.is_err());
        }
    }
    assert!(refused > 50);
}
