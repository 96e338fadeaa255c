//! Buffers, views, and the ops that access them.

use super::{
    Checked, Checker,
    types::{fixed, fixed_count},
};
use crate::{
    Attachment, Dialect,
    EncodingRole::Layout,
    Field, Kind, Scalar, Shaped, Term, Trait, Ty,
    words::{AtomicKind, CachePolicy, Ordering, Space, Word},
};

const ALLOCATED_SPACES: &[Space] = &[
    Space::Global,
    Space::Workgroup,
    Space::Private,
    Space::Host,
    Space::Generic,
];
/// From the weakest to the strongest.
const LOAD_ORDERINGS: &[Ordering] = &[Ordering::Relaxed, Ordering::Acquire, Ordering::SeqCst];
const STORE_ORDERINGS: &[Ordering] = &[Ordering::Relaxed, Ordering::Release, Ordering::SeqCst];

impl Checker {
    pub(super) fn storage(self) -> Checked {
        use Kind::*;
        let op = self.op;
        self.power_of_two("the alignment", op.int(Field::Align))?;
        match self.kind {
            BufferAlloca | BufferAllocaInit => self.one_of(Field::Space, ALLOCATED_SPACES),
            ViewAlloca => self.view_allocation(),
            BufferRestrictBegin => {
                ensure!(
                    self,
                    !op.values(Field::Values).is_empty(),
                    "needs at least one value that is no peer"
                );
                self.counts("result", op.result_count(), op.declared_operands().count())?;
                (op.declared_operands().zip(op.results())).try_for_each(|(a, b)| self.alike(a, b))
            }
            BufferRestrictEnd => self.passes_through(Field::Values),
            BufferPack => {
                let (sizes, alignments) = (op.values(Field::Values), op.ints(Field::Alignments));
                self.counts("alignment", alignments.len(), sizes.len())?;
                self.counts("result", op.result_count(), sizes.len() + 1)?;
                (alignments.into_iter())
                    .try_for_each(|it| self.power_of_two("the alignment", Some(it)))
            }
            BufferAssumeNoalias | BufferAssumeAlignment => {
                self.power_of_two("the alignment", op.int(Field::MinimumAlignment))?;
                self.passes_through(Field::Values)
            }
            BufferAssumeMemorySpace => {
                let space = Space::of(op);
                ensure!(
                    self,
                    space != Space::Unknown,
                    "`unknown` is no space to promise"
                );
                Ok(())
            }
            BufferFill => self.fills_bytes(self.element_of(op.value(Field::Value))),
            BufferFence => self.one_of(
                Field::Ordering,
                &[
                    Ordering::Acquire,
                    Ordering::Release,
                    Ordering::AcqRel,
                    Ordering::SeqCst,
                ],
            ),
            ViewRefine => self.refinement(),
            ViewBitcast => self.same_bits(None, None),
            _ => Ok(()),
        }
    }

    fn view_allocation(self) -> Checked {
        let op = self.op;
        let view = self.shape_of(op.result(0));
        let is_layout = match view.encoding() {
            Some(Attachment::Static(spec)) => self.spec(&spec.decode(), &[])? == Layout,
            Some(Attachment::Value(layout)) => layout.ty() == Ty::Encoding(Some(Layout)),
            None => true,
        };
        ensure!(
            self,
            is_layout,
            "the view may name a layout, and no other encoding"
        );
        let literals = Vec::from_iter(view.dims.iter().copied().filter(|it| it.value().is_none()));
        let bytes = fixed_count(&literals).map(|it| it.saturating_mul(view.element.bytes().into()));
        ensure!(
            self,
            bytes.is_some_and(|it| it <= i64::MAX.into()),
            "the view has more than 2^63 - 1 bytes"
        );
        let holds_pointers = view.pointers().is_some();
        ensure!(
            self,
            !holds_pointers || op.optional(Field::Pool).is_none(),
            "a view of pointers takes no pool"
        );
        match holds_pointers {
            true => self.one_of(Field::Space, &[Space::Private]),
            false => self.one_of(Field::Space, ALLOCATED_SPACES),
        }
    }

