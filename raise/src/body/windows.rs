//! A memref is no value in Loom. It is a window on a buffer, whose offset, extents and strides are
//! tracked here through the ops that make one memref of another.

use super::{
    Raiser,
    emit::{shape_of, term},
};
use crate::{Raised, refusal, stock, unsupported};
use loom_dialects::{
    Attachment, EncodingRole, Field, Kind, Literal, Op, Scalar, Shaped, ShapedKind, Term, Terms,
    Ty, Value,
    ir::StridedLayout,
    words::{IntPredicate, Space},
};
use std::rc::Rc;

/// One element of a memref.
#[derive(Clone)]
pub struct Cell {
    pub scalar: Scalar,
    /// The shape, if it is a vector. These are further axes of the view.
    pub lanes: Vec<i64>,
}

impl Cell {
    pub fn of(scalar: Scalar) -> Self {
        let lanes = Vec::new();
        Self { scalar, lanes }
    }

    /// The shape with the padding that LLVM gives each row of a vector.
    fn padded(&self) -> Vec<i64> {
        let mut shape = self.lanes.clone();
        (shape.last_mut().into_iter()).for_each(|it| *it = (*it as u64).next_power_of_two() as i64);
        shape
    }

    /// How many scalars apart two of them lie.
    fn span(&self) -> i64 {
        self.padded().into_iter().fold(1, i64::saturating_mul)
    }

    pub fn bytes(&self) -> Term {
        Term::Literal(self.span().saturating_mul(self.scalar.bytes().into()))
    }
}

/// Where the elements of a memref lie. The offset and the strides count elements.
#[derive(Clone)]
pub struct Frame {
    pub buffer: Value,
    /// The byte that the offset counts from.
    pub base: Term,
    pub offset: Term,
    pub extents: Terms,
    pub strides: Terms,
    pub cell: Cell,
    /// The bytes from `base` on that may be accessed. Beyond them, a load gives 0 and a store is lost.
    pub limit: Option<Term>,
}

#[derive(Clone)]
pub struct Window {
    frame: Rc<Frame>,
    pub view: Value,
}

impl std::ops::Deref for Window {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        &self.frame
    }
}

/// What the type of a memref says.
pub struct Memref {
    pub extents: Vec<Option<i64>>,
    pub cell: Cell,
    pub layout: StridedLayout,
}

impl Memref {
    pub fn of(value: Value) -> Raised<Self> {
        let shape = value.mlir_type().builtin_shape();
        let shape = shape.and_then(|it| Some((it.extents, it.element, it.layout?)));
        let (extents, element, layout) =
            shape.ok_or_else(|| refusal(value, "has no rank or no strides"))?;
        let element = stock::loom_type(element).and_then(|it| Some((it.element()?, shape_of(&it))));
        let (scalar, lanes) =
            element.ok_or_else(|| refusal(value, "has elements that Loom has no type for"))?;
        let cell = Cell { scalar, lanes };
        Ok(Self {
            extents,
            cell,
            layout,
        })
    }

    /// Where an allocation of this type goes.
    pub fn space(&self) -> Space {
        stock::local_space(self.layout.space).unwrap_or(Space::Private)
    }

    pub fn is_local(&self) -> bool {
        stock::local_space(self.layout.space).is_some()
    }

    fn is_checked(&self) -> bool {
        stock::is_space(self.layout.space, "fat_raw_buffer", 7)
    }

    pub fn check_parameter(&self, value: Value) -> Raised {
        let is_packed = self.cell.scalar == Scalar::I1 && !self.cell.lanes.is_empty();
        match () {
            _ if self.is_checked() => Err(refusal(
                value,
                "is not in global memory, as a parameter must be",
            )),
            _ if is_packed => Err(refusal(value, "packs bits, which a parameter cannot")),
            _ => Ok(()),
        }
    }

    /// The extents, the offset, the strides unless it is dense, and then any limit.
    fn numbers(&self) -> impl Iterator<Item = Option<i64>> {
        let strides = self
            .layout
            .strides
            .iter()
            .filter(|_| !self.layout.is_identity);
        let numbers = self
            .extents
            .iter()
            .chain([&self.layout.offset])
            .chain(strides);
        numbers.copied().chain(self.is_checked().then_some(None))
    }

    /// A buffer, and an index for each of the numbers that is dynamic.
    pub fn part_types(&self) -> Vec<Ty> {
        let dynamic = self.numbers().filter(Option::is_none).map(|_| Ty::INDEX);
        [Ty::Buffer].into_iter().chain(dynamic).collect()
    }
}

