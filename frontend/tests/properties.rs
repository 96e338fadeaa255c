//! Seeded properties of the parser, the printer and bytecode.

use loom_dialects::{Op, new_context};
use loom_frontend::{Sources, export, load, print, to_bytecode};

const EVERY_OP: &str = include_str!("../../test/lit/syntax/every-op.loom");

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

/// Writes valid programs in no canonical layout, with few names, so that many are shadowed.
struct Writer {
    random: Random,
    text: String,
    comments: usize,
}

impl Writer {
    fn line(&mut self, line: &str) {
        for word in line.split(' ') {
            self.text += word;
            match self.random.below(40) {
                0 => self.comment(),
                1 => self.text += "\n\n\n",
                _ => self.text += self.random.pick(&[" ", " ", "  ", "\t", "\r\n"]),
            }
        }
        self.text += self.random.pick(&["\n", "\n", "\n\n", " "]);
        while self.random.below(5) == 0 {
            self.comment();
        }
    }

    fn comment(&mut self) {
        let start = self.random.pick(&["//", "// ", "///  ", "// é \"{ "]);
        let end = self.random.pick(&["\n", " \n", "\n\n"]);
        self.text += &format!(" {start}note{}.{end}", self.comments);
        self.comments += 1;
    }

    /// Every value that it may use is an `index`.
    fn region(&mut self, mut visible: Vec<String>, depth: usize) -> String {
        let mut unused = vec!["%a", "%b", "%0", "%1", "%a$3", "%row-1"];
        while self.random.below(6) > 0 && !unused.is_empty() {
            let name = unused.swap_remove(self.random.below(unused.len()));
            let (x, y) = (self.random.pick(&visible), self.random.pick(&visible));
            let own = format!("%t{}", self.text.len());
            match self.random.below(if depth < 4 { 7 } else { 5 }) {
                0 => {
                    let literal = self.random.next() as i64 >> self.random.below(64);
                    self.line(&format!("{name} = index.constant {literal} : index"));
                }
                1 => self.line(&format!("{name} = index.add {x} , {y} : index")),
                2 => {
                    let spelling = self.random.pick(&["mul", "multiple_of", "min", "ge"]);
                    self.line(&format!(
                        "{name} = index.assume {x} [ {spelling}( {y} , 0x10 ) ] : index"
                    ));
                }
                3 => {
                    let float =
                        Some(f64::from_bits(self.random.next())).filter(|it| it.is_finite());
                    self.line(&format!(
                        "{own} = scalar.constant {:e} : f64",
                        float.unwrap_or(0.1)
                    ));
                    continue;
                }
                4 => {
                    self.line(&format!(
                        "{own} = buffer.view %data [ %origin ] : buffer -> view<[{x}]x4xf16>"
                    ));
                    self.line(&format!(
                        "{own}e = view.load {own} [ {y} , 3 ] : view<[{x}]x4xf16> -> f16"
                    ));
                    continue;
                }
                5 => {
                    self.line(&format!("scf.for %i = [ {x} to {y} step {y} ] {{"));
                    self.region([&visible[..], &["%i".into()]].concat(), depth + 1);
                    let end = self.random.pick(&["}", "scf.yield }"]);
                    self.line(end);
                    continue;
                }
                _ => {
                    self.line(&format!("{name} = scf.if %flag -> ( index ) {{"));
                    for end in ["} else {", "}"] {
                        let last = self.region(visible.clone(), depth + 1);
                        self.line(&format!("scf.yield {last} : index {end}"));
                    }
                }
            }
            visible.push(name.to_owned());
        }
        self.random.pick(&visible)
    }
}

/// A program, and how many comments it has.
fn generated(seed: u64) -> (String, usize) {
    let mut writer = Writer {
        random: Random(seed),
        text: String::new(),
        comments: 0,
    };
    writer.line("");
    for function in 0..writer.random.below(3) {
        writer.line(&format!(
            r#"func.def export("\u00e9\t\\") @f{function} ( %n: index , %flag: i1 , %data: buffer , %origin: offset ) -> ( index ) {{"#
        ));
        let last = writer.region(vec!["%n".into()], 0);
        writer.line(&format!("func.return {last} : index }}"));
    }
    (writer.text, writer.comments)
}

#[test]
fn formatting_is_idempotent_and_keeps_every_comment() {
    let context = new_context();
    for seed in 0..300 {
        let (text, comments) = generated(seed);
        let format = |text: &str| {
            let module = load(&context, "f.loom", text.as_bytes());
            print(Op::of_module(
                &module.unwrap_or_else(|error| panic!("{error}\n{text}")),
            ))
        };
        let canonical = format(&text);
        assert_eq!(format(&canonical), canonical, "seed {seed}");
        let notes = canonical
            .split("note")
            .skip(1)
            .map(|it| it.split('.').next().unwrap());
        assert!(
            notes.map(|it| it.parse::<usize>().unwrap()).eq(0..comments),
            "{text}\n{canonical}"
        );
    }
}

#[test]
fn bytecode_and_mlir_text_give_back_the_same_text() {
    let (context, other) = (new_context(), new_context());
    for text in (0..100)
        .map(|seed| generated(seed).0)
        .chain([EVERY_OP.into()])
    {
        let module = load(&context, "f.loom", text.as_bytes()).unwrap();
        let module = Op::of_module(&module);
        let from_bytecode = load(&other, "f.loombc", &to_bytecode(module)).unwrap();
        assert_eq!(print(Op::of_module(&from_bytecode)), print(module));
        let mlir = module.to_text_with_locations();
        assert_eq!(Op::of_module(&from_bytecode).to_text_with_locations(), mlir);
        let from_mlir = Op::parse_module(&other, mlir.as_bytes(), "f.mlir").unwrap();
        assert_eq!(print(Op::of_module(&from_mlir)), print(module));
    }
}

