//! Matrix products on the device's cooperative matrices.
//!
//! Vulkan does not say which lane holds which element of one, and Loom does. So a fragment becomes a
//! matrix, and a matrix a fragment, by way of workgroup memory. Most of that then falls away: sums stay a
//! matrix from one product to the next, also across loops, and a factor is read from where it was loaded.

use super::{
    marker::{Marker, Markers, Multiplication},
    primitive::{Primitive, Shape, matrix_type},
    products::{is_first_holder, lane_share, words_of},
    scratch::{Scratch, store_word},
};
use crate::{
    emit::{AccessOptions, Emitter},
    lowered::{Effect, ops_where, terminator, uncast},
    matrix::{Format, Operand, Position},
    values,
};
use loom_dialects::{Builder, Op, Region, Scalar, Value};
use loom_processors::vulkan::{Elements, Fact, Facts};
use rustc_hash::FxHashMap;
use std::{iter::successors, rc::Rc};

/// The attribute of a branch or a loop that the lanes of a subgroup take alike.
pub const UNIFORM: &str = "uniform";

const ROLES: [Operand; 3] = [Operand::Lhs, Operand::Rhs, Operand::Accumulator];

impl Multiplication {
    /// What the device would multiply. Narrower factors are widened, which is exact.
    fn elements(&self) -> Option<Elements> {
        match (self.instruction.format, self.instruction.accumulator) {
            (Format::F16 | Format::F8, Scalar::F32) => Some(Elements::HalvesToSingles),
            (Format::F16, Scalar::F16) => Some(Elements::Halves),
            _ if self.saturate => None,
            (Format::I8, _) if self.alternate == [false; 2] => Some(Elements::SignedBytes),
            (Format::I4, _) => Some(Elements::SignedBytes),
            _ => None,
        }
    }

    pub fn is_offered(&self, facts: Facts) -> bool {
        let it = &self.instruction;
        (self.elements()).is_some_and(|types| facts.has(Fact::Matrix([it.m, it.n, it.k], types)))
    }

    fn shape(&self, role: Operand) -> Shape {
        let [rows, columns] = self.instruction.shape(role).map(|it| it as i32);
        let element = match (role, self.instruction.accumulator) {
            (Operand::Accumulator, sums) => sums,
            (_, Scalar::I32) => Scalar::I8,
            _ => Scalar::F16,
        };
        Shape {
            element,
            rows,
            columns,
            role: role as i32,
        }
    }

    /// Whether an operand has the elements of its matrix, or else narrower ones.
    fn is_as_wide(&self, role: Operand) -> bool {
        role == Operand::Accumulator || matches!(self.instruction.format, Format::F16 | Format::I8)
    }

    /// A factor with the elements of its matrix.
    fn widened(&self, e: &Emitter, side: usize, factor: Value) -> Value {
        let count = 4 * e.lanes(factor).unwrap_or(1);
        let bytes = || e.bitcast(factor, e.vector_ty(count, Scalar::I8));
        match (self.instruction.format, self.alternate[side]) {
            (Format::F8, true) => values::convert(e, bytes(), Scalar::F8E5M2, Scalar::F16),
            (Format::F8, false) => values::convert(e, bytes(), Scalar::F8E4M3, Scalar::F16),
            (Format::I4, is_unsigned) => values::unpack(e, factor, 4, !is_unsigned, Scalar::I8),
            _ => factor,
        }
    }
}

struct Rewriter<'a> {
    e: Emitter<'a>,
    markers: &'a Markers,
}

/// Replaces each product for which `is_offered` holds. With `in_lockstep`, all lanes are known to run
/// whatever holds a product.
pub fn rewrite(
    e: &Emitter,
    (function, in_lockstep): (Op, bool),
    markers: &Markers,
    is_offered: impl Fn(&Multiplication) -> bool,
) {
    let rewriter = Rewriter { e: *e, markers };
    let mut products = markers.all_in(function);
    products.retain(|it| matches!(&it.1, Marker::Product(product) if is_offered(product)));
    for (op, marker) in &products {
        if let Marker::Product(product) = marker {
            rewriter.multiply(*op, product);
        }
    }
    if products.is_empty() {
        return;
    }
    let is_together = |op: &Op| {
        let mut outer = successors(Some(*op), |it| it.parent()).take_while(|it| *it != function);
        in_lockstep || outer.all(|it| it.named_attr(UNIFORM).is_some())
    };
    let controls = ops_where(function, |op| {
        matches!(op.mlir_name(), "scf.for" | "scf.if")
    });
    // Inner ones come first.
    for op in controls.into_iter().rev().filter(is_together) {
        (0..op.result_count()).for_each(|index| rewriter.carry(op, index));
    }
    // A factor of several products is made a matrix once.
    let mut made = FxHashMap::default();
    for (op, marker) in markers.all_in(function) {
        let Marker::ToMatrix(product, shape) = marker else {
            continue;
        };
        let (fragment, format) = (uncast(op.operand(0)), product.instruction.format);
        let key = (
            op.parent_block(),
            fragment,
            shape.fields(),
            format,
            product.alternate,
        );
        let known = || rewriter.known_matrix(fragment, &product, shape);
        let matrix = *made
            .entry(key)
            .or_insert_with(|| known().unwrap_or(op.result(0)));
        if matrix != op.result(0) {
            op.replace_with(&[matrix]);
        }
    }
}

