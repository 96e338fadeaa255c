//! A kernel's parameters as IREE passes them: bindings, and constants of 32 bits.

use loom_dialects::{Diagnostic, Field, Kind, Op, Scalar, Trait, Ty, Value};
use loom_lowering::{Argument, KernelInfo};
use loom_passes::Entry;
use rustc_hash::{FxHashMap, FxHashSet};

/// The limits of IREE's HIP driver, which are the lowest of its drivers'.
const MOST_BINDINGS: usize = 16;
const MOST_CONSTANTS: u32 = 64;

pub struct Interface<'a> {
    pub op: Op,
    pub info: &'a KernelInfo,
    pub entry: Entry,
    pub workgroup_size: [u32; 3],
    /// In the order of the source. The bindings and the constants have that order too.
    pub parameters: Vec<Parameter<'a>>,
    pub is_cpu: bool,
}

pub struct Parameter<'a> {
    pub value: Value,
    pub slot: &'a Argument,
    /// `None` for a scalar.
    pub tensor: Option<Tensor>,
}

#[derive(Clone, Copy)]
pub struct Tensor {
    pub element: Scalar,
    pub is_written: bool,
}

impl<'a> Interface<'a> {
    pub fn new(
        op: Op,
        parameters: &[Value],
        info: &'a KernelInfo,
        is_cpu: bool,
    ) -> Result<Self, Diagnostic> {
        let refuse = |why: &str| op.error(format!("IREE cannot launch '@{}': {why}", info.symbol));
        if info.instrumentation.is_some() {
            return Err(refuse("it has no memory for a sanitizer"));
        }
        if info.prints.is_some() {
            return Err(refuse("it has no channel for a kernel that prints"));
        }
        let Some((entry, workgroup_size)) = Entry::of(op).zip(info.workgroup_size) else {
            return Err(refuse("the workgroup size depends on the workload"));
        };
        if entry.cluster_size != [1; 3] {
            return Err(refuse("it has no clusters of workgroups"));
        }
        let parameters = parameters.iter().map(|&value| {
            let slot = &info.arguments[value.position()];
            let tensor = slot.ty.is_none().then(|| Tensor::of(value));
            Parameter {
                value,
                slot,
                tensor,
            }
        });
        let interface = Self {
            op,
            info,
            entry,
            workgroup_size,
            parameters: parameters.collect(),
            is_cpu,
        };
        for (count, most, what) in [
            (interface.tensors().count(), MOST_BINDINGS, "buffers"),
            (
                interface.constants() as usize,
                MOST_CONSTANTS as usize,
                "words of scalars",
            ),
        ] {
            if count > most {
                return Err(refuse(&format!(
                    "it passes {most} {what}, and this has {count}"
                )));
            }
        }
        if !is_cpu {
            interface.check_words()?;
        }
        if !interface.tensors().any(|it| it.is_written) {
            return Err(refuse("it drops a dispatch that writes no buffer"));
        }
        Ok(interface)
    }

    /// IREE gives HIP one argument for each constant, so two of them make no wide one.
    fn check_words(&self) -> Result<(), Diagnostic> {
        let mut scalars = self.parameters.iter().filter(|it| it.tensor.is_none());
        let Some(wide) = scalars.find(|it| it.slot.size > 4 && !it.slot.is_narrow) else {
            return Ok(());
        };
        let (name, ty) = (&wide.slot.name, wide.value.ty());
        let error = wide.value.loc().error(format!(
            "IREE passes only 4 bytes for each scalar of a HIP kernel, and `%{name}: {ty}` takes 8"
        ));
        let advice =
            format!("it takes 4 under a bound such as `where [range(%{name}, 0, 2147483647)]`");
        Err(match ty == Ty::INDEX {
            true => error.with_note(None, advice),
            false => error,
        })
    }

    pub fn tensors(&self) -> impl Iterator<Item = Tensor> {
        self.parameters.iter().filter_map(|it| it.tensor)
    }

    pub fn constants(&self) -> u32 {
        let scalars = self.parameters.iter().filter(|it| it.tensor.is_none());
        scalars.map(|it| it.slot.size / 4).sum()
    }

