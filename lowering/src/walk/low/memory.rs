//! Loads, stores and atomic updates. Only active lanes make them, but for those of the scalar unit.

use super::{
    super::memory::llvm_case,
    forms::{self, Fields},
    registers::{Register, words, zeros},
    wave::Wave,
};
use crate::emit::{AccessOptions, Atomic, Emitter, machine::AddressSpace};
use loom_dialects::{
    Op, Scalar, Value,
    words::{AtomicKind, IntPredicate::Sle, Ordering, Scope},
};

/// The fields that say how far an access goes past the caches.
const CACHE_FIELDS: [&str; 8] = ["glc", "slc", "dlc", "sc0", "sc1", "nt", "scope", "th"];

/// An `i64`.
pub fn address_of(e: &Emitter, pointer: Value) -> Value {
    e.value("llvm.ptrtoint", &[pointer], &[], e.ty(Scalar::I64))
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Scalar,
    Global,
    Flat,
    /// Through a descriptor, which has an address and a size.
    Buffer,
    Workgroup,
    Scratch,
}

#[derive(Clone, Copy)]
enum Action {
    /// Fewer than 4 bytes are extended.
    Load {
        is_signed: bool,
    },
    Store,
    Update {
        kind: AtomicKind,
        returns: bool,
    },
    /// The data are the new value and then the expected one.
    Exchange {
        returns: bool,
    },
}

/// What the name of an instruction says.
struct Shape {
    unit: Unit,
    action: Action,
    bytes: u32,
    /// It moves the upper half of a register, and a load then keeps the lower half of its first operand.
    is_high: bool,
    /// The words of each operand that is part of the address.
    address: &'static [usize],
}

fn update_kind(operation: &str, ty: &str) -> Option<AtomicKind> {
    use AtomicKind::*;
    Some(match (operation, ty.get(..1)?) {
        ("add", "f") if ty == "f32" => Addf,
        (_, "f") => return None,
        ("add", _) => Addi,
        ("sub", _) => Subi,
        ("and", _) => Andi,
        ("or", _) => Ori,
        ("xor", _) => Xori,
        ("min", "i") => Minsi,
        ("max", "i") => Maxsi,
        ("min", "u") => Minui,
        ("max", "u") => Maxui,
        ("swap" | "wrxchg", _) => Xchgi,
        _ => return None,
    })
}

impl Shape {
    fn of(name: &str) -> Option<Self> {
        use Unit::*;
        let (unit, rest) = name.split_once('_')?;
        let endings = [
            "_saddr",
            "_vaddr_offset",
            "_vaddr",
            "_offset_only",
            "_off_zero",
        ];
        let ending = endings
            .into_iter()
            .find(|it| rest.ends_with(it))
            .unwrap_or("");
        let (unit, address): (_, &[usize]) = match (unit, ending) {
            ("s", "") => (Scalar, &[2, 1]),
            ("s", "_offset_only") => (Scalar, &[2]),
            ("global", "_saddr") => (Global, &[1, 2]),
            ("global", "" | "_vaddr") => (Global, &[2]),
            ("flat", "") => (Flat, &[2]),
            ("buffer", "") => (Buffer, &[4, 1, 1]),
            ("buffer", "_vaddr_offset") => (Buffer, &[4, 1]),
            ("buffer", "_off_zero") => (Buffer, &[4]),
            ("ds", "") => (Workgroup, &[1]),
            ("scratch", "_vaddr") => (Scratch, &[1]),
            ("scratch", "_offset_only") => (Scratch, &[]),
            _ => return None,
        };
        let mut parts = Vec::from_iter(rest.strip_suffix(ending)?.split('_'));
        let [is_half, is_high, returns, is_atomic] = ["d16", "hi", "rtn", "atomic"].map(|word| {
            let place = parts.iter().position(|it| *it == word);
            place.map(|it| parts.remove(it)).is_some()
        });
        let &[operation, width] = &parts[..] else {
            return None;
        };
        let (bytes, is_signed) = forms::width(width)?;
        let action = match operation {
            "load" | "read" if !is_atomic && !returns => Action::Load { is_signed },
            _ if unit == Scalar => return None,
            "store" | "write" if !is_atomic && !returns => Action::Store,
            _ if is_atomic == (unit == Workgroup) || !matches!(bytes, 4 | 8) => return None,
            "cmpswap" if is_atomic => Action::Exchange { returns },
            _ => Action::Update {
                kind: update_kind(operation, width)?,
                returns,
            },
        };
        let fits = if is_half { bytes == 2 } else { !is_high };
        fits.then_some(Self {
            unit,
            action,
            bytes,
            is_high,
            address,
        })
    }