/// Moves the load of a factor down to where it becomes a matrix, which saves its registers until then.
/// A driver cannot do that, since each conversion writes workgroup memory.
pub fn sink_loads(function: Op, markers: &Markers) {
    let is_conversion = |it: &(Op, Marker)| matches!(it.1, Marker::ToMatrix(..));
    for (op, _) in markers.all_in(function).into_iter().filter(is_conversion) {
        let source = |user: &Op| {
            let value =
                (*user == op || user.mlir_name() == "llvm.bitcast").then(|| user.operand(0))?;
            let maker = value
                .defining_op()
                .filter(|it| it.parent_block() == op.parent_block())?;
            (value.uses().count() == 1).then_some(maker)
        };
        let chain = Vec::from_iter(successors(source(&op), source));
        let Some(load) = chain.last().filter(|it| Effect::of(**it) == Effect::Reads) else {
            continue;
        };
        let mut between = successors(load.next(), |it| it.next()).take_while(|it| *it != op);
        if between.all(|it| ops_where(it, |it| Effect::of(it) == Effect::Writes).is_empty()) {
            chain
                .iter()
                .rev()
                .for_each(|it| _ = Builder::before(op).insert(*it));
        }
    }
}

impl Rewriter<'_> {
    fn to_matrix(
        &self,
        e: &Emitter,
        product: &Rc<Multiplication>,
        shape: Shape,
        fragment: Value,
    ) -> Value {
        let marker = Marker::ToMatrix(product.clone(), shape);
        self.markers.value(e, marker, &[fragment], matrix_type(e))
    }

    fn multiply(&self, op: Op, product: &Rc<Multiplication>) {
        let e = &self.e.at(Builder::before(op));
        let operands = ROLES
            .map(|role| self.to_matrix(e, product, product.shape(role), op.operand(role as usize)));
        let sums = Primitive::MatrixProduct.value(e, &[], &operands, matrix_type(e));
        let (shape, given) = (product.shape(Operand::Accumulator), op.operand(2));
        let marker = Marker::FromMatrix(product.clone(), shape);
        let new = self.markers.value(e, marker, &[sums], given.mlir_type());
        // Padding stays as it was.
        let elements = &product.instruction.layout(Operand::Accumulator).elements;
        let source =
            |(index, it): (usize, &Option<Position>)| index + it.map_or(elements.len(), |_| 0);
        op.replace_with(&[e.shuffle(new, given, elements.iter().enumerate().map(source))]);
    }

    fn as_sums(&self, fragment: Value) -> Option<(Rc<Multiplication>, Shape)> {
        match self.markers.of(fragment.defining_op()?)? {
            Marker::FromMatrix(product, shape) => Some((product, shape)),
            _ => None,
        }
    }

    /// Has a loop or a branch pass on a matrix, where it passes on the fragment of one.
    fn carry(&self, op: Op, index: usize) {
        let ends = Vec::from_iter(op.regions().filter_map(Region::entry).map(terminator));
        let is_made_inside = |it: &Value| it.defining_op().is_some_and(|maker| op.contains(maker));
        let given = ends
            .iter()
            .map(|it| it.operand(index))
            .filter(is_made_inside);
        let Some((product, shape)) = given.into_iter().find_map(|it| self.as_sums(it)) else {
            return;
        };
        let pass = |user: Op, position: usize| {
            let e = self.e.at(Builder::before(user));
            user.set_operand(
                position,
                self.to_matrix(&e, &product, shape, user.operand(position)),
            );
        };
        let receive = |value: Value, at: Builder| {
            let (e, uses) = (self.e.at(at), Vec::from_iter(value.uses()));
            let marker = Marker::FromMatrix(product.clone(), shape);
            let fragment = self.markers.value(&e, marker, &[value], value.mlir_type());
            value.set_mlir_type(matrix_type(&e));
            (uses.into_iter()).for_each(|(user, position)| user.set_operand(position, fragment));
        };
        ends.iter().for_each(|end| pass(*end, index));
        if op.mlir_name() == "scf.for" {
            let body = op.region(0).entry().expect("a loop has a body");
            pass(op, 3 + index);
            receive(body.argument(1 + index), Builder::at_start(body, op.loc()));
        }
        receive(op.result(index), Builder::after(op));
    }

    /// The matrix of a fragment, if it can be had with no exchange.
    fn known_matrix(
        &self,
        fragment: Value,
        product: &Multiplication,
        shape: Shape,
    ) -> Option<Value> {
        let (op, role) = (fragment.defining_op()?, ROLES[shape.role as usize]);
        let e = &self.e.at(Builder::after(op));
        match self.markers.of(op) {
            Some(Marker::FromMatrix(_, own)) if own == shape => Some(op.operand(0)),
            Some(Marker::Tile {
                role: own,
                shape: extents,
                bits,
                is_row_major,
            }) if (own, extents, bits)
                == (role, product.instruction.shape(role), shape.element.bits())
                && product.is_as_wide(role) =>
            {
                Some(load(e, shape, [op.operand(1), op.operand(2)], is_row_major))
            }
            _ if e.element(fragment) == shape.element
                && product.is_as_wide(role)
                && op.mlir_name() == "arith.constant" =>
            {
                let [only] = op.named_attr("value")?.dense_literals()?[..] else {
                    return None;
                };
                let scalar = e.constant(e.ty(shape.element), only);
                Some(Primitive::MatrixSplat.value(e, &shape.fields(), &[scalar], matrix_type(e)))
            }
            _ => None,
        }
    }
}

