//! A matrix instruction as functions on the arrays of a wave, generated from its lane layouts.
//!
//! A lane holds part of one or two rows of A, or columns of B or C. So the functions work on
//! columns: one for each factor unpacks it into them, and the third adds column k of A times `B[k][n]` to
//! column n of the sum.
//! All of it is done in `f32`, in increasing k. That is exact for the integer formats too, whose
//! products sum to less than 2^24.

use super::wave::Routines;
use crate::{
    c_abi::{stride, symbols, symbols::Linkage},
    emit::{AccessOptions, Emitter, Function, machine::Machine},
    foreign,
    matrix::{Format, MatrixInstruction, Operand, Position, Product},
    values,
};
use loom_dialects::{Builder, Literal, Scalar, Type, Value, words::IntPredicate::Ne};
use loom_processors::cpu::Isa;
use rustc_hash::FxHashMap;

pub struct Routine {
    instruction: MatrixInstruction,
    /// Of the fragments, by role.
    types: [Type; 3],
    alternate: [bool; 2],
    saturate: bool,
}

/// The bytes within which a CPU shuffles fastest.
const BLOCK_BYTES: usize = 16;

/// The lane and the element that hold each position of a matrix. Of several, it is the first.
type Holders = FxHashMap<Position, (usize, usize)>;