    fn fills_bytes(self, ty: Scalar) -> Checked {
        ensure!(
            self,
            ty != Scalar::I1 && !ty.is_address(),
            "needs an integer or a float of 8 to 64 bits, and not `{ty}`"
        );
        Ok(())
    }

    pub(super) fn same_rank_and_element(self, from: &Shaped, to: &Shaped) -> Checked {
        ensure!(
            self,
            (from.kind, from.dims.len(), from.element_type())
                == (to.kind, to.dims.len(), to.element_type()),
            "`{}` and `{}` must have one rank and one element type",
            Ty::Shaped(from.clone()),
            Ty::Shaped(to.clone())
        );
        Ok(())
    }

    /// Checks a result that is its operand under another type.
    pub(super) fn refinement(self) -> Checked {
        let (from, to) = (self.shape(Field::Source), self.shape_of(self.op.result(0)));
        self.same_rank_and_element(&from, &to)?;
        for (from, to) in from.dims.iter().zip(&to.dims).filter(|_| self.is_source) {
            if let (Some(from), Some(to)) = (fixed(*from), fixed(*to)) {
                ensure!(
                    self,
                    from == to,
                    "the extent {from} cannot be refined to {to}"
                );
            }
        }
        Ok(())
    }

    /// Checks that there is one index for each axis, and that a `block` over the last axes, at that
    /// origin, is not sure to be out of bounds.
    pub(super) fn subscripts(self, whole: &Shaped, block: &[Term]) -> Checked {
        let indices = self.op.terms(Field::Indices);
        self.counts("subscript", indices.len(), whole.dims.len())?;
        let first_covered = whole.dims.len() - block.len();
        let axes = indices.iter().zip(&whole.dims).enumerate();
        for (axis, (index, bound)) in axes.filter(|_| self.is_source) {
            let covered = axis.checked_sub(first_covered).map(|it| block[it]);
            let count = covered.map_or(Some(1), fixed).unwrap_or(0);
            let (origin, bound) = (fixed(*index), fixed(*bound).unwrap_or(i64::MAX));
            // An access at a run-time origin may be dead code, and is left to the facts.
            if origin.is_none() && self.kind != Kind::VectorSlice {
                continue;
            }
            let start = origin.unwrap_or(0);
            ensure!(self, start >= 0, "the subscript {start} is negative");
            ensure!(
                self,
                start.saturating_add(count) <= bound,
                "{count} element{} at {} would end past the extent {bound} of axis {axis}",
                if count == 1 { "" } else { "s" },
                origin.map_or("any origin".to_owned(), |it| it.to_string())
            );
        }
        Ok(())
    }

    /// Any op that has a view and subscripts.
    pub(super) fn access(self) -> Checked {
        let (op, view) = (self.op, self.shape(Field::View));
        self.cache_hints()?;
        if self.kind == Kind::ViewSubview {
            return self.subview(&view);
        }
        let data = op.optional(Field::Value).or(op.results().next());
        let others = [Field::Expected, Field::Passthrough].map(|field| op.optional(field));
        for other in others.into_iter().flatten().chain(op.results()) {
            data.iter().try_for_each(|data| self.alike(*data, other))?;
        }
        let is_fragment = op.is_set(Field::Role);
        let Some(data) = data.filter(|_| !is_fragment) else {
            return self.untyped_access(&view);
        };
        if op.is_set(Field::Scope) {
            self.atomic(view.element)?;
        }
        if self.kind.dialect() == Dialect::View {
            self.has_type(data, &view.element_type())?;
            return self.subscripts(&view, &[]);
        }

        let lanes = self.shape_of(data);
        self.has_lanes(data, &lanes, view.element)?;
        if let Some(mask) = op.optional(Field::Mask) {
            self.has_lanes(mask, &lanes, Scalar::I1)?;
        }
        if let Some(offsets) = op.optional(Field::Offsets) {
            self.counts_with(self.element_of(offsets))?;
            self.has_lanes(offsets, &lanes, self.element_of(offsets))?;
            return self.spans_axes(&view, 1);
        }
        if matches!(
            self.kind,
            Kind::VectorLoadExpand | Kind::VectorStoreCompress
        ) {
            self.has_rank_one(data)?;
        }
        self.spans_axes(&view, lanes.dims.len())?;
        match op.optional(Field::Mask) {
            Some(_) => Ok(()),
            None => self.subscripts(&view, &lanes.dims),
        }
    }

