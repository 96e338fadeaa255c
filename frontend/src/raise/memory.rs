//! The `memref` dialect.

use super::{Raised, Raiser, type_of, unsupported};
use loom_dialects::{
    Attachment, Attr, EncodingRole, Field, Kind, Literal, Op, OpBuilder, Scalar, Shaped,
    ShapedKind, Term, Terms, Ty, Value,
    ir::StridedLayout,
    words::{Ordering, Scope},
};

/// What a memref stands for. The offset and the strides count elements.
#[derive(Clone)]
pub struct Window {
    buffer: Value,
    offset: Term,
    extents: Terms,
    strides: Terms,
    pub view: Value,
}

struct Memref {
    extents: Vec<Option<i64>>,
    element: Scalar,
    layout: StridedLayout,
}

impl Memref {
    fn of(value: Value) -> Raised<Self> {
        let ty = value.mlir_type();
        let memref = ty.builtin_shape().and_then(|shape| {
            Some(Self {
                extents: shape.extents,
                element: shape.element.scalar()?,
                layout: shape.layout?,
            })
        });
        memref.ok_or_else(|| {
            value.loc().error(format!(
                "cannot raise `{ty}`: it is no strided memref of scalars"
            ))
        })
    }

    fn is_in(&self, name: &str, number: i64) -> bool {
        (self.layout.space)
            .is_some_and(|it| it.int() == Some(number) || it.to_string().contains(name))
    }
}

