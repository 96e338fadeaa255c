//! Pointers, and the variables that they lead to.
//!
//! A global pointer is an address. The others are offsets into arrays: one of workgroup memory, and one for
//! each private allocation or piece of read-only data, which a driver may then keep in registers or share.
//! Those whose pointers go where they cannot be followed share one array.

use super::{Held, Outcome, Writer, assembly::Id, element_of, lanes::Lane, unknown};
use crate::{
    foreign::{self, address_space_of},
    lowered::ops_where,
    spirv::{
        memory::{NARROW_NULL, pointer_position},
        primitive::{GLOBAL, PRIVATE, offset_type},
    },
};
use loom_dialects::{Attr, Op, Scalar, Value};
use loom_processors::vulkan::Fact;
use rspirv::{
    dr::Instruction,
    spirv::{Capability, Decoration, Op as Code, StorageClass, Word},
};
use rustc_hash::FxHashMap;

/// The most operands of one instruction, and so the most words of an array that has contents.
const MOST_WORDS: usize = 65_532;

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub space: u32,
    /// It is the sum of these. An offset is signed.
    pub dynamic: Option<Word>,
    pub constant: i64,
    /// The private array, unless it is the common one.
    pub array: Option<Word>,
}

impl Address {
    pub fn at(space: u32, id: Word) -> Self {
        Self {
            dynamic: Some(id),
            ..Self::fixed(space, 0)
        }
    }

    pub fn fixed(space: u32, constant: i64) -> Self {
        Self {
            space,
            dynamic: None,
            constant,
            array: None,
        }
    }

    pub fn plus(self, bytes: i64) -> Self {
        let constant = self.constant.wrapping_add(bytes);
        Self { constant, ..self }
    }
}

#[derive(Default)]
pub struct Storage {
    /// By the `llvm.alloca` or the global.
    private: FxHashMap<Op, Address>,
    common: Option<Word>,
    /// By the type of its elements.
    workgroup: FxHashMap<Word, Word>,
}

/// Whether a pointer reaches anything but accesses.
fn escapes(pointer: Value) -> bool {
    pointer
        .uses()
        .any(|(user, position)| match user.mlir_name() {
            "llvm.getelementptr" => escapes(user.result(0)),
            _ => pointer_position(user) != Some(position),
        })
}

/// The `llvm.alloca` itself, or the global of an `llvm.mlir.addressof`.
fn owner_of(op: Op) -> Option<Op> {
    match op.mlir_name() {
        "llvm.alloca" => Some(op),
        "llvm.mlir.addressof" => {
            let module = std::iter::successors(op.parent(), |it| it.parent()).last()?;
            module.find_symbol(&op.named_attr("global_name")?.symbol()?)
        }
        _ => None,
    }
}

/// The bytes of an owner, and its contents.
fn extent_of(owner: Op) -> Option<(usize, Vec<u8>)> {
    let ty = owner
        .named_attr("elem_type")
        .or(owner.named_attr("global_type"))?;
    let contents = owner.named_attr("value").and_then(foreign::string_bytes);
    let bytes = foreign::byte_array_length(foreign::type_of_attr(ty)?)?;
    Some((bytes, contents.unwrap_or_default()))
}

