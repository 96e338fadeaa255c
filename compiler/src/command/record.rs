//! Reads a specialized command program, in which no control flow is left, into a schedule.

use super::{
    BufferRange, CommandProgram, Dispatch, DispatchArgument, Intermediate, ParameterView, Storage,
    Workgroups, packing,
    places::{Owner, Place, Places, size},
};
use crate::{ScalarType, launch};
use loom_dialects::{
    Block, Builder, Diagnostic, Field, Kind, Literal, Op, Severity, Term, Text, Trait, Value,
};
use loom_passes::Profile;
use rustc_hash::{FxHashMap, FxHashSet};

/// Replaces the root's specialization parameters by constants, which must meet its `where`.
pub(crate) fn bind_values(root: Op, values: &[u64]) -> Result<(), Diagnostic> {
    let name = root.symbol_name().unwrap_or_default();
    let parameters: Vec<_> = root.body().arguments().take(value_count(root)).collect();
    if parameters.len() != values.len() {
        let listed = parameters
            .iter()
            .map(|it| format!("{}: {}", label(*it), it.ty()));
        return Err(root.error(format!(
            "'@{name}' takes {} specialization values ({}), and is given {}",
            parameters.len(),
            listed.collect::<Vec<_>>().join(", "),
            values.len()
        )));
    }
    let mut bound = FxHashMap::default();
    for (parameter, bits) in parameters.into_iter().zip(values) {
        let ty = parameter.ty();
        let literal = (ty
            .scalar()
            .and_then(|it| loom_core::evaluate::decode(it, *bits)))
        .ok_or_else(|| {
            root.error(format!(
                "{bits:#x} is no {ty}, as {} needs",
                label(parameter)
            ))
        })?;
        bound.insert(parameter, literal);
    }
    check_promises(root, |value| bound.get(&value).copied())?;
    let builder = Builder::at_start(root.body(), root.loc());
    for parameter in root.body().arguments().take(values.len()) {
        parameter.replace_with(builder.constant(bound[&parameter], &parameter.ty()));
    }
    Ok(())
}

pub(crate) struct Recorded {
    pub program: CommandProgram,
    /// Each with its `command.parameter`.
    pub views: Vec<(ParameterView, Op)>,
    pub intermediates: Vec<Intermediate>,
}

/// The program, and the warnings about it.
pub(crate) fn record(
    module: Op,
    root: Op,
    profile: &Profile,
) -> Result<(Recorded, Vec<Diagnostic>), Diagnostic> {
    let symbols = module.body().ops();
    let mut recorder = Recorder {
        profile,
        symbols: (symbols.filter_map(|op| Some((op.symbol_name()?, op)))).collect(),
        places: Places::default(),
        entries: FxHashMap::default(),
        launch_programs: FxHashMap::default(),
        program: CommandProgram::default(),
        scratch_uses: Vec::new(),
        warnings: Vec::new(),
        doubted: FxHashSet::default(),
    };
    for binding in root.body().arguments().skip(value_count(root)) {
        recorder.places.bind(root, binding)?;
    }
    recorder.group(root.body(), Order::Serial, 0)?;
    let warnings = std::mem::take(&mut recorder.warnings);
    Ok((recorder.finish(root)?, warnings))
}

fn value_count(root: Op) -> usize {
    root.int(Field::WorkloadCount).unwrap_or(0) as usize
}

fn label(value: Value) -> String {
    format!("%{}", value.name().unwrap_or_else(|| "?".into()))
}