impl Routine {
    pub fn of(product: &Product) -> Self {
        let [a, b] = product.factors;
        Self {
            instruction: product.instruction.clone(),
            types: [a, b, product.accumulator].map(Value::mlir_type),
            alternate: product.alternate,
            saturate: product.saturate,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let key = |it: &Self| {
            let MatrixInstruction { m, k, format, .. } = it.instruction;
            (m, k, format, it.types, it.alternate, it.saturate)
        };
        key(self) == key(other)
    }

    pub fn names(&self, name: &str) -> Routines {
        let MatrixInstruction { m, n, k, .. } = self.instruction;
        Routines {
            unpack: ["lhs", "rhs"].map(|side| format!("{name}.{side}")),
            elements: (m.max(n) * k) as usize,
            multiply: name.to_owned(),
        }
    }

    /// Defines `void name(const float *A, const float *B, const C *, C *)`, whose last two arrays may be
    /// one. For each factor it defines `bool name.side(const Fragment *, float *)`, which returns whether the
    /// lanes that must hold copies differ.
    pub fn define(&self, machine: &dyn Machine, module: Builder, name: &str, isa: &Isa) {
        let ctx = module.ctx();
        let define = |name: &str, count, result, body: &dyn Fn(&Emitter) -> Vec<Value>| {
            let parameters = vec![foreign::pointer_type(ctx, 0); count];
            let (op, block) = symbols::define(module, name, Linkage::Internal, &parameters, result);
            symbols::mark_noalias(op, (0..count).map(|index| index < 2));
            op.set_named_attr("no_inline", Some(ctx.unit()));
            let function = Function::new(machine, block);
            let e = function.emitter(Builder::at_end(block, module.loc));
            e.op("llvm.return", &body(&e), &[], &[]);
        };
        // With the rows in the order of their holders, a column of C is read with no shuffle.
        let sums = self.holders(Operand::Accumulator);
        let mut rows: Vec<i64> = (0..self.instruction.m).collect();
        rows.sort_by_key(|row| sums[&[*row, 0]]);

        let names = self.names(name);
        for (name, role) in names.unpack.iter().zip([Operand::Lhs, Operand::Rhs]) {
            define(name, 2, Some(ctx.scalar_type(Scalar::I1)), &|e| {
                self.store_factor(e, role, &rows);
                vec![self.copies_differ(e, role)]
            });
        }
        define(&names.multiply, 4, None, &|e| {
            self.multiply(e, &rows, isa);
            Vec::new()
        });
    }

    /// Writes the columns of a factor end to end.
    fn store_factor(&self, e: &Emitter, role: Operand, rows: &[i64]) {
        let (MatrixInstruction { n, k, .. }, holders) = (&self.instruction, self.holders(role));
        let store = |elements, index: usize| {
            let (elements, start) = (self.widen(e, role, elements), e.entry().argument(1));
            let pointer = e.offset(start, e.i64(4 * index as i64));
            e.store(elements, pointer, &AccessOptions::aligned(4));
        };
        if role == Operand::Rhs {
            for column in 0..*n {
                let line = self.line(e, role, &holders, (0..*k).map(|at| [at, column]));
                store(line, (column * k) as usize);
            }
            return;
        }
        let row = |&row: &i64| self.line(e, role, &holders, (0..*k).map(|at| [row, at]));
        let lines: Vec<_> = rows.iter().map(row).collect();
        let side = (BLOCK_BYTES / e.element(lines[0]).bytes() as usize).min(*k as usize);
        let side = side.min(rows.len());
        for (band, lines) in lines.chunks(side).enumerate() {
            for (first, columns) in e.transpose_blocks(lines).into_iter().enumerate() {
                for start in (0..*k as usize).step_by(side) {
                    let place = (first + start) * rows.len() + band * side;
                    store(e.slice(columns, start, side), place);
                }
            }
        }
    }

    fn multiply(&self, e: &Emitter, rows: &[i64], isa: &Isa) {
        let (role, factors) = (
            Operand::Accumulator,
            [0, 1].map(|it| e.entry().argument(it)),
        );
        let (holders, columns) = (self.holders(role), Vec::from_iter(0..self.instruction.n));
        let column = |&column: &i64| {
            let line = self.line(e, role, &holders, rows.iter().map(|row| [*row, column]));
            self.widen(e, role, line)
        };
        for tile in columns.chunks((isa.accumulator_bytes / (4 * rows.len())).max(1)) {
            let c: Vec<_> = tile.iter().map(column).collect();
            let sums = self.accumulate(e, factors, tile, &c);
            for (index, &column) in tile.iter().enumerate() {
                self.store_column(e, &sums[index..], rows, column);
            }
        }
    }

    /// On RDNA3 the high bits of the lane select no other elements, and hardware reads from any copy.
    fn copies_differ(&self, e: &Emitter, role: Operand) -> Value {
        let bits = &self.instruction.layout(role).lane_bits;
        let period = 1 << bits.iter().take_while(|step| **step != [0, 0]).count();
        let words = period * stride(self.types[role as usize]) as usize / 8;
        let ty = e.vector_ty(words, Scalar::I64);
        let load = |lane| {
            let pointer = self.address(e, 0, role, lane);
            e.load(pointer, ty, &AccessOptions::aligned(8))
        };
        let changes = (period..self.lanes())
            .step_by(period)
            .map(|lane| e.xori(load(0), load(lane)));
        let Some(changes) = changes.reduce(|a, b| e.ori(a, b)) else {
            return e.bool(false);
        };
        let any = e.intrinsic("llvm.vector.reduce.or", &[changes], e.ty(Scalar::I64));
        e.cmpi(Ne, any, e.i64(0))
    }

    fn lanes(&self) -> usize {
        1 << self
            .instruction
            .layout(Operand::Accumulator)
            .lane_bits
            .len()
    }

    fn holders(&self, role: Operand) -> Holders {
        let layout = self.instruction.layout(role);
        let all = (0..self.lanes())
            .flat_map(|lane| (0..layout.elements.len()).map(move |element| (lane, element)));
        all.rev()
            .filter_map(|holder| Some((layout.position(holder.0, holder.1)?, holder)))
            .collect()
    }

    /// A lane's fragment in the array that the parameter `index` points to.
    fn address(&self, e: &Emitter, index: usize, role: Operand, lane: usize) -> Value {
        let bytes = lane as u64 * stride(self.types[role as usize]);
        e.offset(e.entry().argument(index), e.i64(bytes as i64))
    }

    fn load(&self, e: &Emitter, role: Operand, lane: usize) -> Value {
        let index = if role == Operand::Accumulator { 2 } else { 0 };
        e.load(
            self.address(e, index, role, lane),
            self.types[role as usize],
            &AccessOptions::aligned(2),
        )
    }

    /// Some elements of a matrix as one vector.
    fn line(
        &self,
        e: &Emitter,
        role: Operand,
        holders: &Holders,
        positions: impl Iterator<Item = Position>,
    ) -> Value {
        let holders: Vec<_> = positions.map(|position| holders[&position]).collect();
        let pieces = holders.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let elements = self.unpack(e, role, self.load(e, role, run[0].0));
            e.shuffle(elements, elements, run.iter().map(|(_, element)| *element))
        });
        e.concat(&pieces.collect::<Vec<_>>())
    }

    /// To `f32`, unless the elements are integer sums.
    fn widen(&self, e: &Emitter, role: Operand, line: Value) -> Value {
        let is_alternate = || self.alternate[role as usize];
        match (e.element(line), self.instruction.format) {
            (Scalar::I8, Format::F8) => {
                let format = if is_alternate() {
                    Scalar::F8E5M2
                } else {
                    Scalar::F8E4M3
                };
                values::convert(e, line, format, Scalar::F32)
            }
            (Scalar::I8, _) => e.sitofp(e.resize(line, Scalar::I32, !is_alternate()), Scalar::F32),
            (Scalar::I16, _) => values::convert(e, line, Scalar::BF16, Scalar::F32),
            (Scalar::I32, _) => line,
            (format, _) => values::convert(e, line, format, Scalar::F32),
        }
    }

    /// Gives each element of a packed factor a byte.
    fn unpack(&self, e: &Emitter, role: Operand, fragment: Value) -> Value {
        if role == Operand::Accumulator || self.instruction.format.bits() > 8 {
            return fragment;
        }
        let count = stride(fragment.mlir_type()) as usize;
        let bytes = e.bitcast(fragment, e.vector_ty(count, Scalar::I8));
        if self.instruction.format != Format::I4 {
            return bytes;
        }
        let four = e.int_like(bytes, 4);
        let [low, high] = [e.shli(bytes, four), bytes].map(|it| {
            if self.alternate[role as usize] {
                e.shrui(it, four)
            } else {
                e.shrsi(it, four)
            }
        });
        e.shuffle(low, high, (0..count).flat_map(|byte| [byte, count + byte]))
    }

    /// Adds the products to the columns `c`, whose numbers are `tile`.
    fn accumulate(&self, e: &Emitter, [a, b]: [Value; 2], tile: &[i64], c: &[Value]) -> Vec<Value> {
        let MatrixInstruction {
            m,
            k,
            format,
            accumulator,
            ..
        } = self.instruction;
        let ty = e.vector_ty(m as usize, Scalar::F32);
        let zeros = vec![e.constant(ty, Literal::Float(0.0)); c.len()];
        let starts = if accumulator.is_float() { c } else { &zeros };
        let sums = e.count([e.i64(0), e.i64(k), e.i64(1)], starts, |e, at, sums| {
            let a = e.load(
                e.offset(a, e.muli(at, e.i64(4 * m))),
                ty,
                &AccessOptions::aligned(64),
            );
            let b = e.offset(b, e.muli(at, e.i64(4)));
            let add = |(column, sum): (&i64, &Value)| {
                let b = e.load(
                    e.offset(b, e.i64(4 * k * column)),
                    e.ty(Scalar::F32),
                    &AccessOptions::aligned(4),
                );
                // A product that is exact needs no fused instruction, which not every CPU has.
                let fused = if matches!(format, Format::F32 | Format::BF16) {
                    "llvm.fma"
                } else {
                    "llvm.fmuladd"
                };
                e.intrinsic(fused, &[a, e.splat(b, m as usize), *sum], ty)
            };
            tile.iter().zip(sums).map(add).collect()
        });
        let finish = |(sum, &c): (Value, &Value)| match accumulator {
            Scalar::I32 if self.saturate => e.intrinsic(
                "llvm.sadd.sat",
                &[c, e.fptosi(sum, accumulator)],
                c.mlir_type(),
            ),
            Scalar::I32 => e.addi(c, e.fptosi(sum, accumulator)),
            _ => values::convert(e, sum, Scalar::F32, accumulator),
        };
        sums.into_iter().zip(c).map(finish).collect()
    }

    /// Writes the fragments of the lanes that start in a column, where `sums` start too. Their
    /// padding is that of C.
    fn store_column(&self, e: &Emitter, sums: &[Value], rows: &[i64], column: i64) {
        let layout = self.instruction.layout(Operand::Accumulator);
        let further = layout.elements.iter().flatten().map(|it| it[1] as usize);
        let width = further.max().unwrap_or(0) + 1;
        for lane in (0..self.lanes())
            .filter(|lane| layout.position(*lane, 0).is_some_and(|it| it[1] == column))
        {
            let sum = e.concat(&sums[..width]);
            let source = |element| match layout.position(lane, element) {
                Some([row, own]) => {
                    let index = rows.iter().position(|it| *it == row);
                    (own - column) as usize * rows.len() + index.expect("all rows are listed")
                }
                None => width * rows.len() + element,
            };
            let padding = if layout.elements.contains(&None) {
                self.load(e, Operand::Accumulator, lane)
            } else {
                sum
            };
            let fragment = e.shuffle(sum, padding, (0..layout.elements.len()).map(source));
            e.store(
                fragment,
                self.address(e, 3, Operand::Accumulator, lane),
                &AccessOptions::aligned(2),
            );
        }
    }
}
