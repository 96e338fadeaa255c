//! Plans which matrices become fragments.
//!
//! A matrix is a `!gpu.mma_matrix`, or a vector of two axes that reaches a `vector.contract`. The
//! matrices that meet in ops form a chain. It becomes fragments as a whole, for one instruction, if
//! none of its ops depends on which invocation holds an element.

use crate::stock::{self, Matrix};
use loom_dialects::{Op, Scalar, Value, words::Role};
use loom_lowering::matrix::{Format, MatrixInstruction, Operand, instructions_of};
use loom_processors::MatrixUnit;
use rustc_hash::{FxHashMap, FxHashSet};

/// How a value is cut into fragments, which are listed row by row.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub role: Role,
    /// Whether the value is the transpose of the matrix that the fragments hold.
    pub is_transposed: bool,
    /// How many fragments lie along each axis.
    pub counts: [i64; 2],
    /// The rows and columns of one.
    pub tile: [i64; 2],
    /// The elements that a lane holds of one.
    pub length: i64,
    /// The inner extent of the instruction, and the elements that a lane holds of each factor.
    depth: i64,
    factor_length: i64,
}

impl Tiling {
    pub fn count(self) -> usize {
        (self.counts[0] * self.counts[1]) as usize
    }
}

#[derive(Default)]
pub struct Plan(FxHashMap<Value, Tiling>);

/// A value in a role, and whether it is transposed there.
type Member = (Value, Role, bool);

/// `sum + lhs x rhs`.
pub struct Product {
    pub factors: [Factor; 2],
    pub sum: Value,
}

#[derive(Clone, Copy)]
pub struct Factor {
    /// The value before any op that only widens it.
    pub value: Value,
    operand: Value,
    is_transposed: bool,
    pub is_unsigned: bool,
}

/// The shape and the element of a matrix.
fn matrix(value: Value) -> Option<([i64; 2], Scalar)> {
    if let Some(matrix) = Matrix::of(value.mlir_type()) {
        return Some((matrix.shape, matrix.element));
    }
    let shape = value.mlir_type().builtin_shape()?;
    match (&shape.extents[..], shape.layout) {
        ([Some(rows), Some(columns)], None) => Some(([*rows, *columns], shape.element.scalar()?)),
        _ => None,
    }
}

/// Whether all elements are one scalar. Such a value joins no chain, since it is easily made in any form.
pub fn is_splat(value: Value) -> bool {
    value.defining_op().is_some_and(|op| match op.name() {
        "gpu.subgroup_mma_constant_matrix" | "ub.poison" => true,
        "vector.broadcast" => op.operand(0).mlir_type().scalar().is_some(),
        "arith.constant" => (op.named_attr("value").and_then(|it| it.dense_literals()))
            .is_some_and(|literals| literals.len() == 1),
        _ => false,
    })
}

impl Factor {
    fn of(operand: Value, is_transposed: bool) -> Self {
        let is_widening =
            |op: &Op| ["arith.extf", "arith.extsi", "arith.extui"].contains(&op.name());
        let widening = operand.defining_op().filter(is_widening);
        let is_unsigned = Matrix::of(operand.mlir_type()).is_some_and(|it| it.is_unsigned);
        Self {
            value: widening.map_or(operand, |op| op.operand(0)),
            operand,
            is_transposed,
            is_unsigned: is_unsigned || widening.is_some_and(|op| op.name() == "arith.extui"),
        }
    }
}

impl Product {
    /// `None` for another op, and for a contraction that is no product of two matrices.
    pub fn of(op: Op) -> Option<Self> {
        let factor = |position, is_transposed| Factor::of(op.operand(position), is_transposed);
        let factors = match op.name() {
            "gpu.subgroup_mma_compute" => [factor(0, false), factor(1, false)],
            "vector.contract" if stock::enum_case(op, "kind").is_none_or(|it| it == "add") => {
                let maps = op.named_attr("indexing_maps")?.elements()?;
                let maps = Vec::from_iter(maps.map(stock::map_results));
                let ([m, n], 3) = (
                    &maps[2][..],
                    op.named_attr("iterator_types")?.elements()?.len(),
                ) else {
                    return None;
                };
                let k = &Some(3 - (*m)? - (*n)?);
                let find = |rows: &Option<usize>, columns: &Option<usize>| {
                    (0..2).find_map(|position| match &maps[position][..] {
                        [a, b] if (a, b) == (rows, columns) => Some(factor(position, false)),
                        [a, b] if (b, a) == (rows, columns) => Some(factor(position, true)),
                        _ => None,
                    })
                };
                [find(m, k)?, find(k, n)?]
            }
            _ => return None,
        };
        let sum = op.operand(2);
        Some(Self { factors, sum })
    }