/// Refuses the op's predicates that are false of known values.
fn check_promises(op: Op, known: impl Fn(Value) -> Option<Literal>) -> Result<(), Diagnostic> {
    for predicate in op.predicates() {
        let values = predicate.arguments.iter().filter_map(|term| term.value());
        let operands = values.map(&known);
        let Some(operands) = operands.collect::<Option<Vec<_>>>() else {
            continue;
        };
        (launch::promise_of(&predicate).check(&operands)).map_err(|reason| op.error(reason))?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Order {
    Serial,
    Concurrent,
}

struct Recorder<'a> {
    profile: &'a Profile,
    symbols: FxHashMap<Text, Op>,
    places: Places,
    entries: FxHashMap<Op, usize>,
    launch_programs: FxHashMap<Op, loom_core::launch::Program>,
    program: CommandProgram,
    /// For each wave, the allocation that each of its transient ranges lies in, in order.
    scratch_uses: Vec<Vec<usize>>,
    warnings: Vec<Diagnostic>,
    /// The kernels that have had their warning.
    doubted: FxHashSet<Op>,
}

impl Recorder<'_> {
    /// Schedules a block's commands from wave `first` on, and returns the first wave after them.
    /// Concurrent children all start in `first`, and each keeps its own inner order.
    fn group(&mut self, block: Block, order: Order, first: usize) -> Result<usize, Diagnostic> {
        let mut end = first;
        for op in block.ops() {
            let start = match order {
                Order::Serial => end,
                Order::Concurrent => first,
            };
            end = end.max(self.command(op, start)?);
        }
        Ok(end)
    }

    fn command(&mut self, op: Op, wave: usize) -> Result<usize, Diagnostic> {
        match op.kind() {
            Some(Kind::CommandSerial | Kind::KernelLaunchSerial) => {
                self.group(op.body(), Order::Serial, wave)
            }
            Some(Kind::CommandConcurrent | Kind::KernelLaunchConcurrent) => {
                self.group(op.body(), Order::Concurrent, wave)
            }
            Some(Kind::KernelLaunch | Kind::KernelDispatch) => {
                self.dispatch(op, wave).map(|()| wave + 1)
            }
            Some(Kind::ScfFor) => {
                Err(op.error("a loop in a command program needs 'unroll' and constant bounds"))
            }
            Some(Kind::ScfIf | Kind::ScfSwitch) => {
                Err(op.error("in a command program, the condition must be a constant"))
            }
            _ if self.places.define(op)? => Ok(wave),
            _ if op.has(Trait::NoMemoryEffect) => {
                check_promises(op, Value::constant).map(|()| wave)
            }
            _ => Err(op.error(format!("a command program cannot hold '{}'", op.name()))),
        }
    }

    fn dispatch(&mut self, op: Op, wave: usize) -> Result<(), Diagnostic> {
        let symbol = op.word(Field::Callee);
        let kernel = *(self.symbols.get(&symbol))
            .ok_or_else(|| op.error(format!("'@{symbol}' has no definition")))?;
        let entry = *self.entries.entry(kernel).or_insert_with(|| {
            self.program.entries.push(symbol.into());
            self.program.entries.len() - 1
        });
        if self.program.waves.len() == wave {
            self.program.waves.push(Vec::new());
            self.scratch_uses.push(Vec::new());
        }
        let (workgroups, workgroup_size) = match op.is(Kind::KernelLaunch) {
            true => self.evaluate_launch(op, kernel)?,
            false => self.explicit_grid(op, wave)?,
        };
        let values = op.values(Field::Arguments);
        let passed = |parameter: Value| values.get(parameter.position())?.constant();
        check_promises(kernel, passed).map_err(|error| {
            op.error(error.message)
                .with_note(kernel.loc().span(), "required here")
        })?;
        let arguments = values.iter().map(|value| self.argument(op, *value, wave));
        let dispatch = Dispatch {
            entry,
            workgroups,
            workgroup_size,
            arguments: arguments.collect::<Result<_, _>>()?,
        };
        self.program.waves[wave].push(dispatch);
        Ok(())
    }

    fn evaluate_launch(
        &mut self,
        op: Op,
        kernel: Op,
    ) -> Result<(Workgroups, Option<[u32; 3]>), Diagnostic> {
        let symbol = op.word(Field::Callee);
        if !self.launch_programs.contains_key(&kernel) {
            let program = launch::program_of(kernel, self.profile)?;
            self.launch_programs.insert(kernel, program);
        }
        let workload = (op.values(Field::Workload).into_iter())
            .map(|value| Ok(scalar(op, value, "each workload argument")?.1))
            .collect::<Result<Vec<_>, Diagnostic>>()?;
        // Upstream does not check these assumptions, and real programs break some harmlessly.
        let mut doubt = None;
        let grid = self.launch_programs[&kernel].evaluate_regardless(&workload, &mut doubt);
        let grid = grid.map_err(|reason| {
            let reason = doubt.as_ref().unwrap_or(&reason);
            op.error(format!("cannot launch '@{symbol}': {reason}"))
        })?;
        if let Some(reason) = doubt.filter(|_| self.doubted.insert(kernel)) {
            let warning = op.error(format!("the grid of '@{symbol}' may be wrong: {reason}"));
            self.warnings.push(warning.with_severity(Severity::Warning));
        }
        let workgroups = Workgroups::Direct(grid.workgroup_count);
        Ok((workgroups, Some(grid.workgroup_size)))
    }

    fn explicit_grid(
        &mut self,
        op: Op,
        wave: usize,
    ) -> Result<(Workgroups, Option<[u32; 3]>), Diagnostic> {
        let axes = |values: &[Value], what: &str, limits: [u32; 3]| {
            let mut axes = [1; 3];
            for ((axis, value), limit) in axes.iter_mut().zip(values).zip(limits) {
                let number = size(op, Term::Value(*value), what)?;
                *axis = (u32::try_from(number).ok().filter(|it| *it <= limit))
                    .ok_or_else(|| op.error(format!("{what} is at most {limit}, not {number}")))?;
            }
            Ok::<_, Diagnostic>(axes)
        };
        let workgroups = match op.values(Field::Workload)[..] {
            [counts] if counts.ty().as_view().is_some() => {
                let place = self.places.get(op, counts)?.clone();
                let range = self.range(&place, wave).filter(|it| it.length >= Some(12));
                let short = || op.error("the workgroup counts need 12 bytes of storage");
                Workgroups::Indirect(range.ok_or_else(short)?)
            }
            ref counts => {
                let limits = self.profile.max_workgroup_count;
                Workgroups::Direct(axes(counts, "a workgroup count", limits)?)
            }
        };
        let size = op.values(Field::WorkgroupSize);
        let limits = [self.profile.max_workgroup_size; 3];
        let size = (!size.is_empty()).then(|| axes(&size, "a workgroup size", limits));
        Ok((workgroups, size.transpose()?))
    }

    fn argument(
        &mut self,
        op: Op,
        value: Value,
        wave: usize,
    ) -> Result<DispatchArgument, Diagnostic> {
        if value.ty().scalar().is_some() {
            let (ty, bits) = scalar(op, value, "each scalar argument")?;
            return Ok(DispatchArgument::Scalar { ty, bits });
        }
        let place = self.places.get(op, value)?.clone();
        self.places.give(value, wave);
        Ok((self.range(&place, wave)).map_or(DispatchArgument::Null, DispatchArgument::Buffer))
    }

    /// A transient range counts from its allocation until [`Self::finish`] has placed that.
    fn range(&mut self, place: &Place, wave: usize) -> Option<BufferRange> {
        self.places.reach(place, wave);
        let storage = match place.owner {
            Owner::Binding(index) => Storage::Binding(index),
            Owner::Allocation(index) => {
                self.scratch_uses[wave].push(index);
                Storage::Transient
            }
            Owner::Null => return None,
        };
        Some(BufferRange {
            storage,
            offset: place.offset,
            length: place.length,
        })
    }

    fn finish(mut self, root: Op) -> Result<Recorded, Diagnostic> {
        let allocations = &self.places.allocations;
        let (offsets, transient_bytes) = packing::pack(allocations)
            .ok_or_else(|| root.error("the transient buffer's size does not fit in an offset"))?;
        for (wave, uses) in self.program.waves.iter_mut().zip(self.scratch_uses) {
            let ranges = wave.iter_mut().flat_map(ranges);
            let transient = ranges.filter(|range| range.storage == Storage::Transient);
            for (range, allocation) in transient.zip(uses) {
                range.offset += offsets[allocation];
            }
        }
        let intermediates = self.places.intermediates(&offsets);
        let program = CommandProgram {
            symbol: root.symbol_name().unwrap_or_default().into(),
            transient_bytes,
            transient_alignment: allocations.iter().map(|it| it.alignment).max().unwrap_or(1),
            bindings: self.places.bindings,
            parameters: self.places.parameters,
            ..self.program
        };
        Ok(Recorded {
            program,
            views: self.places.views,
            intermediates,
        })
    }
}

/// In the order in which [`Recorder::dispatch`] makes them.
fn ranges(dispatch: &mut Dispatch) -> impl Iterator<Item = &mut BufferRange> {
    let counts = match &mut dispatch.workgroups {
        Workgroups::Indirect(range) => Some(range),
        Workgroups::Direct(_) => None,
    };
    let arguments = dispatch.arguments.iter_mut().filter_map(|it| match it {
        DispatchArgument::Buffer(range) => Some(range),
        _ => None,
    });
    counts.into_iter().chain(arguments)
}

fn scalar(op: Op, value: Value, what: &str) -> Result<(ScalarType, u64), Diagnostic> {
    let known = value
        .ty()
        .scalar()
        .map(ScalarType::of)
        .zip(value.constant());
    let (ty, literal) = known.ok_or_else(|| {
        let value = label(value);
        op.error(format!(
            "in a command program, {what} must be a constant, and {value} is not"
        ))
    })?;
    Ok((ty, loom_core::evaluate::encode(ty.scalar(), literal)))
}
