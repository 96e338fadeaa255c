//! The kernel ABI, which is upstream's: exactly the launch parameters, in order, and no hidden ones.

use loom_dialects::{Diagnostic, Kind, Op, Scalar, Ty, Value};
use loom_passes::{Facts, Range, SanitizerOptions, is_inserted_check};
use loom_sanitizer::Instrumentation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// `binding0`, `binding1` and so on for buffers, and the parameter's name for scalars.
    pub name: String,
    /// `None` for a buffer or a view, which is passed as a bare pointer.
    pub ty: Option<Scalar>,
    pub offset: u32,
    /// 4 or 8. A narrower scalar lies in the low bytes.
    pub size: u32,
    /// For an `index` of 4 bytes: they are read as an unsigned number.
    pub unsigned: bool,
    /// For an `index` of 4 bytes: every launch promises a value that they hold.
    pub bounded: bool,
}

/// What a host must know to launch a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelInfo {
    /// The name in the artifact.
    pub name: String,
    /// The name in the source, without its `@`.
    pub symbol: String,
    pub arguments: Vec<Argument>,
    pub argument_bytes: u32,
    /// `None` if the launch decides it.
    pub workgroup_size: Option<[u32; 3]>,
    pub subgroup_size: u32,
    pub workgroup_storage_bytes: u64,
    /// If it is set, the last of `arguments` are not in the source.
    pub instrumentation: Option<Instrumentation>,
    /// What the code checks, if it is instrumented.
    pub sanitizer: Option<SanitizerOptions>,
    /// Known once there is machine code for a GPU.
    pub resources: Option<Resources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub vector_registers: u64,
    pub scalar_registers: u64,
    pub vector_spills: u64,
    pub scalar_spills: u64,
    pub private_bytes: u64,
}

impl Argument {
    pub fn alignment(&self) -> u32 {
        if self.ty.is_none() { 8 } else { 4 }
    }
}

pub fn argument_bytes(arguments: &[Argument]) -> u32 {
    arguments
        .last()
        .map_or(0, |last| (last.offset + last.size).next_multiple_of(8))
}

pub fn lay_out_arguments(kernel: Op, facts: &Facts) -> Result<Vec<Argument>, Diagnostic> {
    let mut arguments = Vec::<Argument>::new();
    for parameter in kernel.body().arguments() {
        let ty = parameter.ty();
        if !(ty.scalar().is_some() || ty.as_view().is_some() || ty == Ty::Buffer) {
            let message = format!("a kernel takes scalars, buffers and views, and not `{ty}`");
            return Err(parameter.loc().error(message));
        }
        let bindings = arguments.iter().filter(|it| it.ty.is_none()).count();
        let mut argument = Argument {
            name: match ty.scalar() {
                None => format!("binding{bindings}"),
                Some(_) => parameter
                    .name()
                    .unwrap_or_else(|| format!("arg{}", arguments.len())),
            },
            ty: ty.scalar(),
            offset: 0,
            size: ty.scalar().map_or(8, |scalar| scalar.bytes().max(4)),
            unsigned: false,
            bounded: false,
        };
        if ty == Ty::INDEX {
            let stated = Some(facts.range(parameter)).filter(is_narrow);
            let promised = promised_range(parameter, kernel, facts).or(stated);
            let range = promised.unwrap_or_else(|| match is_in_a_type(parameter, kernel) {
                true => Range::FULL,
                false => observed_range(parameter, facts),
            });
            if is_narrow(&range) {
                argument.size = 4;
                argument.unsigned = !range.fits_signed(32);
                argument.bounded = promised.is_some();
            }
        }
        let end = arguments.last().map_or(0, |last| last.offset + last.size);
        argument.offset = end.next_multiple_of(argument.alignment());
        arguments.push(argument);
    }
    Ok(arguments)
}

/// Whether the type of a parameter that is used names this one, which is then read with no use.
pub fn is_in_a_type(parameter: Value, kernel: Op) -> bool {
    let mut used = kernel.body().arguments().filter(|it| it.is_used());
    used.any(|other| other.ty().mentions().any(|it| it == parameter))
}

fn is_narrow(range: &Range) -> bool {
    range.fits_signed(32) || range.fits_unsigned(32)
}

/// Each op that reads an `index` parameter, with the values that it may be given.
fn readers(parameter: Value, facts: &Facts) -> impl Iterator<Item = (Op, Range)> {
    parameter.uses().map(move |(user, position)| {
        let is_assumed = user.is(Kind::IndexAssume) && position < user.declared_operand_count();
        let seen = if is_assumed {
            user.result(position)
        } else {
            parameter
        };
        (user, facts.range(seen))
    })
}

/// The range that every invocation assumes, if it fits in 32 bits.
fn promised_range(parameter: Value, kernel: Op, facts: &Facts) -> Option<Range> {
    let certain = readers(parameter, facts)
        .filter(|it| it.0.parent() == Some(kernel) && !is_inserted_check(it.0));
    certain.map(|it| it.1).find(is_narrow)
}

/// The values that can make a difference. With any other, no op that reads the parameter may run.
fn observed_range(parameter: Value, facts: &Facts) -> Range {
    readers(parameter, facts).fold(Range::exactly(0), |hull, (_, seen)| Range {
        low: hull.low.min(seen.low),
        high: hull.high.max(seen.high),
    })
}