    /// Those of the factors, given that of the sum.
    pub fn tilings(&self, sum: Tiling) -> [Tiling; 2] {
        let lhs = self.factors[0];
        let inner = matrix(lhs.operand).map_or(0, |it| it.0[usize::from(!lhs.is_transposed)]);
        [(0, Role::Lhs), (1, Role::Rhs)].map(|(side, role)| {
            let (mut tiling, other) = (sum, 1 - side);
            (tiling.role, tiling.is_transposed) = (role, self.factors[side].is_transposed);
            (tiling.counts[other], tiling.tile[other]) = (inner / sum.depth, sum.depth);
            tiling.length = sum.factor_length;
            tiling
        })
    }

    fn fits(&self, instruction: &MatrixInstruction) -> bool {
        let is_right = |factor: &Factor| {
            let format = matrix(factor.value).and_then(|it| Format::of(it.1));
            format == Some(instruction.format)
                && (!factor.is_unsigned || instruction.has_integer_modes)
        };
        // A widened factor has the type of the sum, or else the product would round or wrap in between.
        let sum = matrix(self.sum).map(|it| it.1);
        let is_exact =
            |it: &Factor| it.value == it.operand || matrix(it.operand).map(|it| it.1) == sum;
        sum == Some(instruction.accumulator)
            && self.factors.iter().all(|it| is_right(it) && is_exact(it))
    }
}

/// Whether the op treats each element by itself, and is harmless on the padding of a fragment.
pub fn is_elementwise(op: Op) -> bool {
    let (dialect, name) = op.name().split_once('.').unwrap_or_default();
    let divides_integers = ["div", "rem"].iter().any(|it| name.contains(it)) && name.ends_with('i');
    let is_arithmetic = ["arith", "math"].contains(&dialect) && name != "constant";
    (is_arithmetic && !divides_integers) || op.name() == "gpu.subgroup_mma_elementwise"
}

#[derive(Default)]
struct Chain {
    members: FxHashMap<Value, (Role, bool)>,
    ops: FxHashSet<Op>,
}

impl Chain {
    fn of(seed: Op) -> Option<Self> {
        let mut chain = Self::default();
        let first = match Product::of(seed) {
            Some(_) => (seed.result(0), Role::Init, false),
            None => {
                let value = seed.results().next()?;
                (value, Matrix::of(value.mlir_type())?.role, false)
            }
        };
        let mut waiting = vec![first];
        while let Some((value, role, is_transposed)) = waiting.pop() {
            matrix(value)?;
            // A `!gpu.mma_matrix` has its role in its type.
            Matrix::of(value.mlir_type())
                .is_none_or(|it| it.role == role)
                .then_some(())?;
            if is_splat(value) {
                continue;
            }
            match chain.members.insert(value, (role, is_transposed)) {
                Some(earlier) if earlier == (role, is_transposed) => continue,
                Some(_) => return None,
                None => {}
            }
            let member = (value, role, is_transposed);
            let (owner, column) = match value.defining_op() {
                Some(op) => (op, Some(value.position())),
                None => (value.block()?.parent_op()?, value.position().checked_sub(1)),
            };
            waiting.extend(chain.partners(owner, column, member)?);
            for (op, position) in value.uses() {
                let (op, column) = match op.name() {
                    "scf.yield" => (op.parent()?, Some(position)),
                    _ => (op, position.checked_sub(3)),
                };
                waiting.extend(chain.partners(op, column, member)?);
            }
        }
        Some(chain)
    }