    /// The kernel's name after a prefix, as MLIR spells a symbol.
    pub fn symbol(&self, prefix: &str) -> String {
        let name = format!("{prefix}{}", self.info.name);
        self.op.ctx().symbol(&name).to_string()
    }

    /// On a CPU the export is a function beside those of IREE and of its libm.
    pub fn export_symbol(&self) -> String {
        self.symbol(if self.is_cpu { "loom_dispatch_" } else { "" })
    }

    /// Its workload is the counts of workgroups.
    pub fn export(&self, ordinal: usize, properties: &str) -> String {
        let bindings = self.tensors().map(|it| match it.is_written {
            true => "#hal.pipeline.binding<storage_buffer>",
            false => "#hal.pipeline.binding<storage_buffer, ReadOnly>",
        });
        let bindings = Vec::from_iter(bindings).join(",\n        ");
        let (name, constants) = (self.export_symbol(), self.constants());
        format!(
            "  hal.executable.export public {name} ordinal({ordinal})
      layout(#hal.pipeline.layout<constants = {constants}, bindings = [
        {bindings}]>)
      count(%device: !hal.device, %x: index, %y: index, %z: index) -> (index, index, index) {{
    hal.return %x, %y, %z : index, index, index
  }} <{properties}>
"
        )
    }
}

fn is_storage(value: Value) -> bool {
    let ty = value.ty();
    ty == Ty::Buffer || ty.as_view().is_some()
}

impl Tensor {
    /// Follows a buffer through the views that are made of it. Where it goes out of sight, it counts
    /// as written.
    fn of(parameter: Value) -> Self {
        let (mut elements, mut is_written) = (FxHashSet::default(), false);
        let (mut pending, mut seen) = (vec![parameter], FxHashSet::default());
        while let Some(value) = pending.pop() {
            elements.extend(value.ty().element());
            for (user, position) in value.uses() {
                is_written |= !only_reads(user, position);
                let is_alias = |it: &Value| {
                    is_storage(*it) && (!user.has(Trait::Renames) || it.position() == position)
                };
                pending.extend(
                    user.results()
                        .filter(is_alias)
                        .filter(|it| seen.insert(*it)),
                );
            }
        }
        let element = match Vec::from_iter(elements)[..] {
            [only] if only.is_address() => Scalar::I64,
            [only] if only != Scalar::I1 => only,
            _ => Scalar::I8,
        };
        Self {
            element,
            is_written,
        }
    }
}

fn only_reads(user: Op, position: usize) -> bool {
    if user.has(Trait::Writes) {
        return user.is(Kind::ViewPrefetch)
            || user.operand_range(Field::Source).contains(&position);
    }
    (user.has(Trait::NoMemoryEffect) || user.has(Trait::Reads))
        && !user.has(Trait::Terminator)
        && user.region_count() == 0
}

/// Moves the scalars to the end of a kernel's parameters. Returns all parameters, in their old order.
pub fn put_buffers_first(kernel: Op) -> Vec<Value> {
    let (body, predicates) = (kernel.body(), kernel.predicates());
    let types = Vec::from_iter(kernel.own_values().into_iter().map(|it| (it, it.ty())));
    let old = Vec::from_iter(body.arguments());
    let scalars = Vec::from_iter(old.iter().copied().filter(|it| !is_storage(*it)));
    let twin = |&it: &Value| (it, body.add_argument(it.mlir_type(), it.loc()));
    let twins = FxHashMap::from_iter(scalars.iter().map(twin));
    let moved = |value: Value| twins.get(&value).copied().unwrap_or(value);

    let types = FxHashMap::from_iter(types.iter().map(|(it, ty)| (moved(*it), ty.map(moved))));
    let predicates = Vec::from_iter(predicates.iter().map(|it| it.map(moved)));
    let parameters = old.into_iter().map(moved).collect();
    for scalar in scalars {
        scalar.replace_with(moved(scalar));
        body.erase_argument(scalar.position());
    }
    let types = Vec::from_iter(kernel.own_values().iter().map(|it| types[it].clone()));
    kernel.set_mentions(&types, &predicates);
    parameters
}
