//! Makes inputs from seeds.

mod bytes;
mod json;
mod text;

use crate::{Subject, seeds::Seeds, worker::target_comment};
use anyhow::Result;
use fastrand::Rng;
use loom_dialects::{Op, new_context};
use serde_json::Value;
use std::path::PathBuf;

/// Where arithmetic on sizes and counts tends to go wrong.
const EDGES: [i64; 24] = [
    0,
    1,
    -1,
    2,
    3,
    7,
    31,
    32,
    33,
    63,
    64,
    65,
    127,
    128,
    255,
    256,
    1 << 16,
    i32::MAX as i64,
    i32::MIN as i64,
    u32::MAX as i64,
    1 << 32,
    1 << 62,
    i64::MAX,
    i64::MIN,
];

pub enum Mutator {
    Text(text::Programs),
    Compile(text::Programs),
    Bytecode(Seeds<Vec<u8>>),
    Report(Seeds<Value>),
}

impl Mutator {
    pub fn new(subject: Subject, paths: &[PathBuf]) -> Result<Self> {
        let programs = || Seeds::read(paths, "loom", Some);
        Ok(match subject {
            Subject::Text => Self::Text(text::Programs::new(programs()?)),
            Subject::Compile => Self::Compile(text::Programs::new(programs()?)),
            Subject::Bytecode => {
                let context = new_context();
                let stored = |text: String| {
                    let module = loom_frontend::load(&context, "f.loom", text.as_bytes()).ok()?;
                    Some(loom_frontend::to_bytecode(Op::of_module(&module)))
                };
                Self::Bytecode(Seeds::read(paths, "loom", stored)?)
            }
            Subject::Report => Self::Report(Seeds::read(paths, "json", |it| it.parse().ok())?),
        })
    }

    pub fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut input = match self {
            Self::Compile(programs) => {
                return (target_comment(random) + &programs.varied(random)).into_bytes();
            }
            Self::Bytecode(seeds) => {
                return bytes::bytecode(seeds.pick(random).as_slice(), random);
            }
            Self::Text(programs) => programs.damaged(random).into_bytes(),
            Self::Report(seeds) => json::report(seeds.pick(random), random).into_bytes(),
        };
        if random.u8(..10) == 0 {
            bytes::damage(&mut input, random);
        }
        input
    }
}

fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

/// How many changes one input gets.
fn changes(random: &mut Rng) -> usize {
    *pick(random, &[1, 1, 1, 2, 2, 3, 5])
}
