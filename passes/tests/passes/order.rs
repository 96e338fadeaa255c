//! The order of libraries never changes the output.

use crate::{input, load, random::Random};
use loom_dialects::{Op, new_context};
use loom_passes::{InputRole, LinkOptions, Linker};

const LIBRARIES: usize = 4;

/// Library `index` exports `@f{index}`. All libraries use the same private names, and each adds
/// providers to one family and a constraint to one configuration value.
fn library(index: usize, random: &mut Random) -> String {
    let other = (index + 1 + random.below(LIBRARIES - 1)) % LIBRARIES;
    let mut text = format!(
        "template.decl @family(%n: index) -> (index)
         config.decl @size : %v: index where [ge(%v, {})]
         func.decl @f{other}(%n: index) -> (index)
         func.def @helper(%n: index) -> (index) {{
           %own = index.constant {index} : index
           %size = config.get @size : index
           %r = index.madd %n, %own, %size : index
           func.return %r : index
         }}
         func.def public @f{index}(%n: index) -> (index) {{
           %a = func.call noinline @{}(%n) : (index) -> (index)
           %r = template.apply<@family>(%a) : (index) -> (index)
           func.return %r : index
         }}\n",
        random.below(3),
        random.pick(&["helper".into(), format!("f{other}")]),
    );
    for provider in 0..random.below(3) {
        text += &format!(
            "template.def<@family> priority({}) @provider{provider}(%n: index) -> (index) where [ge(%n, {})] {{
               %r = func.call @helper(%n) : (index) -> (index)
               template.return %r : index
             }}\n",
            random.below(3),
            random.below(2),
        );
    }
    text
}

#[test]
fn shuffled_libraries_link_to_the_same_text() {
    let context = new_context();
    let program = "func.decl @f0(%n: index) -> (index)
        func.def public @main(%n: index) -> (index) {
          %r = func.call @f0(%n) : (index) -> (index)
          func.return %r : index
        }";
    let program = load(&context, "main.loom", program);
    let mut renamed = 0;
    for seed in 0..40 {
        let mut random = Random(seed);
        let mut libraries: Vec<_> = (0..LIBRARIES)
            .map(|it| load(&context, "library.loom", library(it, &mut random)))
            .collect();
        let options = LinkOptions {
            roots: vec!["main".into()],
            prune_providers: seed % 2 == 0,
            ..LinkOptions::default()
        };
        let mut link = || {
            (1..LIBRARIES).for_each(|last| libraries.swap(last, random.below(last + 1)));
            let mut inputs: Vec<_> = libraries
                .iter()
                .map(|it| input(it, InputRole::Library))
                .collect();
            inputs.insert(random.below(LIBRARIES), input(&program, InputRole::Direct));
            let linked = Linker::new(&inputs).link(&context, &options).unwrap();
            Op::of_module(&linked.module).verify().unwrap();
            loom_frontend::print(Op::of_module(&linked.module))
        };
        let first = link();
        (0..5).for_each(|_| assert_eq!(link(), first));
        renamed += usize::from(first.contains("$link"));
    }
    assert!(renamed > 20, "only {renamed} links had a clash of names");
}
