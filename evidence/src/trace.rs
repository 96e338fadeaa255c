//! Traces instructions to source ops, through a listing whose line table numbers the ops.

use loom_dialects::{Loc, Op};
use loom_lowering::{Backend, Format, Frame, LineFormat, attach_lines};
use loom_report::{
    evidence::{Code, Kernel, Place, SourceOp},
    model::lanes::Lanes,
};
use rustc_hash::FxHashMap;

/// A line and a column of the listing.
type Position = (u32, u32);

/// Ops that are alike for a report. LLVM may make one instruction of several, and then keeps their
/// line only if they share it. So alike ops share a line, and differ in their columns.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    /// The same buffer, active lanes and pitch, and the same differences between the lanes.
    Access(&'a str, u64, i64, [Vec<i64>; 2]),
    Written(Option<&'a Place>),
}

fn likeness(op: &SourceOp) -> (u32, Likeness<'_>) {
    let differences = |lanes: &Lanes| {
        lanes
            .known
            .iter()
            .map(|it| it.wrapping_sub(lanes.known[0]))
            .collect()
    };
    let access = op.access.as_ref().and_then(|access| {
        let address = access.address.as_ref().ok()?;
        let lanes = [&address.rows, &address.bytes].map(differences);
        Some(Likeness::Access(
            &access.root.as_ref()?.name,
            access.active.ok()?.mask,
            address.pitch,
            lanes,
        ))
    });
    (
        op.kind,
        access.unwrap_or(Likeness::Written(op.place.as_ref())),
    )
}

/// The position of each op of a kernel, whose first has the number `first`. A line is one more than
/// the number of its first op.
fn positions(kernel: &Kernel, first: usize) -> Vec<Position> {
    let mut lines = FxHashMap::<_, Position>::default();
    let position = |(index, op)| {
        let last = lines
            .entry(likeness(op))
            .or_insert(((first + index + 1) as u32, 0));
        last.1 += 1;
        *last
    };
    kernel.ops.iter().enumerate().map(position).collect()
}

/// Marks the instructions of each kernel, which comes with the number of its first op.
pub fn trace(
    backend: &mut Backend,
    module: Op,
    numbers: &FxHashMap<Loc, usize>,
    kernels: &mut [(Kernel, usize)],
) -> Option<()> {
    let own: Vec<_> = kernels
        .iter()
        .map(|(kernel, first)| positions(kernel, *first))
        .collect();
    let all: FxHashMap<usize, Position> = kernels
        .iter()
        .zip(&own)
        .flat_map(|(kernel, own)| (kernel.1..).zip(own.iter().copied()))
        .collect();
    let compiled = backend.compile_observed(module, Format::Assembly, &mut |stage| {
        let Some(lowered) = stage.module.filter(|_| stage.name == "convert") else {
            return;
        };
        attach_lines(lowered, LineFormat::Directives, |loc| {
            let position = numbers.get(&loc).and_then(|it| all.get(it));
            Vec::from_iter(position.map(|&position| Frame {
                function: "loom".into(),
                file: "loom".into(),
                position,
            }))
        });
    });
    let listing = String::from_utf8(compiled.ok()?.bytes).ok()?;
    for ((kernel, _), positions) in kernels.iter_mut().zip(own) {
        if let Some(code) = &mut kernel.code {
            join(
                code,
                &listing,
                &kernel.export,
                &positions.into_iter().zip(0..).collect(),
            );
        }
    }
    Some(())
}

/// Whether an instruction only shapes timing, and so may come and go with clauses and alignment.
fn is_filler(text: &str) -> bool {
    let fillers = [
        "s_nop",
        "s_clause",
        "s_delay_alu",
        "s_waitcnt_depctr",
        "s_wait_alu",
        "s_cbranch_execz",
    ];
    fillers.iter().any(|it| text.starts_with(it))
}

/// What both the listing and the disassembler print alike: the mnemonic and the registers.
fn skeleton(text: &str) -> impl Iterator<Item = &str> {
    let mut words = text.split([' ', '\t', ',', '.', '|', '-', '(', ')']);
    let mnemonic = words
        .next()
        .map(|it| it.trim_end_matches("_e32").trim_end_matches("_e64"));
    let is_register = |word: &&str| {
        matches!(
            word.as_bytes(),
            [b's' | b'v' | b'a', b'0'..=b'9' | b'[', ..]
        )
    };
    mnemonic.into_iter().chain(words.filter(is_register))
}

/// Gives each instruction its source among `ops`, if the listing has the same instructions.
fn join(code: &mut Code, listing: &str, kernel: &str, ops: &FxHashMap<Position, usize>) {
    let is_label = |line: &str| {
        line.trim_start_matches('"')
            .strip_prefix(kernel)
            .is_some_and(|it| it.starts_with(':') || it.starts_with("\":"))
    };
    let body = listing
        .lines()
        .skip_while(|line| !is_label(line))
        .skip(1)
        .take_while(|line| !line.starts_with(".Lfunc_end"));
    let (mut listed, mut source) = (Vec::new(), None);
    for line in body {
        let (text, comment) = line.split_once(';').unwrap_or((line, ""));
        let text = text.trim();
        if let Some(position) = text.strip_prefix(".loc\t") {
            let mut numbers = position
                .split(' ')
                .skip(1)
                .map_while(|it| it.parse::<u32>().ok());
            // An instruction that stands for several alike ops has lost its column.
            let position = numbers
                .next()
                .zip(numbers.next().map(|column| column.max(1)));
            source = position.and_then(|it| ops.get(&it).copied());
        } else if !text.is_empty()
            && !text.starts_with('.')
            && !text.ends_with(':')
            && !is_filler(text)
        {
            listed.push((
                text,
                source,
                comment.contains("Spill") || comment.contains("Reload"),
            ));
        }
    }

    let mut listed = listed.into_iter().peekable();
    let marks = code.instructions.iter().map(|instruction| {
        match listed.next_if(|it| skeleton(it.0).eq(skeleton(&instruction.text))) {
            Some((_, source, is_spill)) => Some((source, is_spill)),
            None => is_filler(&instruction.text).then_some((None, false)),
        }
    });
    if let Some(marks) = marks
        .collect::<Option<Vec<_>>>()
        .filter(|_| listed.next().is_none())
    {
        for (instruction, mark) in code.instructions.iter_mut().zip(marks) {
            (instruction.source, instruction.is_spill) = mark;
        }
        code.is_traced = true;
    }
}
