//! Where the buffers and views of a specialized command program lie.

use super::{Binding, Intermediate, Parameter, ParameterView, packing::Allocation};
use loom_dialects::{
    Attachment, AttrValue, Diagnostic, Field, Kind, Op, Scalar, Shaped, Term, Value, words::Space,
};
use rustc_hash::FxHashMap;

/// What HIP's allocator gives, and so what a kernel may assume of a parameter's first byte.
const PARAMETER_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Binding(usize),
    Allocation(usize),
    Null,
}

#[derive(Clone)]
pub(super) struct Place {
    pub owner: Owner,
    pub offset: u64,
    pub length: Option<u64>,
    /// Those of a view, in elements.
    strides: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Places {
    pub bindings: Vec<Binding>,
    pub parameters: Vec<Parameter>,
    /// Each with its `command.parameter`.
    pub views: Vec<(ParameterView, Op)>,
    pub allocations: Vec<Allocation>,
    by_value: FxHashMap<Value, Place>,
    /// The allocations and the views of them, in the order of the program.
    transient: Vec<Value>,
    /// The first and the last wave that is given each value.
    given: FxHashMap<Value, (usize, usize)>,
    by_key: FxHashMap<(usize, String), usize>,
    /// For each binding, the end of its last parameter.
    filled: Vec<u64>,
}

impl Places {
    pub fn bind(&mut self, root: Op, argument: Value) -> Result<(), Diagnostic> {
        let mut place = Place::whole(Owner::Binding(self.bindings.len()), None);
        self.bindings.push(Binding {
            name: argument.name().unwrap_or_default(),
            fixed: false,
            minimum_bytes: 0,
        });
        self.filled.push(0);
        if let Some(view) = argument.ty().as_view() {
            place = place.viewed(root, 0, view, strides(root, view)?)?;
        }
        self.insert(argument, place);
        Ok(())
    }

    pub fn get(&self, user: Op, value: Value) -> Result<&Place, Diagnostic> {
        self.by_value.get(&value).ok_or_else(|| {
            let maker = value.defining_op().unwrap_or(user);
            let name = maker.name();
            maker.error(format!(
                "a command program cannot use the result of '{name}'"
            ))
        })
    }

