//! The element types as which a kernel or a command program views a buffer. A buffer has no type, so
//! nothing else notices that it was given the wrong floats.

use loom_core::Scalar;
use loom_dialects::{Diagnostic, Field, Kind, Op, Severity, Span, Text, Trait, Ty, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// The views of a buffer that is reached only through views of floats. It serves the tools.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FloatViews {
    /// In order, each once.
    elements: Vec<Scalar>,
    first: Option<Span>,
}

impl FloatViews {
    /// A warning unless one of the views is of the floats that the buffer holds.
    pub fn doubt(&self, root: &str, (name, held): (&str, Scalar)) -> Option<Diagnostic> {
        if !held.is_float() || self.elements.contains(&held) {
            return None;
        }
        let elements = Vec::from_iter(self.elements.iter().map(|it| it.name())).join(" and ");
        let message = format!(
            "{name} holds {held}, but `@{root}` views it only as {elements}; nothing converts its elements"
        );
        Some(Diagnostic::error(self.first.clone(), message).with_severity(Severity::Warning))
    }
}

/// What has each name, or provides the family. The modules need not be linked: a name that several
/// of them define stands for all those definitions.
pub(crate) struct Definitions {
    by_name: FxHashMap<Text, Vec<Op>>,
    /// A model passes hundreds of weights to one argument of a kernel, which is followed once.
    of_kernels: RefCell<FxHashMap<Value, Option<Vec<Value>>>>,
}

impl Definitions {
    pub fn of(modules: impl IntoIterator<Item = Op>) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        let symbols = modules.into_iter().flat_map(|it| it.body().ops());
        for op in symbols.filter(|op| !op.has(Trait::Declaration)) {
            for name in [op.text(Field::Family), op.symbol_name()]
                .into_iter()
                .flatten()
            {
                all.entry(name).or_default().push(op);
            }
        }
        Self {
            by_name: all,
            of_kernels: RefCell::default(),
        }
    }

    /// Those of a root's launch argument.
    pub fn views_of_argument(&self, root: &str, position: usize) -> Option<FloatViews> {
        float_views(views_from(self, self.argument(root, position)?)?)
    }

    pub fn named(&self, name: &str) -> &[Op] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// A root's launch argument, in each of its definitions.
    pub fn argument(&self, root: &str, position: usize) -> Option<Vec<Value>> {
        let parameters = self.by_name.get(root)?.iter().map(|it| {
            let values = it.int(Field::WorkloadCount).unwrap_or(0) as usize;
            it.block(Field::Body)?.arguments().nth(values + position)
        });
        parameters.collect()
    }

    /// Those that kernels take of a `command.parameter`. Its own type reads nothing.
    pub fn views_of_parameter(&self, parameter: Op) -> Option<FloatViews> {
        let mut views = views_from(self, vec![parameter.result(0)])?;
        views.retain(|it| {
            it.defining_op()
                .is_none_or(|op| op.parent() != parameter.parent())
        });
        float_views(views)
    }

    fn views_in_kernel(&self, argument: Value) -> Option<Vec<Value>> {
        if let Some(known) = self.of_kernels.borrow().get(&argument) {
            return known.clone();
        }
        // Nothing is known of a kernel that launches itself, through whatever has its name.
        self.of_kernels.borrow_mut().insert(argument, None);
        let views = views_from(self, vec![argument]);
        self.of_kernels.borrow_mut().insert(argument, views.clone());
        views
    }
}

fn float_views(views: Vec<Value>) -> Option<FloatViews> {
    let mut elements = Vec::from_iter(views.iter().filter_map(|it| it.ty().element()));
    elements.sort_by_key(|it| it.name());
    elements.dedup();
    let first = views.first()?.loc().span();
    (elements.iter().all(|it| it.is_float())).then_some(FloatViews { elements, first })
}

pub(crate) fn is_storage(value: &Value) -> bool {
    value.ty() == Ty::Buffer || value.ty().as_view().is_some()
}

/// Each view that may be of these buffers. `None` if their bytes may be reached in another way.
fn views_from(definitions: &Definitions, mut pending: Vec<Value>) -> Option<Vec<Value>> {
    let (mut views, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        if !is_storage(&value) || !seen.insert(value) {
            continue;
        }
        views.extend(value.ty().as_view().map(|_| value));
        for (user, position) in value.uses() {
            let next = successors(definitions, user, position)?;
            match user.is(Kind::KernelLaunch) {
                true => {
                    for argument in next {
                        views.extend(definitions.views_in_kernel(argument)?);
                    }
                }
                false => pending.extend(next),
            }
        }
    }
    Some(views)
}

/// The values that an operand may become.
pub(crate) fn successors(
    definitions: &Definitions,
    user: Op,
    position: usize,
) -> Option<Vec<Value>> {
    use Kind::*;
    let of = |op: Op| {
        let blocks = op.regions().flat_map(|it| it.blocks());
        Vec::from_iter(op.results().chain(blocks.flat_map(|it| it.arguments())))
    };
    if let Some(callee) = user.text(Field::Callee) {
        let arguments = user.operand_range(Field::Arguments);
        let callees = definitions.by_name.get(&callee)?;
        arguments.contains(&position).then_some(())?;
        // A command program's specialization values come before its bindings.
        let parameter = |it: &Op| {
            let body = it.block(Field::Body).filter(|it| it.first().is_some())?;
            body.arguments().nth_back(arguments.end - 1 - position)
        };
        return callees.iter().map(parameter).collect();
    }
    match user.kind()? {
        BufferLoadI8U | BufferStoreI8 | BufferCopy | BufferFill | BufferCompare => None,
        _ if user.has(Trait::Renames) => Some(user.results().nth(position).into_iter().collect()),
        _ if user.successors().len() > 0 => {
            Some(user.successors().flat_map(|it| it.arguments()).collect())
        }
        _ if user.has(Trait::Terminator) => {
            user.parent().filter(|it| !it.has(Trait::Symbol)).map(of)
        }
        _ => Some(of(user)),
    }
}