    /// The values that `op` ties to a member. `column` is its place among the results of a loop or a branch.
    fn partners(&mut self, op: Op, column: Option<usize>, member: Member) -> Option<Vec<Member>> {
        let (value, role, is_transposed) = member;
        let alike = |it: Value| (it, role, is_transposed);
        self.ops.insert(op);
        op.parent()
            .is_none_or(|it| it.name() != "vector.mask")
            .then_some(())?;
        if let Some(Product { factors, sum }) = Product::of(op) {
            let factors = factors.into_iter().zip([Role::Lhs, Role::Rhs]);
            let factors = factors.map(|(it, role)| (it.operand, role, it.is_transposed));
            return Some(
                factors
                    .chain([sum, op.result(0)].map(|it| (it, Role::Init, false)))
                    .collect(),
            );
        }
        let matrices = || {
            op.operands()
                .chain(op.results())
                .filter(|it| matrix(*it).is_some())
        };
        Some(match op.name() {
            "gpu.subgroup_mma_load_matrix" | "gpu.subgroup_mma_store_matrix" => Vec::new(),
            "vector.transfer_read" | "vector.transfer_write" => {
                let is_masked = stock::segments(op).last().is_some_and(|it| !it.is_empty());
                let is_inside = stock::integers(op, "in_bounds") == [1, 1];
                (is_inside && !is_masked).then(Vec::new)?
            }
            "vector.transpose" if stock::integers(op, "permutation") == [1, 0] => {
                let other = matrices().find(|it| *it != value)?;
                vec![(other, role, !is_transposed)]
            }
            "scf.for" | "scf.if" => {
                let column = column?;
                let blocks = || op.regions().filter_map(|region| region.entry());
                let yielded = blocks().filter_map(|block| Some(block.last()?.operand(column)));
                let mut values = Vec::from_iter(yielded.chain([op.result(column)]));
                if op.name() == "scf.for" {
                    values.extend([
                        op.operand(3 + column),
                        blocks().next()?.argument(1 + column),
                    ]);
                }
                values.into_iter().map(alike).collect()
            }
            _ if is_thread_local(op) || is_elementwise(op) => matrices().map(alike).collect(),
            _ => return None,
        })
    }

    fn tilings(&self, instruction: &MatrixInstruction, lanes: u32) -> Option<Vec<(Value, Tiling)>> {
        let tiling = |value: Value, role: Role, is_transposed: bool| {
            let (mut shape, _) = matrix(value)?;
            shape.rotate_left(is_transposed.into());
            let tile = instruction.shape(role.into());
            (shape[0] % tile[0] == 0 && shape[1] % tile[1] == 0).then_some(Tiling {
                role,
                is_transposed,
                counts: [shape[0] / tile[0], shape[1] / tile[1]],
                tile,
                depth: instruction.k,
                factor_length: instruction.layout(Operand::Lhs).elements.len() as i64,
                length: instruction.layout(Operand::from(role)).elements.len() as i64,
            })
        };
        let suits = |op: &Op| match Product::of(*op) {
            Some(product) => {
                let [lhs, _] = product.factors;
                product.fits(instruction)
                    && tiling(lhs.operand, Role::Lhs, lhs.is_transposed).is_some()
            }
            // It counts on each element being held once, by one of so many lanes.
            None if is_thread_local(*op) => op.operands().all(|value| {
                let own = Matrix::of(value.mlir_type()).map(|it| tiling(value, it.role, false));
                own.is_none_or(|own| {
                    own.is_some_and(|it| it.length * i64::from(lanes) == it.tile[0] * it.tile[1])
                })
            }),
            None => true,
        };
        self.ops.iter().all(suits).then_some(())?;
        let members = self.members.iter();
        members
            .map(|(&value, &(role, flips))| Some((value, tiling(value, role, flips)?)))
            .collect()
    }
}

fn is_thread_local(op: Op) -> bool {
    op.name().starts_with("gpu.subgroup_mma_") && op.name().ends_with("_thread_local")
}

impl Plan {
    /// `seeds` are the ops that load or multiply matrices. They are written for subgroups of `warp`.
    pub fn of(seeds: &[Op], unit: Option<MatrixUnit>, lanes: u32, warp: u32) -> Self {
        let mut instructions = instructions_of(unit, lanes);
        instructions.sort_by_key(|it| (it.m, -it.k));
        let mut plan = Self::default();
        for &seed in seeds {
            let chain = (plan.get(seed.result(0)).is_none()).then(|| Chain::of(seed));
            let Some(chain) = chain.flatten() else {
                continue;
            };
            let tilings = instructions.iter().find_map(|it| chain.tilings(it, warp));
            plan.0.extend(tilings.into_iter().flatten());
        }
        plan
    }

    pub fn get(&self, value: Value) -> Option<Tiling> {
        self.0.get(&value).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