impl Raiser<'_> {
    pub(super) fn bytes(&self, count: Term, size: Term) -> Value {
        let offset = |bytes| self.b.constant(Literal::Int(bytes), &Ty::OFFSET);
        match (count, size) {
            (Term::Literal(count), Term::Literal(size)) if count >= 0 => {
                offset(count.saturating_mul(size))
            }
            (_, Term::Literal(size)) => self
                .build(Kind::IndexScale, &[self.index(count), offset(size)])
                .finish_as(&Ty::OFFSET),
            _ => self.bytes(self.multiply(count, size), Term::Literal(1)),
        }
    }

    pub(super) fn dense_strides(&self, extents: &[Term]) -> Terms {
        let mut strides = Terms::from_elem(Term::Literal(1), extents.len());
        for axis in (1..extents.len()).rev() {
            strides[axis - 1] = self.multiply(strides[axis], extents[axis]);
        }
        strides
    }

    /// The whole of a buffer, row by row.
    pub(super) fn dense(&self, buffer: Value, extents: Terms, cell: Cell) -> Frame {
        Frame {
            buffer,
            base: Term::Literal(0),
            offset: Term::Literal(0),
            strides: self.dense_strides(&extents),
            extents,
            cell,
            limit: None,
        }
    }

    /// How many elements after `base` an element lies.
    pub(super) fn position(&self, frame: &Frame, indices: &[Term]) -> Term {
        let steps = indices.iter().zip(&frame.strides);
        steps.fold(frame.offset, |all, (index, stride)| {
            self.add(all, self.multiply(*index, *stride))
        })
    }

    /// The same memory from an element on, with no offset and no axes yet.
    pub(super) fn moved_to(&self, frame: &Frame, indices: &[Term]) -> Frame {
        let skipped = self.multiply(self.position(frame, indices), frame.cell.bytes());
        let less = |limit| {
            let rest = self.apply(Kind::ScalarSubi, &[self.index(limit), self.index(skipped)]);
            let is_before = self.compare_with(IntPredicate::Slt, self.index(skipped), 0);
            term(self.select(is_before, self.index(0), rest))
        };
        Frame {
            base: self.add(frame.base, skipped),
            limit: frame.limit.map(less),
            ..self.dense(frame.buffer, Terms::new(), frame.cell.clone())
        }
    }

    /// Makes the view. `is_dense` promises that the strides are those of its rows.
    pub(super) fn open(&self, frame: Frame, is_dense: bool) -> Window {
        let literals = |shape: &[i64]| Terms::from_iter(shape.iter().map(|it| Term::Literal(*it)));
        let (cell, padded) = (&frame.cell, frame.cell.padded());
        let layout = (!is_dense || padded != cell.lanes).then(|| {
            let outer = frame
                .strides
                .iter()
                .map(|it| self.multiply(*it, Term::Literal(cell.span())));
            // A literal stride may not be negative, and a value may.
            let outer = outer.map(|it| {
                it.constant()
                    .filter(|it| *it < 0)
                    .map_or(it, |_| Term::Value(self.index(it)))
            });
            let strides = Terms::from_iter(outer.chain(self.dense_strides(&literals(&padded))));
            let layout = self
                .b
                .op(Kind::EncodingLayoutStrided)
                .terms(Field::Strides, &strides);
            Attachment::Value(layout.finish_as(&Ty::Encoding(Some(EncodingRole::Layout))))
        });
        let dims = Terms::from_iter(frame.extents.iter().copied().chain(literals(&cell.lanes)));
        let ty = Ty::Shaped(Shaped {
            kind: ShapedKind::View,
            attachment: layout.filter(|_| !dims.is_empty()),
            dims,
            element: cell.scalar,
            align: None,
        });
        let start = match frame.base {
            Term::Literal(0) => self.bytes(frame.offset, cell.bytes()),
            base => self.bytes(
                self.add(base, self.multiply(frame.offset, cell.bytes())),
                Term::Literal(1),
            ),
        };
        let view = self
            .build(Kind::BufferView, &[frame.buffer, start])
            .finish_as(&ty);
        let frame = Rc::new(frame);
        Window { frame, view }
    }

    fn advanced(&self, buffer: Value, bytes: Term) -> Value {
        match bytes {
            Term::Literal(0) => buffer,
            _ => self
                .build(Kind::BufferAdvance, &[buffer, self.index(bytes)])
                .finish_as(&Ty::Buffer),
        }
    }

    pub(super) fn first_byte(&self, frame: &Frame) -> Value {
        self.advanced(frame.buffer, self.moved_to(frame, &[]).base)
    }

    pub(super) fn window_parts(&self, frame: &Frame, ty: &Memref) -> Vec<Value> {
        let strides = frame.strides.iter().filter(|_| !ty.layout.is_identity);
        let own = frame
            .extents
            .iter()
            .chain([&frame.offset])
            .chain(strides)
            .copied();
        let own = own.chain([frame.limit.unwrap_or(Term::Literal(i64::MAX))]);
        let dynamic = ty.numbers().zip(own).filter(|it| it.0.is_none());
        let buffer = self.advanced(frame.buffer, frame.base);
        [buffer]
            .into_iter()
            .chain(dynamic.map(|it| self.index(it.1)))
            .collect()
    }

    pub(super) fn window_of_parts(
        &self,
        ty: &Memref,
        parts: &mut impl Iterator<Item = Value>,
    ) -> Window {
        let mut part = || parts.next().expect("a memref has all its parts");
        let buffer = part();
        let mut numbers = ty
            .numbers()
            .map(|known| known.map_or_else(|| Term::Value(part()), Term::Literal));
        let rank = ty.extents.len();
        let extents = Terms::from_iter(numbers.by_ref().take(rank));
        let mut frame = self.dense(buffer, extents, ty.cell.clone());
        frame.offset = numbers.next().expect("a memref has an offset");
        if !ty.layout.is_identity {
            frame.strides = numbers.by_ref().take(rank).collect();
        }
        frame.limit = numbers.next();
        self.open(frame, ty.layout.is_identity)
    }

    /// Lets a frame stand for a memref, with each number that the memref's type gives.
    pub(super) fn define_frame(&mut self, old: Value, mut frame: Frame) -> Raised {
        let Memref {
            extents,
            cell,
            layout,
        } = Memref::of(old)?;
        let own = frame
            .extents
            .iter_mut()
            .chain([&mut frame.offset])
            .chain(&mut frame.strides);
        let stated = extents
            .iter()
            .chain([&layout.offset])
            .chain(&layout.strides);
        for (own, stated) in own.zip(stated) {
            *own = stated.map_or(*own, Term::Literal);
        }
        let is_subview = old
            .defining_op()
            .is_some_and(|op| op.name() == "memref.subview");
        let window = self.open(Frame { cell, ..frame }, layout.is_identity && !is_subview);
        self.define_window(old, window)
    }

    /// The lists of literals in some attributes, with the next of `operands` for each dynamic one.
    pub(super) fn mixed<const N: usize>(
        &self,
        op: Op,
        skipped: usize,
        names: [&str; N],
    ) -> [Terms; N] {
        let mut operands = op.operands().skip(skipped).map(|it| term(self.get(it)));
        names.map(|name| {
            let term = |literal| match literal {
                stock::DYNAMIC => operands.next(),
                _ => Some(Term::Literal(literal)),
            };
            stock::integers(op, name)
                .into_iter()
                .filter_map(term)
                .collect()
        })
    }

    pub(super) fn terms(&self, old: impl IntoIterator<Item = Value>) -> Terms {
        old.into_iter().map(|it| term(self.get(it))).collect()
    }

    /// The dynamic extents of a type are the next of `operands`.
    pub(super) fn extents(&self, ty: &Memref, operands: impl IntoIterator<Item = Value>) -> Terms {
        let mut dynamic = self.terms(operands).into_iter();
        (ty.extents
            .iter()
            .filter_map(|it| it.map(Term::Literal).or_else(|| dynamic.next())))
        .collect()
    }

    /// The ops that give another view of a memref, or tell of one.
    pub(super) fn reframing(&mut self, op: Op, name: &str) -> Raised {
        const LISTS: [&str; 3] = ["static_offsets", "static_sizes", "static_strides"];
        if op.operand_count() == 0 || op.result_count() == 0 {
            return Err(unsupported(op, ""));
        }
        let (source, result) = (self.window(op.operand(0))?, op.result(0));
        let mut frame = Frame::clone(&source);
        match name {
            "cast" | "memory_space_cast" => return self.define_window(result, source),
            "distinct_objects" => {
                self.forward(&Vec::from_iter(op.operands()), op.results());
                return Ok(());
            }
            "extract_aligned_pointer_as_index" => {
                let null = self.b.op(Kind::BufferNull).finish_as(&Ty::Buffer);
                let [base, zero] =
                    [frame.base, Term::Literal(0)].map(|it| self.bytes(it, Term::Literal(1)));
                let address = self.build(Kind::BufferDistance, &[frame.buffer, base, null, zero]);
                return self.define(
                    op,
                    [self.convert_index(address.finish_as(&Scalar::I64.into()), &Ty::INDEX)],
                );
            }
            "rank" => return self.define(op, [self.index(frame.extents.len() as i64)]),
            "dim" => return self.define(op, [self.extent(&frame, self.get(op.operand(1)))]),
            "extract_strided_metadata" => {
                let numbers = [&frame.offset]
                    .into_iter()
                    .chain(&frame.extents)
                    .chain(&frame.strides);
                for (old, number) in op.results().skip(1).zip(numbers) {
                    self.values.insert(old, self.index(*number));
                }
                (frame.extents, frame.strides) = (Terms::new(), Terms::new());
            }
            "assume_alignment"
                if (frame.base, frame.offset) == (Term::Literal(0), Term::Literal(0)) =>
            {
                let promise = self
                    .b
                    .op(Kind::BufferAssumeAlignment)
                    .value(Field::Values, frame.buffer);
                let bytes = stock::integer(op, "alignment").unwrap_or(1);
                frame.buffer = promise
                    .set(Field::MinimumAlignment, bytes)
                    .finish_as(&Ty::Buffer);
            }
            "assume_alignment" => return self.define_window(result, source),
            "subview" => {
                let [origins, sizes, steps] = self.mixed(op, 1, LISTS);
                let kept = Memref::of(result)?.extents;
                frame.offset = self.position(&source, &origins);
                (frame.extents, frame.strides) = (Terms::new(), Terms::new());
                for (axis, stated) in stock::integers(op, LISTS[1]).into_iter().enumerate() {
                    // The result may leave out axes of extent 1.
                    if stated != 1 || kept.get(frame.extents.len()) == Some(&Some(1)) {
                        frame.extents.push(sizes[axis]);
                        frame
                            .strides
                            .push(self.multiply(steps[axis], source.strides[axis]));
                    }
                }
            }
            "reinterpret_cast" => {
                let [offset, extents, strides] = self.mixed(op, 1, LISTS);
                (frame.offset, frame.extents, frame.strides) = (offset[0], extents, strides);
            }
            "view" => {
                frame = self.moved_to(&source, &self.terms([op.operand(1)]));
                frame.extents = self.extents(&Memref::of(result)?, op.operands().skip(2));
                frame.strides = self.dense_strides(&frame.extents);
            }
            "reshape" => {
                let (shape, ty) = (self.window(op.operand(1))?, Memref::of(result)?);
                frame.extents = Terms::new();
                for axis in 0..ty.extents.len() as i64 {
                    let extent = self.read_cell(op, &shape, &[Term::Literal(axis)])?;
                    frame
                        .extents
                        .push(term(self.resize(extent, Scalar::Index, true)));
                }
                frame.strides = self.dense_strides(&frame.extents);
            }
            "transpose" => {
                let order = op
                    .named_attr("permutation")
                    .map_or(Vec::new(), stock::map_results);
                let permuted =
                    |terms: &Terms| order.iter().flatten().map(|axis| terms[*axis]).collect();
                (frame.extents, frame.strides) =
                    (permuted(&source.extents), permuted(&source.strides));
            }
            "expand_shape" => {
                [frame.extents] = self.mixed(op, 1, ["static_output_shape"]);
                frame.strides = Terms::from_elem(Term::Literal(1), frame.extents.len());
                for (group, &innermost) in groups(op).iter().zip(&source.strides) {
                    group.clone().rev().fold(innermost, |stride, axis| {
                        frame.strides[axis] = stride;
                        self.multiply(stride, frame.extents[axis])
                    });
                }
            }
            "collapse_shape" => {
                let extents = groups(op)
                    .into_iter()
                    .map(|axes| self.product(&source.extents[axes]));
                frame.extents = extents.collect();
                frame.strides = groups(op)
                    .into_iter()
                    .map(|axes| self.joint_stride(&source, axes))
                    .collect();
            }
            _ => return Err(unsupported(op, "")),
        }
        self.define_frame(result, frame)
    }

    fn extent(&self, frame: &Frame, axis: Value) -> Value {
        (frame.extents.iter().zip(0..)).fold(self.index(0), |other, (extent, own)| {
            self.select(
                self.compare_with(IntPredicate::Eq, axis, own),
                self.index(*extent),
                other,
            )
        })
    }

    /// That of the last of some contiguous axes that has more than one element. The others' say nothing.
    fn joint_stride(&self, frame: &Frame, axes: std::ops::Range<usize>) -> Term {
        let outermost = self.index(frame.strides[axes.start]);
        term(axes.skip(1).fold(outermost, |outer, axis| {
            let is_unit = self.compare_with(IntPredicate::Eq, self.index(frame.extents[axis]), 1);
            self.select(is_unit, outer, self.index(frame.strides[axis]))
        }))
    }
}

/// The runs of axes that an op joins or splits.
fn groups(op: Op) -> Vec<std::ops::Range<usize>> {
    let groups = op.named_attr("reassociation").and_then(|it| it.elements());
    let groups = groups.into_iter().flatten().map(stock::integers_of);
    let range = |axes: Vec<i64>| Some(*axes.first()? as usize..*axes.last()? as usize + 1);
    groups.filter_map(range).collect()
}