    /// Checks an access that needs a view of some rank, and whose bounds the types do not tell.
    fn spans_axes(self, view: &Shaped, count: usize) -> Checked {
        let rank = view.dims.len();
        ensure!(
            self,
            rank >= count,
            "needs a view of rank {count} or more, and not {rank}"
        );
        self.counts("subscript", self.op.terms(Field::Indices).len(), rank)
    }

    /// Fragment accesses, which convert, and the ops that move no data.
    fn untyped_access(self, view: &Shaped) -> Checked {
        let op = self.op;
        self.auxiliary_operands()?;
        if self.kind == Kind::SanitizerRaceFragmentAccess {
            self.counts("extent", op.values(Field::Shape).len(), 2)?;
        }
        let covered = op.ints(Field::StaticExtents);
        if op.is_set(Field::StaticStrides) {
            self.counts("stride", op.ints(Field::StaticStrides).len(), covered.len())?;
        }
        let matrix_axes = 2 * usize::from(op.is_set(Field::Role));
        self.spans_axes(view, matrix_axes.max(covered.len()))
    }

    fn subview(self, source: &Shaped) -> Checked {
        let mut types = self.op.results().map(|result| result.ty());
        let (window, layout) = (types.next(), types.next());
        let window = window.as_ref().and_then(Ty::as_view);
        ensure!(
            self,
            window.is_some()
                && layout.is_none_or(|it| matches!(it, Ty::Encoding(_)))
                && types.len() == 0,
            "the results must be a view and, optionally, its layout"
        );
        (window.iter()).try_for_each(|window| self.same_rank_and_element(source, window))?;
        self.spans_axes(source, 0)
    }

    fn atomic(self, element: Scalar) -> Checked {
        use Kind::*;
        let op = self.op;
        self.fills_bytes(element)?;
        match self.kind {
            ViewAtomicLoad => self.one_of(Field::Ordering, LOAD_ORDERINGS),
            ViewAtomicStore => self.one_of(Field::Ordering, STORE_ORDERINGS),
            ViewAtomicCmpxchg | VectorAtomicCmpxchg => {
                let allowed = match Ordering::at(op, Field::SuccessOrdering) {
                    Some(Ordering::Relaxed | Ordering::Release) => 1,
                    Some(Ordering::Acquire | Ordering::AcqRel) => 2,
                    Some(Ordering::SeqCst) | None => 3,
                };
                self.one_of(Field::FailureOrdering, &LOAD_ORDERINGS[..allowed])
            }
            _ => {
                ensure!(
                    self,
                    op.result_count() > 0 || AtomicKind::of(op).lanewise().is_some(),
                    "an exchange returns the old value; use `atomic.rmw`"
                );
                self.combines(element)
            }
        }
    }

    pub(super) fn cache_hints(self) -> Checked {
        let policy = CachePolicy::find(self.op);
        ensure!(
            self,
            self.op.is_set(Field::CacheScope) == policy.is_some(),
            "`cache_scope` and `cache_temporal` must be given together"
        );
        let (reads, writes) = (self.kind.has(Trait::Reads), self.kind.has(Trait::Writes));
        let applies = match policy {
            Some(CachePolicy::Writeback | CachePolicy::NonTemporalWriteback) => writes,
            Some(CachePolicy::LastUse) => reads,
            _ => true,
        };
        let (policy, access) = (
            policy.map_or("", CachePolicy::name),
            if writes { "store" } else { "load" },
        );
        ensure!(
            self,
            applies,
            "the cache policy `{policy}` does not apply to a {access}"
        );
        Ok(())
    }
}
