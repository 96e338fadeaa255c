//! The kernel ABI, which is upstream's: exactly the launch parameters, in order, and no hidden ones.
//! Only prints and sanitizers add to them.

use loom_dialects::{Block, Diagnostic, Kind, Op, Region, Scalar, Ty, Value};
use loom_passes::{Facts, Range, Sanitizers, is_inserted_check};
use loom_sanitizer::{Instrumentation, prints};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// `binding0`, `binding1` and so on for buffers, and the parameter's name for scalars.
    pub name: String,
    /// `None` for a buffer or a view, which is passed as a bare pointer.
    pub ty: Option<Scalar>,
    pub offset: u32,
    /// 4 or 8. A narrower scalar lies in the low bytes.
    pub size: u32,
    /// It is an `index` of which only the low 4 bytes are read.
    pub is_narrow: bool,
    /// For a narrow `index`: they are read as an unsigned number.
    pub unsigned: bool,
    /// For a narrow `index`: every launch promises a value that they hold.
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
    /// On a CPU, the memory that a thread needs to run workgroups.
    pub scratch_bytes: Option<u64>,
    /// If it is set, the last of `arguments` are not in the source.
    pub instrumentation: Option<Instrumentation>,
    /// What the code checks, if it is instrumented.
    pub sanitizer: Option<Sanitizers>,
    /// The formats of the records, if it takes a channel to print to.
    pub prints: Option<Vec<String>>,
    /// Empty where the code holds the messages itself, or cannot tell its traps apart.
    pub traps: Vec<loom_core::Trap>,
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

/// How the `index` arguments of one kernel get their sizes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IndexSizes {
    /// Each has what it needs. Generated headers rely on these layouts.
    Own,
    /// Upstream's hosts pack them all in 4 bytes, or all in 8.
    Same,
    /// Each has 4 bytes. The scalars come first, and the buffers after them.
    Word,
}

impl Argument {
    /// Makes an `index` one of 4 bytes, if they hold the values that are `promised`, or else `observed`.
    fn narrow(&mut self, promised: Option<Range>, observed: impl FnOnce() -> Range) {
        let range = promised.unwrap_or_else(observed);
        if is_narrow(&range) {
            (self.size, self.is_narrow) = (4, true);
            self.unsigned = !range.fits_signed(32);
            self.bounded = promised.is_some();
        }
    }

    /// Makes an `index` one of 4 bytes, whatever it may hold. The host then refuses other values.
    fn confine_to_word(&mut self, range: Range) {
        (self.size, self.is_narrow, self.bounded) = (4, true, true);
        self.unsigned = range.low >= 0;
    }

    fn is_wide_index(&self) -> bool {
        self.ty == Some(Scalar::Index) && !self.is_narrow
    }

    pub fn is_print_channel(&self) -> bool {
        self.ty.is_none() && self.name == prints::ARGUMENT
    }

    pub fn alignment(&self) -> u32 {
        if self.ty.is_none() { 8 } else { 4 }
    }
}

pub fn argument_bytes(arguments: &[Argument]) -> u32 {
    let ends = arguments.iter().map(|it| it.offset + it.size);
    ends.max().unwrap_or(0).next_multiple_of(8)
}

/// Appends a buffer that the source does not have.
pub fn add_buffer(arguments: &mut Vec<Argument>, name: &str) {
    arguments.push(Argument {
        name: name.into(),
        ty: None,
        offset: argument_bytes(arguments),
        size: 8,
        is_narrow: false,
        unsigned: false,
        bounded: false,
    });
}

pub fn lay_out_arguments(
    kernel: Op,
    facts: &Facts,
    sizes: IndexSizes,
) -> Result<Vec<Argument>, Diagnostic> {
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
            is_narrow: false,
            unsigned: false,
            bounded: false,
        };
        if ty == Ty::INDEX {
            let stated = Some(facts.range(parameter)).filter(is_narrow);
            let promised = promised_range(parameter, kernel, facts).or(stated);
            argument.narrow(promised, || {
                observed_range(parameter, kernel, facts, |_| true)
            });
            if sizes == IndexSizes::Word && !argument.is_narrow {
                argument.confine_to_word(facts.range(parameter));
            }
        }
        arguments.push(argument);
    }
    if sizes == IndexSizes::Same && arguments.iter().any(|it| it.is_narrow) {
        give_indices_one_size(&mut arguments, kernel, facts);
    }
    let (mut end, mut placed) = (0u32, Vec::from_iter(&mut arguments));
    placed.sort_by_key(|it| sizes == IndexSizes::Word && it.ty.is_none());
    for argument in placed {
        argument.offset = end.next_multiple_of(argument.alignment());
        end = argument.offset + argument.size;
    }
    Ok(arguments)
}

/// Looks closer at each wide `index`. If one still needs 8 bytes, the narrow ones get as many, of which
/// the code reads the low half. A kernel with no mix never comes here, so its layout follows the plain rule.
fn give_indices_one_size(arguments: &mut [Argument], kernel: Op, facts: &Facts) {
    for (argument, parameter) in arguments.iter_mut().zip(kernel.body().arguments()) {
        if argument.is_wide_index() {
            let readers = Vec::from_iter(readers(parameter, facts));
            argument.narrow(promised_on_each_path(kernel.body(), &readers), || {
                observed_range(parameter, kernel, facts, |reader| !keeps_low_word(reader))
            });
        }
    }
    if arguments.iter().any(Argument::is_wide_index) {
        for argument in arguments.iter_mut().filter(|it| it.is_narrow) {
            argument.size = 8;
        }
    }
}

fn keeps_low_word(reader: Op) -> bool {
    let is_short = |scalar: Scalar| !scalar.is_address() && scalar.bits() <= 32;
    reader.is(Kind::IndexCast) && reader.result(0).ty().scalar().is_some_and(is_short)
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

/// [`promised_range`] in `block`, where both arms of a branch may make the promise.
fn promised_on_each_path(block: Block, readers: &[(Op, Range)]) -> Option<Range> {
    let own = (readers.iter())
        .filter(|it| it.0.parent_block() == Some(block) && !is_inserted_check(it.0))
        .map(|it| it.1);
    let branches = block.ops().filter(|op| op.is(Kind::ScfIf));
    let joined = branches.filter_map(|branch| {
        let mut arms = branch.regions().filter_map(Region::entry);
        let mut next = || promised_on_each_path(arms.next()?, readers);
        Some(hull(next()?, next()?))
    });
    own.chain(joined).find(is_narrow)
}

fn hull(a: Range, b: Range) -> Range {
    Range {
        low: a.low.min(b.low),
        high: a.high.max(b.high),
    }
}

/// The values that can make a difference to the readers for which `matters` holds. With any other, none may run.
fn observed_range(parameter: Value, kernel: Op, facts: &Facts, matters: fn(Op) -> bool) -> Range {
    if is_in_a_type(parameter, kernel) {
        return Range::FULL;
    }
    let seen = readers(parameter, facts).filter(|it| matters(it.0));
    seen.map(|it| it.1).fold(Range::exactly(0), hull)
}