/// Passes drop names and repeat them. The text must still mean the same ops on the same values.
#[test]
fn the_printer_copes_with_missing_and_repeated_names() {
    let context = new_context();
    for seed in 0..150 {
        let module = load(&context, "f.loom", generated(seed).0.as_bytes()).unwrap();
        let (module, mut random) = (Op::of_module(&module), Random(seed));
        module.walk(&mut |op| {
            for value in op.own_values() {
                let mut notes = value.loc().notes();
                notes.names = vec![
                    random
                        .pick(&["", "x", "x", "3", "x$4", "not a name"])
                        .into(),
                ];
                value.set_loc(value.loc().with_notes(&notes));
            }
        });
        let again = load(&context, "f.loom", print(module).as_bytes()).unwrap();
        assert_eq!(
            Op::of_module(&again).to_string(),
            module.to_string(),
            "seed {seed}"
        );
    }
}

#[test]
fn truncated_or_damaged_bytecode_is_refused() {
    let context = new_context();
    let module = load(&context, "f.loom", EVERY_OP.as_bytes()).unwrap();
    let (bytes, mut random) = (to_bytecode(Op::of_module(&module)), Random(1));
    for position in (1..64).chain((0..300).map(|_| 1 + random.below(bytes.len() - 1))) {
        assert!(load(&context, "f.loombc", &bytes[..position]).is_err());
        let mut damaged = bytes.clone();
        damaged[position] ^= 1 << (position % 8);
        assert!(load(&context, "f.loombc", &damaged).is_err());
    }
}

/// Replaces, drops or repeats one word, or swaps it for the like word of another line.
fn mutated(text: &str, random: &mut Random) -> String {
    let is_part = |it: char| it.is_alphanumeric() || "%@^#_.".contains(it);
    let mut words: Vec<&str> = (text.split_inclusive(|it| !is_part(it)))
        .flat_map(|it| <[&str; 2]>::from(it.split_at(it.len() - 1)))
        .filter(|it| !it.is_empty())
        .collect();
    let position = (0..)
        .map(|_| random.below(words.len()))
        .find(|it| words[*it] != " ")
        .unwrap();
    let class = |word: &str| {
        (
            word.chars().next().filter(|it| !it.is_alphanumeric()),
            word.contains('.'),
        )
    };
    let alike = Vec::from_iter(
        words
            .iter()
            .copied()
            .filter(|it| class(it) == class(words[position])),
    );
    words[position] = match random.below(8) {
        0 => "",
        1 => random.pick(&words),
        2 => random.pick(&[
            "-1",
            "0",
            "9223372036854775807",
            "-9223372036854775808",
            "\"",
            "é",
        ]),
        _ => random.pick(&alike),
    };
    words.concat()
}

/// The top-level ops of the sample, each with the declarations that it needs, so that a run is short.
fn samples() -> Vec<String> {
    let parts: Vec<&str> = EVERY_OP.split("\n\n").collect();
    let starts = (0..parts.len()).filter(|it| !parts[*it].starts_with([' ', '/']));
    let starts: Vec<usize> = starts.chain([parts.len()]).collect();
    let symbols: Vec<String> = starts
        .windows(2)
        .map(|it| parts[it[0]..it[1]].join("\n"))
        .collect();
    let (short, long): (Vec<_>, Vec<_>) =
        symbols.into_iter().partition(|it| it.lines().count() < 10);
    let short = Vec::from_iter(short.into_iter().filter(|it| !it.contains("@timed"))).join("\n");
    long.iter().map(|it| format!("{short}\n{it}\n")).collect()
}

fn rounds() -> u64 {
    std::env::var("LOOM_MUTATIONS").map_or(600, |count| count.parse().unwrap())
}

#[test]
fn damaged_text_gives_located_errors_or_a_program_that_prints() {
    let (context, samples) = (new_context(), samples());
    for seed in 0..rounds() {
        let random = &mut Random(seed);
        let text = mutated(&random.pick(&samples), random);
        match load(&context, "f.loom", text.as_bytes()) {
            Ok(module) => {
                Op::of_module(&module).verify().unwrap();
                let printed = print(Op::of_module(&module));
                load(&context, "f.loom", printed.as_bytes())
                    .unwrap_or_else(|it| panic!("{it}\n{printed}"));
            }
            Err(errors) => {
                assert!(
                    !errors.0.is_empty() && errors.0.iter().all(|it| it.span.is_some()),
                    "{text}"
                );
                let mut sources = Sources::default();
                sources.add("f.loom", text.as_bytes());
                assert!(sources.render(&errors).contains('^'));
            }
        }
    }
}

#[test]
fn damaged_mlir_never_reaches_a_panicking_accessor() {
    let context = new_context();
    let as_mlir = |text: String| {
        Op::of_module(&load(&context, "f.loom", text.as_bytes()).unwrap()).to_string()
    };
    let samples = Vec::from_iter(samples().into_iter().map(as_mlir));
    for seed in 0..rounds() {
        let random = &mut Random(seed);
        let text = mutated(&random.pick(&samples), random);
        // MLIR 22's own parser crashes on a dense array whose type is no number.
        let is_numeric = |rest: &str| ["i8", "i32", "i64"].iter().any(|it| rest.starts_with(it));
        if !text.split("array<").skip(1).all(is_numeric) {
            continue;
        }
        let outcome = Op::parse_module(&context, text.as_bytes(), "f.mlir");
        if let Err(errors) = outcome.and_then(|module| export(Op::of_module(&module))) {
            assert!(!errors.to_string().contains("internal error"), "{text}");
        }
    }
}
