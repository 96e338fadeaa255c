//! What stands for an old value, and how it passes through a loop, a branch or a kernel's signature.

use super::{
    Raiser,
    windows::{Memref, Window},
};
use crate::{Raised, refusal, stock, unsupported};
use loom_dialects::{Kind, Op, Shaped, Ty, Value, limits};

/// Of a matrix that may yet become fragments. A vector that stays whole has a lower limit.
const MOST_ELEMENTS: i64 = 1 << 16;
/// The arguments of a kernel have 4 KiB in all.
const MOST_PARAMETER_ELEMENTS: i64 = 512;

/// What is not one value in Loom.
#[derive(Clone)]
pub enum Held {
    Window(Window),
    Fragments(Vec<Value>),
}

/// The Loom type of a scalar or a vector, or of a value that has a Loom type already.
pub fn type_of(value: Value) -> Raised<Ty> {
    match value.ty() {
        Ty::Foreign(foreign) => {
            stock::loom_type(foreign).ok_or_else(|| refusal(value, "has no counterpart in Loom"))
        }
        ty => Ok(ty),
    }
}

/// Refuses an op with a result that nothing can stand for.
pub fn check_types(op: Op) -> Raised {
    let mut results = op.results().filter(|it| !stock::is_memref(it.mlir_type()));
    results.try_for_each(|result| {
        let ty = type_of(result)?;
        let is_huge = |vector: &&Shaped| vector.count().is_none_or(|it| it > MOST_ELEMENTS);
        match ty.as_vector().filter(is_huge).and_then(limits::oversized) {
            Some(excess) => Err(unsupported(op, &format!(": {excess}"))),
            None => Ok(()),
        }
    })
}

impl Raiser<'_> {
    pub(super) fn get(&self, old: Value) -> Value {
        self.values.get(old)
    }

    pub(super) fn get_all(&self, old: impl IntoIterator<Item = Value>) -> Vec<Value> {
        old.into_iter().map(|it| self.get(it)).collect()
    }

    /// The operands of an op that takes only scalars and vectors.
    pub(super) fn numbers(&self, op: Op) -> Raised<Vec<Value>> {
        let number = |old: Value| {
            let new = self.get(old);
            let is_number = new.ty().scalar().is_some() || new.ty().as_vector().is_some();
            is_number
                .then_some(new)
                .ok_or_else(|| unsupported(op, &format!(" of `{}`", old.mlir_type())))
        };
        op.operands().map(number).collect()
    }

    pub(super) fn define(&mut self, old: Op, new: impl IntoIterator<Item = Value>) -> Raised {
        for (from, to) in old.results().zip(new) {
            self.values.insert(from, to);
        }
        Ok(())
    }

    /// Lets each of `to` stand for what its counterpart does.
    pub(super) fn forward(&mut self, from: &[Value], to: impl IntoIterator<Item = Value>) {
        for (&from, to) in from.iter().zip(to) {
            match self.held.get(&from).cloned() {
                Some(held) => _ = self.held.insert(to, held),
                None => self.values.insert(to, self.get(from)),
            }
        }
    }

    pub(super) fn window(&self, old: Value) -> Raised<Window> {
        match self.held.get(&old) {
            Some(Held::Window(window)) => Ok(window.clone()),
            _ => Err(old
                .loc()
                .error(format!("cannot raise an access to `{}`", old.mlir_type()))),
        }
    }

    pub(super) fn parameter_types(&self, old: Value) -> Raised<Vec<Ty>> {
        if stock::is_memref(old.mlir_type()) {
            Memref::of(old)?.check_parameter(old)?;
        }
        // A vector is passed element by element.
        match type_of(old).ok().as_ref().and_then(Ty::as_vector) {
            Some(vector) => match vector.count() {
                Some(count @ ..=MOST_PARAMETER_ELEMENTS) => {
                    Ok(vec![vector.element.into(); count as usize])
                }
                _ => Err(refusal(old, "is too long for a parameter")),
            },
            None => self.part_types([old]),
        }
    }

    /// The types of the values that together stand for each of `old`, in one list.
    pub(super) fn part_types(&self, old: impl IntoIterator<Item = Value>) -> Raised<Vec<Ty>> {
        let mut types = Vec::new();
        for old in old {
            match self.setting.plan.get(old) {
                Some(tiling) => {
                    types.extend(vec![self.fragment_type(old, tiling)?; tiling.count()])
                }
                None if stock::is_memref(old.mlir_type()) => {
                    types.extend(Memref::of(old)?.part_types())
                }
                None => types.push(type_of(old)?),
            }
        }
        Ok(types)
    }

    /// The values for each of `old`, in the form that its counterpart among `like` has.
    pub(super) fn parts(
        &mut self,
        old: &[Value],
        like: impl IntoIterator<Item = Value>,
    ) -> Raised<Vec<Value>> {
        let mut parts = Vec::new();
        for (&old, like) in old.iter().zip(like) {
            match (self.setting.plan.get(like), self.held.get(&old)) {
                (Some(tiling), _) => parts.extend(self.fragments(old, tiling)?),
                (None, Some(Held::Window(window))) => {
                    parts.extend(self.window_parts(window, &Memref::of(like)?))
                }
                (None, _) => parts.push(self.get(old)),
            }
        }
        Ok(parts)
    }

    /// Lets the next of `parts` stand for `old`.
    pub(super) fn assemble(
        &mut self,
        old: Value,
        parts: &mut impl Iterator<Item = Value>,
    ) -> Raised {
        if let Some(tiling) = self.setting.plan.get(old) {
            let fragments = parts.take(tiling.count()).collect();
            self.held.insert(old, Held::Fragments(fragments));
        } else if stock::is_memref(old.mlir_type()) {
            let window = self.window_of_parts(&Memref::of(old)?, parts);
            self.held.insert(old, Held::Window(window));
        } else {
            self.values
                .insert(old, parts.next().expect("each value has a part"));
        }
        Ok(())
    }

    pub(super) fn assemble_all(
        &mut self,
        old: impl IntoIterator<Item = Value>,
        parts: impl IntoIterator<Item = Value>,
    ) -> Raised {
        let mut parts = parts.into_iter();
        old.into_iter()
            .try_for_each(|it| self.assemble(it, &mut parts))
    }

    pub(super) fn define_window(&mut self, old: Value, window: Window) -> Raised {
        self.held.insert(old, Held::Window(window));
        Ok(())
    }

    /// Any value will do, and zero makes a run repeatable.
    pub(super) fn poison(&mut self, op: Op) -> Raised {
        let types = self.part_types(op.results())?;
        let parts = types.iter().map(|ty| match ty {
            Ty::Buffer => Ok(self.b.op(Kind::BufferNull).finish_as(ty)),
            _ if Kind::constant_of(ty).is_some() => Ok(self.number(0, ty)),
            _ => Err(unsupported(op, &format!(" of type `{ty}`"))),
        });
        let parts = parts.collect::<Raised<Vec<_>>>()?;
        self.assemble_all(op.results(), parts)
    }
}
