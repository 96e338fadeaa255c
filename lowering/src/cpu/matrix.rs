//! A matrix instruction as a function on the arrays of a wave, generated from its lane layouts.
//!
//! A lane holds part of one or two rows of A, or columns of B or C. So the function works on
//! columns: it transposes A, and adds column k of A times `B[k][n]` to column n of the sum.
//! All of it is done in `f32`, in increasing k. That is exact for the integer formats too, whose
//! products sum to less than 2^24.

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

    /// Defines `bool name(const A *, const B *, const C *, C *)`, which returns whether the lanes that
    /// must hold copies of the factors differ.
    pub fn define(&self, machine: &dyn Machine, module: Builder, name: &str, isa: &Isa) {
        let parameters = [foreign::pointer_type(module.ctx(), 0); 4];
        let (op, block) = symbols::define(
            module,
            name,
            Linkage::Internal,
            &parameters,
            Some(module.ctx().scalar_type(Scalar::I1)),
        );
        symbols::mark_noalias(op, parameters.iter().map(|_| true));
        op.set_named_attr("no_inline", Some(module.ctx().unit()));
        let function = Function::new(machine, block);
        let e = function.emitter(Builder::at_end(block, module.loc));

        let MatrixInstruction { m, n, k, .. } = self.instruction;
        let [lhs, rhs, sums] =
            [Operand::Lhs, Operand::Rhs, Operand::Accumulator].map(|role| self.holders(role));
        // With the rows in the order of their holders, a column of C is read with no shuffle.
        let mut rows: Vec<i64> = (0..m).collect();
        rows.sort_by_key(|row| sums[&[*row, 0]]);
        let a = rows
            .iter()
            .map(|&row| self.line(&e, Operand::Lhs, &lhs, (0..k).map(|at| [row, at])));
        let a = spill(&e, &transpose(&e, a.collect()));
        let b =
            (0..n).map(|column| self.line(&e, Operand::Rhs, &rhs, (0..k).map(|at| [at, column])));
        let b = spill(&e, &b.collect::<Vec<_>>());

        let columns: Vec<i64> = (0..n).collect();
        for tile in columns.chunks((isa.accumulator_bytes / (4 * m as usize)).max(1)) {
            let c: Vec<_> = (tile.iter())
                .map(|&column| {
                    self.line(
                        &e,
                        Operand::Accumulator,
                        &sums,
                        rows.iter().map(|row| [*row, column]),
                    )
                })
                .collect();
            let sums = self.accumulate(&e, [a, b], tile, &c);
            for (index, &column) in tile.iter().enumerate() {
                self.store_column(&e, &sums[index..], &rows, column);
            }
        }
        e.op("llvm.return", &[self.copies_differ(&e)], &[], &[]);
    }

    /// On RDNA3 the high bits of the lane select no other elements, and hardware reads from any copy.
    fn copies_differ(&self, e: &Emitter) -> Value {
        let mut differ = e.bool(false);
        for role in [Operand::Lhs, Operand::Rhs] {
            let bits = &self.instruction.layout(role).lane_bits;
            let period = 1 << bits.iter().take_while(|step| **step != [0, 0]).count();
            let ty = e.vector_ty(
                period * stride(self.types[role as usize]) as usize / 8,
                Scalar::I64,
            );
            let load = |lane| {
                e.load(
                    self.address(e, role as usize, lane),
                    ty,
                    &AccessOptions::aligned(8),
                )
            };
            let changes = (period..self.lanes())
                .step_by(period)
                .map(|lane| e.xori(load(0), load(lane)));
            if let Some(changes) = changes.reduce(|a, b| e.ori(a, b)) {
                let any = e.intrinsic("llvm.vector.reduce.or", &[changes], e.ty(Scalar::I64));
                differ = e.ori(differ, e.cmpi(Ne, any, e.i64(0)));
            }
        }
        differ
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
    fn address(&self, e: &Emitter, index: usize, lane: usize) -> Value {
        let bytes = lane as u64 * stride(self.types[index.min(2)]);
        e.offset(e.entry().argument(index), e.i64(bytes as i64))
    }

    fn load(&self, e: &Emitter, role: Operand, lane: usize) -> Value {
        e.load(
            self.address(e, role as usize, lane),
            self.types[role as usize],
            &AccessOptions::aligned(2),
        )
    }

    /// Some elements of a matrix as one vector, of `f32` unless they are integer sums.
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
        let line = e.concat(&pieces.collect::<Vec<_>>());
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
                self.address(e, 3, lane),
                &AccessOptions::aligned(2),
            );
        }
    }
}

/// Vectors that, end to end, hold the columns of the matrix with these rows. Their number is a
/// power of two. Each round interleaves the first half of the matrix with the second.
fn transpose(e: &Emitter, mut rows: Vec<Value>) -> Vec<Value> {
    let (half, width) = (rows.len() / 2, e.lanes(rows[0]).expect("a row is a vector"));
    for _ in 0..rows.len().ilog2() {
        let zipped = |index: usize| {
            let start = index % 2 * width / 2;
            let lanes = (start..start + width / 2).flat_map(|lane| [lane, width + lane]);
            e.shuffle(rows[index / 2], rows[half + index / 2], lanes)
        };
        rows = (0..rows.len()).map(zipped).collect();
    }
    rows
}

/// Stores vectors end to end on the stack.
fn spill(e: &Emitter, vectors: &[Value]) -> Value {
    let bytes = stride(vectors[0].mlir_type());
    let start = e.alloca(bytes * vectors.len() as u64, 64, 0);
    for (index, vector) in (0..).zip(vectors) {
        e.store(
            *vector,
            e.offset(start, e.i64(index * bytes as i64)),
            &AccessOptions::aligned(bytes.min(64)),
        );
    }
    start
}