    /// Which operand holds the data, and its words.
    fn data(&self) -> Option<(usize, usize)> {
        let count = self.bytes.div_ceil(4) as usize;
        let place = usize::from(self.unit != Unit::Buffer && !self.address.is_empty());
        match self.action {
            Action::Load { .. } => self.is_high.then_some((0, 1)),
            Action::Store | Action::Update { .. } => Some((place, count)),
            Action::Exchange { .. } => Some((place, 2 * count)),
        }
    }

    fn has_result(&self) -> bool {
        match self.action {
            Action::Load { .. } => true,
            Action::Store => false,
            Action::Update { returns, .. } | Action::Exchange { returns } => returns,
        }
    }
}

impl Wave<'_, '_> {
    pub fn access(
        &mut self,
        e: &Emitter,
        line: Op,
        name: &str,
        read: &[Register],
    ) -> Option<Vec<Register>> {
        let marked = name
            .strip_suffix("<volatile>")
            .or(name.strip_suffix("<atomic>"));
        let shape = Shape::of(marked.unwrap_or(name))?;
        let mut fields = Fields::of(line)?;
        let offset = i32::try_from(fields.take("offset").unwrap_or(0)).ok()?;
        let is_coherent = CACHE_FIELDS.map(|it| fields.take(it).unwrap_or(0)) != [0; 8];
        let mut address = read
            .iter()
            .map(|it| it.words(e))
            .collect::<Option<Vec<_>>>()?;
        let data = match shape.data() {
            Some((place, count)) if words(e, *address.get(place)?) == count => {
                Some(address.remove(place))
            }
            Some(_) => return None,
            None => None,
        };
        let is_placed = address
            .iter()
            .map(|it| words(e, *it))
            .eq(shape.address.iter().copied());
        (is_placed && fields.is_empty()).then_some(())?;

        let (pointer, room) = self.locate(e, shape.unit, &address, offset)?;
        // The scalar unit ignores the bits of an address that would misalign it.
        let pointer = match shape.unit {
            Unit::Scalar => {
                let mask = e.i64(-i64::from(shape.bytes.min(4)));
                e.intrinsic("llvm.ptrmask", &[pointer, mask], pointer.mlir_type())
            }
            _ => pointer,
        };
        let is_load = matches!(shape.action, Action::Load { .. });
        self.has_accessed_memory = true;
        if shape.unit != Unit::Scratch {
            self.before_access(e, !is_load);
        }
        let scope = match shape.unit {
            Unit::Workgroup => Scope::Workgroup,
            _ if is_coherent => Scope::System,
            _ => Scope::Device,
        };
        let is_update = matches!(
            shape.action,
            Action::Update { .. } | Action::Exchange { .. }
        );
        // The hardware takes any alignment, but for an update and in the scalar unit.
        let options = match (is_update, shape.unit) {
            (true, _) => AccessOptions {
                atomic: Some(Atomic {
                    ordering: Ordering::Relaxed,
                    scope,
                }),
                ..AccessOptions::aligned(shape.bytes.into())
            },
            (false, unit) => AccessOptions {
                volatile: is_coherent || marked.is_some(),
                ..AccessOptions::aligned(if unit == Unit::Scalar {
                    shape.bytes.min(4).into()
                } else {
                    1
                })
            },
        };
        let is_active = match shape.unit {
            Unit::Scalar => e.bool(true),
            _ => self.exec(e),
        };
        // A descriptor's size is checked for each word.
        let step = if room.is_some() && !is_update {
            shape.bytes.min(4)
        } else {
            shape.bytes
        };
        let pieces = (0..shape.bytes).step_by(step as usize).map(|start| {
            let count = step.div_ceil(4) as usize;
            let is_inside = |room| e.cmpi(Sle, e.i64((start + step).into()), room);
            let happens = room.map_or(is_active, |room| {
                e.select(is_active, is_inside(room), e.bool(false))
            });
            let data = data.map(|it| {
                if step < shape.bytes {
                    e.slice(it, start as usize / 4, 1)
                } else {
                    it
                }
            });
            e.guarded(happens, zeros(e, count), |e| {
                let pointer = e.offset(pointer, e.i32(start.into()));
                let result = perform(e, &shape, step, pointer, data, &options);
                result.unwrap_or_else(|| zeros(e, count))
            })
        });
        let result = e.concat(&Vec::from_iter(pieces));
        let result = match data.filter(|_| is_load) {
            Some(low) => e.ori(
                e.andi(low, e.int_like(low, 0xffff)),
                e.shli(result, e.int_like(result, 16)),
            ),
            None => result,
        };
        Some(Vec::from_iter(
            shape.has_result().then_some(Register::Words(result)),
        ))
    }