impl Raiser {
    fn multiply(&self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::Literal(a), Term::Literal(b)) => Term::Literal(a.wrapping_mul(b)),
            (Term::Literal(1), other) | (other, Term::Literal(1)) => other,
            _ => self.combine(Kind::IndexMul, a, b),
        }
    }

    fn add(&self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::Literal(0), other) | (other, Term::Literal(0)) => other,
            _ => self.combine(Kind::IndexAdd, a, b),
        }
    }

    fn combine(&self, kind: Kind, a: Term, b: Term) -> Term {
        Term::Value(
            self.build(kind, &[self.index(a), self.index(b)])
                .finish_as(&Ty::INDEX),
        )
    }

    fn bytes(&self, count: Term, element: Scalar) -> Value {
        let size = i64::from(element.bytes());
        let offset = |bytes| self.b.constant(Literal::Int(bytes), &Ty::OFFSET);
        match count {
            Term::Literal(count) => offset(count.saturating_mul(size)),
            Term::Value(count) => self
                .build(Kind::IndexScale, &[count, offset(size)])
                .finish_as(&Ty::OFFSET),
        }
    }

    fn dense_strides(&self, extents: &[Term]) -> Terms {
        let mut strides = Terms::from_elem(Term::Literal(1), extents.len());
        for axis in (1..extents.len()).rev() {
            strides[axis - 1] = self.multiply(strides[axis], extents[axis]);
        }
        strides
    }

    /// Maps a memref to a new view. Without strides it is dense.
    fn open(
        &mut self,
        old: Value,
        buffer: Value,
        offset: Term,
        extents: Terms,
        strides: Option<Terms>,
    ) -> Raised {
        let element = Memref::of(old)?.element;
        let layout = strides.as_ref().map(|strides| {
            let layout = self
                .b
                .op(Kind::EncodingLayoutStrided)
                .terms(Field::Strides, strides);
            Attachment::Value(layout.finish_as(&Ty::Encoding(Some(EncodingRole::Layout))))
        });
        let ty = Ty::Shaped(Shaped {
            kind: ShapedKind::View,
            dims: extents.clone(),
            element,
            attachment: layout,
            align: None,
        });
        let view = self
            .build(Kind::BufferView, &[buffer, self.bytes(offset, element)])
            .finish_as(&ty);
        let window = Window {
            buffer,
            offset,
            strides: strides.unwrap_or_else(|| self.dense_strides(&extents)),
            extents,
            view,
        };
        self.windows.insert(old, window);
        Ok(())
    }

    /// Adds a `buffer` parameter, and then an `index` for each dynamic extent, offset and stride.
    pub(super) fn memref_parameter(&mut self, old: Value) -> Raised {
        let Memref {
            extents, layout, ..
        } = Memref::of(old)?;
        let body = self.b.block();
        let parameter = |ty: &Ty| body.add_argument(old.ctx().ty(ty), old.loc());
        let term = |known: Option<i64>| {
            known.map_or_else(|| Term::Value(parameter(&Ty::INDEX)), Term::Literal)
        };
        let buffer = parameter(&Ty::Buffer);
        let extents = extents.into_iter().map(term).collect();
        let offset = term(layout.offset);
        let strides = (!layout.is_identity).then(|| layout.strides.into_iter().map(term).collect());
        self.open(old, buffer, offset, extents, strides)
    }

    /// Without `space`, the memref's own decides.
    pub(super) fn allocate(&mut self, old: Value, space: Option<&str>, align: i64) -> Raised {
        let memref = Memref::of(old)?;
        let extents: Option<Terms> = memref
            .extents
            .iter()
            .map(|it| it.map(Term::Literal))
            .collect();
        let extents = extents
            .filter(|_| memref.layout.is_identity)
            .ok_or_else(|| {
                old.loc()
                    .error("cannot raise an allocation that has a dynamic size or a layout")
            })?;
        let count = (extents.iter()).fold(Term::Literal(1), |all, it| self.multiply(all, *it));
        let space = space.unwrap_or(if memref.is_in("workgroup", 3) {
            "workgroup"
        } else {
            "private"
        });
        let buffer = self.build(Kind::BufferAlloca, &[self.bytes(count, memref.element)]);
        let buffer = buffer
            .set(Field::Space, space)
            .set(Field::Align, align)
            .finish_as(&Ty::Buffer);
        self.open(old, buffer, Term::Literal(0), extents, None)
    }

    fn window(&self, op: Op, operand: usize) -> Raised<&Window> {
        (self.windows.get(&op.operand(operand))).ok_or_else(|| unsupported(op, " on this value"))
    }

    pub(super) fn whole_buffer(&self, op: Op, window: &Window) -> Raised<Value> {
        (window.offset == Term::Literal(0))
            .then_some(window.buffer)
            .ok_or_else(|| unsupported(op, " to a buffer from a memref that has an offset"))
    }

    /// Starts an access to the memref that is an operand of `op`, whose next operands are the
    /// indices. Also returns the operands after those.
    pub(super) fn access(
        &self,
        kind: Kind,
        op: Op,
        memref: usize,
    ) -> Raised<(OpBuilder, Vec<Value>)> {
        let window = self.window(op, memref)?;
        let mut indices = self.operands(op, memref + 1)?;
        let rest = indices.split_off(window.extents.len());
        let access = self
            .b
            .op(kind)
            .value(Field::View, window.view)
            .values(Field::Indices, indices);
        Ok((access, rest))
    }

    pub(super) fn memory(&mut self, op: Op, name: &str) -> Raised {
        match name {
            "alloca" => {
                let align = op.named_attr("alignment").and_then(Attr::int);
                self.allocate(op.result(0), None, align.unwrap_or(16))
            }
            "load" => {
                let ty = type_of(op.result(0))?;
                self.define(op, self.access(Kind::ViewLoad, op, 0)?.0.finish_as(&ty))
            }
            "store" => {
                let store = self.access(Kind::ViewStore, op, 1)?.0;
                store.value(Field::Value, self.get(op.operand(0))).finish();
                Ok(())
            }
            "atomic_rmw" => self.atomic(op),
            "cast" | "assume_alignment" => {
                let window = self.window(op, 0)?.clone();
                self.windows.insert(op.result(0), window);
                Ok(())
            }
            "dim" => {
                let axis = Term::Value(self.get(op.operand(1))).constant();
                let window = self.window(op, 0)?;
                let extent = axis.and_then(|axis| window.extents.get(axis as usize));
                let extent =
                    extent.ok_or_else(|| unsupported(op, " of an axis that is not a constant"))?;
                self.define(op, self.index(*extent))
            }
            "subview" => self.subview(op),
            _ => Err(unsupported(op, "")),
        }
    }

    fn atomic(&mut self, op: Op) -> Raised {
        let ty = type_of(op.result(0))?;
        // In the order of `arith::AtomicRMWKind`.
        let exchange = if ty.element().is_some_and(Scalar::is_float) {
            "xchgf"
        } else {
            "xchgi"
        };
        let kinds = [
            "addf", "addi", "andi", exchange, "maximumf", "maxnumf", "maxsi", "maxui", "minimumf",
            "minnumf", "minsi", "minui", "", "", "ori", "xori",
        ];
        let number = op.named_attr("kind").and_then(Attr::int);
        let kind = number
            .and_then(|it| kinds.get(it as usize))
            .filter(|it| !it.is_empty());
        let kind = kind.ok_or_else(|| unsupported(op, " that multiplies"))?;
        let update = self
            .access(Kind::ViewAtomicRmw, op, 1)?
            .0
            .value(Field::Value, self.get(op.operand(0)));
        let update = update
            .set(Field::Kind, *kind)
            .set(Field::Ordering, Ordering::AcqRel);
        self.define(op, update.set(Field::Scope, Scope::System).finish_as(&ty))
    }

    fn subview(&mut self, op: Op) -> Raised {
        let source = self.window(op, 0)?.clone();
        let mut dynamic = self.operands(op, 1)?.into_iter().map(Term::Value);
        let [origins, sizes, steps] =
            ["static_offsets", "static_sizes", "static_strides"].map(|name| {
                let literals = op.named_attr(name).and_then(Attr::i64s).unwrap_or_default();
                let term = |it| {
                    if it == i64::MIN {
                        dynamic.next()
                    } else {
                        Some(Term::Literal(it))
                    }
                };
                Terms::from_iter(literals.into_iter().filter_map(term))
            });
        let kept = Memref::of(op.result(0))?.extents;
        let (mut offset, mut extents, mut strides) = (source.offset, Terms::new(), Terms::new());
        for axis in 0..sizes.len() {
            offset = self.add(offset, self.multiply(origins[axis], source.strides[axis]));
            // The result may leave out axes of extent 1.
            let is_unit = sizes[axis] == Term::Literal(1);
            if !is_unit || kept.get(extents.len()) == Some(&Some(1)) {
                extents.push(sizes[axis]);
                strides.push(self.multiply(steps[axis], source.strides[axis]));
            }
        }
        self.open(op.result(0), source.buffer, offset, extents, Some(strides))
    }
}