fn load(e: &Emitter, shape: Shape, place: [Value; 2], is_row_major: bool) -> Value {
    let fields = [&shape.fields()[..], &[is_row_major.into()]].concat();
    Primitive::MatrixLoad.value(e, &fields, &place, matrix_type(e))
}

/// The bytes from one line of a matrix to the next. Those of a right factor are its columns.
fn pitch(shape: Shape) -> i64 {
    let length = if shape.role == 1 {
        shape.rows
    } else {
        shape.columns
    };
    i64::from(length) * i64::from(shape.element.bytes())
}

fn byte_of(shape: Shape, [row, column]: Position) -> i64 {
    let [line, place] = if shape.role == 1 {
        [column, row]
    } else {
        [row, column]
    };
    line * pitch(shape) + place * i64::from(shape.element.bytes())
}

/// The matrix of a fragment.
pub fn gather(
    e: &Emitter,
    scratch: &mut Scratch,
    (product, shape): (&Multiplication, Shape),
    fragment: Value,
) -> Value {
    let role = ROLES[shape.role as usize];
    let (layout, round) = (product.instruction.layout(role), scratch.open(e));
    let start = scratch.of_subgroup(e, &round);
    let own = e.offset(
        start,
        lane_share(e, layout, scratch.flat, |it| byte_of(shape, it)),
    );
    let at = |e: &Emitter, position: Position| e.offset(own, e.i32(byte_of(shape, position)));
    e.when(is_first_holder(e, layout, scratch.flat), |e| {
        if role == Operand::Accumulator {
            let options = AccessOptions::aligned(shape.element.bytes().into());
            let held = e.scalars(fragment).into_iter().zip(&layout.elements);
            let held = held.filter_map(|(element, position)| Some((element, (*position)?)));
            return held
                .for_each(|(element, position)| e.store(element, at(e, position), &options));
        }
        let words = words_of(e, product.widened(e, role as usize, fragment));
        let firsts = layout
            .elements
            .iter()
            .flatten()
            .step_by(layout.elements.len() / words.len());
        words
            .into_iter()
            .zip(firsts)
            .for_each(|(word, first)| store_word(e, word, at(e, *first)));
    });
    scratch.meet(e);
    let matrix = load(e, shape, [start, e.i32(pitch(shape))], role != Operand::Rhs);
    scratch.close(e, round);
    matrix
}

/// The fragment of a matrix of sums. Its padding is zero.
pub fn scatter(
    e: &Emitter,
    scratch: &mut Scratch,
    (product, shape): (&Multiplication, Shape),
    matrix: Value,
) -> Value {
    let (layout, round) = (
        product.instruction.layout(Operand::Accumulator),
        scratch.open(e),
    );
    let start = scratch.of_subgroup(e, &round);
    Primitive::MatrixStore.emit(e, &[], &[matrix, start, e.i32(pitch(shape))], &[]);
    scratch.meet(e);
    let own = e.offset(
        start,
        lane_share(e, layout, scratch.flat, |it| byte_of(shape, it)),
    );
    let options = AccessOptions::aligned(shape.element.bytes().into());
    let elements = layout.elements.iter().map(|position| match position {
        Some(it) => e.load(
            e.offset(own, e.i32(byte_of(shape, *it))),
            e.ty(shape.element),
            &options,
        ),
        None => e.int(shape.element, 0),
    });
    let fragment = e.vector_of(&Vec::from_iter(elements));
    scratch.close(e, round);
    fragment
}