    /// The pointer, and how many bytes a descriptor has from there.
    fn locate(
        &mut self,
        e: &Emitter,
        unit: Unit,
        address: &[Value],
        offset: i32,
    ) -> Option<(Value, Option<Value>)> {
        let own = address
            .iter()
            .filter(|it| words(e, **it) == 1)
            .map(|it| e.extract(*it, 0));
        let start = match unit {
            Unit::Workgroup => Some(self.walk.workgroup_memory(e)),
            Unit::Scratch => Some(self.scratch?),
            _ => None,
        };
        if let Some(start) = start {
            let bytes = own.fold(e.i32(offset.into()), |sum, it| e.addi(it, sum));
            return Some((e.offset(start, bytes), None));
        }
        let own = Vec::from_iter(own.map(|it| e.extui(it, Scalar::I64)));
        let base = *address.iter().find(|it| words(e, **it) > 1)?;
        let mut start = e.bitcast(e.slice(base, 0, 2), e.ty(Scalar::I64));
        let mut room = None;
        if unit == Unit::Buffer {
            start = e.andi(start, e.i64((1 << 48) - 1));
            let size = e.subi(
                e.extui(e.extract(base, 2), Scalar::I64),
                e.i64(offset.into()),
            );
            room = Some(own.iter().fold(size, |rest, it| e.subi(rest, *it)));
        }
        let space = if unit == Unit::Flat {
            AddressSpace::Generic
        } else {
            AddressSpace::Global
        };
        let ty = e.pointer_ty(e.machine().address_space(space));
        let start = e.value("llvm.inttoptr", &[start], &[], ty);
        let pointer = own
            .into_iter()
            .fold(start, |pointer, it| e.offset(pointer, it));
        Some((e.offset(pointer, e.i64(offset.into())), room))
    }
}

/// The words that it reads.
fn perform(
    e: &Emitter,
    shape: &Shape,
    bytes: u32,
    pointer: Value,
    data: Option<Value>,
    options: &AccessOptions,
) -> Option<Value> {
    let count = bytes.div_ceil(4) as usize;
    let integer = Scalar::integer(8 * bytes);
    let narrow = integer.filter(|_| bytes < 4);
    let as_integer = |words| e.bitcast(words, e.ty(integer.expect("an update has 4 or 8 bytes")));
    let read = match (shape.action, narrow) {
        (Action::Load { is_signed }, Some(narrow)) => e.resize(
            e.load(pointer, e.ty(narrow), options),
            Scalar::I32,
            is_signed,
        ),
        (Action::Load { .. }, None) => e.load(pointer, e.vector_ty(count, Scalar::I32), options),
        (Action::Store, Some(narrow)) => {
            let word = e.shrui(
                e.extract(data?, 0),
                e.i32(if shape.is_high { 16 } else { 0 }),
            );
            e.store(e.trunci(word, narrow), pointer, options);
            return None;
        }
        (Action::Store, None) => {
            e.store(data?, pointer, options);
            return None;
        }
        (Action::Update { kind, .. }, _) => {
            let value = match kind {
                AtomicKind::Addf => e.reinterpret(as_integer(data?), Scalar::F32),
                _ => as_integer(data?),
            };
            let update = e.atomic_update(llvm_case(kind), pointer, value, options);
            e.machine()
                .place_atomic_update(update, e.element(value), options.atomic?.scope);
            if kind == AtomicKind::Addf {
                e.machine().let_atomic_flush(update);
            }
            update.result(0)
        }
        (Action::Exchange { .. }, _) => {
            let data = data?;
            let pair = [count, 0].map(|start| as_integer(e.slice(data, start, count)));
            e.compare_exchange(pointer, pair, Ordering::Relaxed, options)
        }
    };
    Register::of(e, read).words(e)
}