impl Writer<'_> {
    pub(super) fn lay_out_private(&mut self, function: Op) -> Outcome {
        let pointers = ops_where(function, |op| {
            matches!(op.mlir_name(), "llvm.alloca" | "llvm.mlir.addressof")
        });
        let mut owners = Vec::<(Op, bool)>::new();
        for op in pointers {
            let (owner, is_common) = (
                owner_of(op).ok_or_else(|| unknown(op))?,
                escapes(op.result(0)),
            );
            match owners.iter_mut().find(|it| it.0 == owner) {
                Some(known) => known.1 |= is_common,
                None => owners.push((owner, is_common)),
            }
        }
        let (mut end, mut common) = (0usize, Vec::new());
        for (owner, is_common) in owners {
            let (bytes, contents) = extent_of(owner).ok_or_else(|| unknown(owner))?;
            let mut address = Address::fixed(PRIVATE, 0);
            if is_common {
                let alignment = owner
                    .named_attr("alignment")
                    .and_then(Attr::int)
                    .unwrap_or(1);
                let start = end.next_multiple_of(alignment.max(4) as usize);
                (address.constant, end) = (start as i64, start + bytes.max(1));
                if !contents.is_empty() {
                    common.resize(start, 0);
                    common.extend(contents);
                }
            } else {
                address.array = Some(self.private_array(owner, bytes, contents)?);
            }
            self.storage.private.insert(owner, address);
        }
        if end > 0 {
            self.storage.common = Some(self.private_array(function, end, common)?);
        }
        Ok(())
    }

    fn private_array(&mut self, owner: Op, bytes: usize, mut contents: Vec<u8>) -> Outcome<Word> {
        let (words, assembly) = (bytes.div_ceil(4).max(1), &mut *self.body.assembly);
        let word = assembly.scalar(Scalar::I32);
        let array = assembly.array(word, words as u64, None);
        let mut operands = vec![StorageClass::Function.into()];
        if !contents.is_empty() {
            if words > MOST_WORDS {
                let most = 4 * MOST_WORDS;
                return Err(owner.error(format!(
                    "read-only data of {bytes} bytes is more than the {most} that SPIR-V can hold; pass a buffer"
                )));
            }
            contents.resize(4 * words, 0);
            let elements = contents
                .as_chunks()
                .0
                .iter()
                .map(|it| Id(assembly.word(u32::from_le_bytes(*it))));
            let elements = Vec::from_iter(elements);
            operands.push(Id(assembly.declare(
                Code::ConstantComposite,
                Some(array),
                elements,
            )));
        }
        let (ty, id) = (
            assembly.pointer(StorageClass::Function, array),
            assembly.id(),
        );
        (self.body.variables).push(Instruction::new(
            Code::Variable,
            Some(ty),
            Some(id),
            operands,
        ));
        Ok(id)
    }

    /// Whether workgroup memory can be seen as arrays of any type.
    pub(super) fn has_layouts(&self) -> bool {
        self.shared.facts.has(Fact::Layout)
    }

    fn workgroup_array(&mut self, element: Scalar, count: u32) -> Word {
        let (has_layouts, assembly) = (self.has_layouts(), &mut *self.body.assembly);
        let (ty, stride) = (assembly.vector(element, count), element.bytes() * count);
        let length = self.interface.workgroup_bytes.max(16) / u64::from(stride);
        let variable = *self.storage.workgroup.entry(ty).or_insert_with(|| {
            let array = assembly.array(ty, length, has_layouts.then_some(stride));
            if !has_layouts {
                return assembly.variable(StorageClass::Workgroup, array);
            }
            assembly.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
            match element {
                Scalar::I8 => {
                    assembly.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR)
                }
                Scalar::I16 => {
                    assembly.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR)
                }
                _ => {}
            }
            let variable = assembly.block(StorageClass::Workgroup, &[(array, 0)]);
            assembly.decorate(variable, Decoration::Aliased, None);
            variable
        });
        self.body.interface.insert(variable);
        variable
    }

    /// The pointer as one integer.
    pub(super) fn total(&mut self, address: Address) -> Word {
        let (ty, constant) = (offset_type(address.space), address.constant.cast_unsigned());
        match address.dynamic {
            Some(id) => self.body.with_constant(Code::IAdd, ty, id, constant),
            None => self.body.assembly.constant(ty, constant),
        }
    }

    /// The element of `bytes` in which an address lies. It is known to be a multiple of `alignment`, and
    /// the index shows that, so that a driver can join neighbouring accesses.
    fn index(&mut self, address: Address, bytes: u32, (alignment, past): (u32, u32)) -> Word {
        let (grain, word) = (i64::from(alignment.max(bytes)), Scalar::I32);
        let Some(dynamic) = address.dynamic else {
            let offset = address.constant + i64::from(past);
            return self
                .body
                .assembly
                .word(offset.div_euclid(bytes.into()) as u32);
        };
        // `dynamic + near` has the alignment, unless the access has less than its element.
        let (constant, past) = match alignment < bytes {
            true => (address.constant + i64::from(past), 0),
            false => (address.constant, past),
        };
        let near = constant.rem_euclid(grain);
        let aligned = self
            .body
            .with_constant(Code::IAdd, word, dynamic, near as u64);
        let grains = self.body.with_constant(
            Code::ShiftRightArithmetic,
            word,
            aligned,
            grain.ilog2().into(),
        );
        let first =
            self.body
                .with_constant(Code::IMul, word, grains, grain as u64 / u64::from(bytes));
        let rest = (constant - near + i64::from(past)).div_euclid(bytes.into());
        self.body
            .with_constant(Code::IAdd, word, first, rest.cast_unsigned())
    }

    /// SPIR-V's pointer to `count` elements that lie `place.1` bytes past an address which is a multiple
    /// of `place.0`. In an array, it is to the element that has that byte.
    pub(super) fn element_pointer(
        &mut self,
        address: Address,
        (element, count): (Scalar, u32),
        place: (u32, u32),
    ) -> Option<Word> {
        let ty = self.body.assembly.vector(element, count);
        if address.space == GLOBAL {
            match element.bytes() {
                1 => self
                    .body
                    .assembly
                    .require(Capability::StorageBuffer8BitAccess),
                2 => self
                    .body
                    .assembly
                    .require(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let pointer = self
                .body
                .assembly
                .pointer(StorageClass::PhysicalStorageBuffer, ty);
            let total = self.total(address.plus(place.1.into()));
            return Some(self.body.pure(Code::ConvertUToPtr, pointer, &[total]));
        }
        let (class, mut path) = match address.space {
            PRIVATE => (
                StorageClass::Function,
                vec![address.array.or(self.storage.common)?],
            ),
            _ => (
                StorageClass::Workgroup,
                vec![self.workgroup_array(element, count)],
            ),
        };
        if class == StorageClass::Workgroup && self.has_layouts() {
            path.push(self.body.assembly.word(0));
        }
        path.push(self.index(address, element.bytes() * count, place));
        let pointer = self.body.assembly.pointer(class, ty);
        Some(
            self.body
                .produce(Code::AccessChain, pointer, super::body::ids(&path)),
        )
    }

    pub(super) fn address(&self, op: Op, position: usize) -> Outcome<Address> {
        let value = op.operands().nth(position).ok_or_else(|| unknown(op))?;
        match self.held(op, value)? {
            Held::Pointer(address) => Ok(*address),
            _ => Err(unknown(op)),
        }
    }

    /// An integer operand with the width of a pointer.
    fn offset(
        &mut self,
        op: Op,
        position: usize,
        (space, is_signed): (u32, bool),
    ) -> Outcome<Word> {
        let (value, ty) = (op.operand(position), offset_type(space));
        let (lane, bits) = (self.lanes(op, value)?[0], element_of(op, value)?.bits());
        Ok(self.body.extend(lane, bits.min(ty.bits()), ty, is_signed))
    }

    /// An op that gives a pointer.
    pub(super) fn pointer(&mut self, op: Op) -> Outcome {
        let space = address_space_of(op.result(0).mlir_type()).expect("the result is a pointer");
        let ty = offset_type(space);
        let address = match op.mlir_name() {
            "llvm.alloca" | "llvm.mlir.addressof" => *(owner_of(op)
                .and_then(|it| self.storage.private.get(&it)))
            .ok_or_else(|| unknown(op))?,
            "llvm.mlir.zero" | "llvm.mlir.poison" | "llvm.mlir.undef" | "ub.poison" => {
                Address::fixed(space, if space == GLOBAL { 0 } else { NARROW_NULL })
            }
            "llvm.inttoptr" => Address::at(space, self.offset(op, 0, (space, false))?),
            "llvm.getelementptr" => self.advanced(op)?,
            "arith.select" | "llvm.select" => {
                let (condition, yes, no) = (
                    self.scalar(op, 0)?,
                    self.address(op, 1)?,
                    self.address(op, 2)?,
                );
                let operands = [condition, self.total(yes), self.total(no)];
                Address::at(space, self.body.compute(Code::Select, ty, &operands))
            }
            _ => return Err(unknown(op)),
        };
        self.values.insert(op.result(0), Held::Pointer(address));
        Ok(())
    }

    fn advanced(&mut self, op: Op) -> Outcome<Address> {
        let (base, indices) = (self.address(op, 0)?, op.named_attr("rawConstantIndices"));
        let step = op.named_attr("elem_type").and_then(foreign::type_of_attr);
        let (Some(&[index]), Some(Scalar::I8)) = (
            indices.and_then(Attr::i32s).as_deref(),
            step.and_then(|it| it.scalar()),
        ) else {
            return Err(unknown(op));
        };
        if op.operand_count() == 1 {
            return Ok(base.plus(index.into()));
        }
        let (offset, ty) = (
            self.offset(op, 1, (base.space, true))?,
            offset_type(base.space),
        );
        let spare = 64 - ty.bits();
        Ok(match (self.body.assembly.bits_of(offset), base.dynamic) {
            (Some(bits), _) => base.plus((bits << spare).cast_signed() >> spare),
            (None, so_far) => Address {
                dynamic: Some(so_far.map_or(offset, |it| {
                    self.body.compute(Code::IAdd, ty, &[it, offset])
                })),
                ..base
            },
        })
    }

    pub(super) fn address_bits(&mut self, op: Op) -> Outcome {
        let (address, result) = (self.address(op, 0)?, element_of(op, op.result(0))?);
        let (total, ty) = (self.total(address), offset_type(address.space));
        let bits = self.body.extend(
            Lane::whole(total, ty),
            ty.bits().min(result.bits()),
            result,
            false,
        );
        self.define(op, [Lane::whole(bits, result)]);
        Ok(())
    }
}