    /// Notes the results of an op that makes buffers or views. False for any other op.
    pub fn define(&mut self, op: Op) -> Result<bool, Diagnostic> {
        let view = || {
            op.result(0)
                .ty()
                .as_view()
                .cloned()
                .expect("it is verified")
        };
        let place = match op.kind() {
            Some(Kind::BufferNull) => Place::whole(Owner::Null, Some(0)),
            Some(Kind::BufferAlloca) => self.allocate(op)?,
            Some(Kind::CommandParameter) => self.parameter(op, &view())?,
            Some(Kind::CommandParameterBase) => Place {
                length: None,
                ..self.get(op, op.operand(0))?.clone()
            },
            Some(Kind::BufferView) => {
                let offset = size(op, Term::Value(op.value(Field::Offset)), "the offset")?;
                let view = view();
                (self.get(op, op.operand(0))?).viewed(op, offset, &view, strides(op, &view)?)?
            }
            Some(Kind::ViewBitcast) => {
                let view = view();
                (self.get(op, op.operand(0))?).viewed(op, 0, &view, strides(op, &view)?)?
            }
            Some(Kind::ViewSubview) => self.get(op, op.operand(0))?.subview(op, &view())?,
            Some(
                Kind::BufferDuplicate
                | Kind::BufferAssumeNoalias
                | Kind::BufferAssumeAlignment
                | Kind::BufferAssumeMemorySpace
                | Kind::BufferAssumeSameRoot
                | Kind::ViewRefine
                | Kind::ViewDuplicate,
            ) => {
                for (result, source) in op.results().zip(op.operands()) {
                    self.insert(result, self.get(op, source)?.clone());
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.insert(op.result(0), place);
        Ok(true)
    }

    /// Notes that a dispatch is given the place.
    pub fn reach(&mut self, place: &Place, wave: usize) {
        match place.owner {
            Owner::Binding(index) => {
                let minimum = &mut self.bindings[index].minimum_bytes;
                *minimum = (place.offset + place.length.unwrap_or(0)).max(*minimum);
            }
            Owner::Allocation(index) => {
                let waves = &mut self.allocations[index].waves;
                let (first, last) = waves.take().map_or((wave, wave), |it| it.into_inner());
                *waves = Some(first.min(wave)..=last.max(wave));
            }
            Owner::Null => {}
        }
    }

    fn insert(&mut self, value: Value, place: Place) {
        let is_allocation = (value.defining_op()).is_some_and(|it| it.is(Kind::BufferAlloca));
        if is_allocation
            || matches!(place.owner, Owner::Allocation(_)) && value.ty().as_view().is_some()
        {
            self.transient.push(value);
        }
        self.by_value.insert(value, place);
    }

    /// Notes that a dispatch is given the value itself.
    pub fn give(&mut self, value: Value, wave: usize) {
        let (first, last) = self.given.entry(value).or_insert((wave, wave));
        (*first, *last) = (wave.min(*first), wave.max(*last));
    }

    /// `offsets` are those of the allocations. One that no dispatch is given has no place.
    pub fn intermediates(&self, offsets: &[u64]) -> Vec<Intermediate> {
        let (mut found, mut positions) = (Vec::<Intermediate>::new(), FxHashMap::default());
        for value in &self.transient {
            let place = &self.by_value[value];
            let Owner::Allocation(index) = place.owner else {
                continue;
            };
            let Some(waves) = self.allocations[index].waves.clone() else {
                continue;
            };
            let start = offsets[index] + place.offset;
            let mut own = Intermediate {
                name: value.name().unwrap_or_default(),
                is_allocation: value.ty().as_view().is_none(),
                bytes: start..start + place.length.unwrap_or(0),
                waves,
                layout: None,
            };
            let whole = *positions.entry(index).or_insert(found.len());
            if !own.is_allocation {
                let Some(layout) = place.dense_layout(*value) else {
                    continue;
                };
                if found[whole].bytes == own.bytes {
                    found[whole].layout.get_or_insert(layout.clone());
                }
                own.layout = Some(layout);
                own.waves = self.given.get(value).map_or(own.waves, |it| it.0..=it.1);
            }
            found.push(own);
        }
        found
    }

    fn allocate(&mut self, op: Op) -> Result<Place, Diagnostic> {
        let space = Space::of(op);
        if space != Space::Global {
            return Err(op.error(format!(
                "a command program allocates in 'global' memory, not in '{space}'"
            )));
        }
        let bytes = size(op, Term::Value(op.value(Field::Bytes)), "the size")?;
        self.allocations.push(Allocation {
            bytes,
            alignment: op.int(Field::Align).unwrap_or(1).max(1) as u64,
            waves: None,
        });
        let owner = Owner::Allocation(self.allocations.len() - 1);
        Ok(Place::whole(owner, Some(bytes)))
    }

    fn parameter(&mut self, op: Op, view: &Shaped) -> Result<Place, Diagnostic> {
        let source = self.get(op, op.value(Field::Buffer))?;
        let (Owner::Binding(binding), 0) = (source.owner, source.offset) else {
            return Err(op.error("a parameter must lie in a whole binding of the root program"));
        };
        let mut key = op.word(Field::Pattern).to_string();
        for value in op.values(Field::Values) {
            let number = size(op, Term::Value(value), "each part of the key")?;
            key = key.replacen("{}", &number.to_string(), 1);
        }
        let mut place = source.viewed(op, 0, view, strides(op, view)?)?;
        let length = place.length.unwrap_or(0);
        let next = self.parameters.len();
        let index = *self.by_key.entry((binding, key.clone())).or_insert(next);
        if index == next {
            let offset = self.filled[binding].next_multiple_of(PARAMETER_ALIGNMENT);
            self.filled[binding] = end(op, offset, length)?;
            let holder = &mut self.bindings[binding];
            holder.fixed = true;
            holder.minimum_bytes = holder.minimum_bytes.max(self.filled[binding]);
            self.parameters.push(Parameter {
                key,
                binding,
                offset,
                length,
            });
        }
        let known = &self.parameters[index];
        if known.length != length {
            return Err(op.error(format!(
                "the parameter \"{}\" has {length} bytes here, and {} elsewhere",
                known.key, known.length
            )));
        }
        place.offset = known.offset;
        let extents = sizes(op, &view.dims, "each extent")?;
        let view = ParameterView {
            parameter: index,
            element: view.element,
            axes_in_memory: axes_in_memory(&extents, &place.strides),
            extents,
            floats: None,
        };
        self.views.push((view, op));
        Ok(place)
    }
}

impl Place {
    fn whole(owner: Owner, length: Option<u64>) -> Self {
        Self {
            owner,
            offset: 0,
            length,
            strides: Vec::new(),
        }
    }

    /// The bytes from a view's first element to its last, as far as this place has them.
    fn viewed(
        &self,
        op: Op,
        offset: u64,
        view: &Shaped,
        strides: Vec<u64>,
    ) -> Result<Self, Diagnostic> {
        let extents = sizes(op, &view.dims, "each extent")?;
        let last = extents.iter().map(|extent| extent.saturating_sub(1));
        let length = match extents.contains(&0) {
            true => 0,
            false => distance(last, &strides, view).saturating_add(view.element.bytes().into()),
        };
        if let Some(available) = self.length.filter(|available| offset > *available) {
            return Err(op.error(format!(
                "the view starts at byte {offset} of {available} bytes"
            )));
        }
        let length = (self.length).map_or(length, |available| length.min(available - offset));
        let offset = end(op, self.offset, offset)?;
        end(op, offset, length)?;
        Ok(Self {
            owner: self.owner,
            offset,
            length: Some(length),
            strides,
        })
    }

    /// The element and the extents of `view`, if it lies here whole and in row-major order.
    fn dense_layout(&self, view: Value) -> Option<(Scalar, Vec<u64>)> {
        let (op, ty) = (view.defining_op()?, view.ty());
        let shaped = ty.as_view()?;
        let extents = sizes(op, &shaped.dims, "each extent").ok()?;
        let dense = dense_strides(op, shaped).ok()?;
        let mut axes = extents.iter().zip(dense.iter().zip(&self.strides));
        let bytes = (extents.iter()).try_fold(shaped.element.bytes().into(), |all: u64, it| {
            all.checked_mul(*it)
        });
        (axes.all(|(extent, (a, b))| *extent == 1 || a == b) && bytes == self.length)
            .then_some((shaped.element, extents))
    }

    fn subview(&self, op: Op, view: &Shaped) -> Result<Self, Diagnostic> {
        let origin = sizes(op, &op.terms(Field::Indices), "the origin")?;
        let offset = distance(origin.into_iter(), &self.strides, view);
        self.viewed(op, offset, view, self.strides.clone())
    }
}

fn axes_in_memory(extents: &[u64], strides: &[u64]) -> Option<Vec<u64>> {
    let mut axes = Vec::from_iter(strides.iter().zip(extents).filter(|it| *it.1 != 1));
    axes.sort();
    let mut count = 1u64;
    for (stride, extent) in &axes {
        (**stride == count).then_some(())?;
        count = count.checked_mul(**extent)?;
    }
    Some(axes.iter().rev().map(|it| *it.1).collect())
}

/// The bytes from a view's first element to the one at `position`. It saturates, which [`end`]
/// then refuses.
fn distance(position: impl Iterator<Item = u64>, strides: &[u64], view: &Shaped) -> u64 {
    let steps = position.zip(strides).map(|(at, by)| at.saturating_mul(*by));
    (steps.fold(0, u64::saturating_add)).saturating_mul(view.element.bytes().into())
}

fn end(op: Op, offset: u64, length: u64) -> Result<u64, Diagnostic> {
    (offset.checked_add(length))
        .filter(|end| i64::try_from(*end).is_ok())
        .ok_or_else(|| op.error("the byte range does not fit in an offset"))
}

fn strides(op: Op, view: &Shaped) -> Result<Vec<u64>, Diagnostic> {
    let layout = match view.attachment {
        None => return dense_strides(op, view),
        Some(Attachment::Static(layout)) => layout.decode(),
        Some(Attachment::Value(value)) => {
            let maker = value.defining_op().unwrap_or(op);
            match maker.kind() {
                Some(Kind::EncodingLayoutDense) => return dense_strides(op, view),
                Some(Kind::EncodingLayoutStrided) => {
                    return sizes(op, &maker.terms(Field::Strides), "each stride");
                }
                _ => return Err(op.error("in a command program, the layout must be a constant")),
            }
        }
    };
    match layout.get("layout").unwrap_or(&layout).get("strides") {
        Some(AttrValue::Array(strides)) => (strides.iter())
            .map(|stride| size(op, Term::Literal(stride.int().unwrap_or(-1)), "a stride"))
            .collect(),
        _ => dense_strides(op, view),
    }
}

fn dense_strides(op: Op, view: &Shaped) -> Result<Vec<u64>, Diagnostic> {
    let mut strides = sizes(op, &view.dims, "each extent")?;
    let mut stride = 1u64;
    for slot in strides.iter_mut().rev() {
        (*slot, stride) = (stride, stride.saturating_mul(*slot));
    }
    Ok(strides)
}

fn sizes(op: Op, terms: &[Term], what: &str) -> Result<Vec<u64>, Diagnostic> {
    terms.iter().map(|term| size(op, *term, what)).collect()
}

/// A term that must be a constant and not negative.
pub(super) fn size(op: Op, term: Term, what: &str) -> Result<u64, Diagnostic> {
    let constant = (term.constant())
        .ok_or_else(|| op.error(format!("in a command program, {what} must be a constant")))?;
    u64::try_from(constant).map_err(|_| op.error(format!("{what} cannot be {constant}")))
}
