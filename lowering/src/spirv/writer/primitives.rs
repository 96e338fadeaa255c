//! The [primitives](Primitive).

use super::{
    Held, Outcome, Writer,
    assembly::{Id, Number},
    body::ids,
    entry::root_type,
    lanes::Lane,
    storage::Address,
    unknown,
};
use crate::{
    emit::machine::Tile,
    spirv::primitive::{GLOBAL, Primitive, Shape, WORKGROUP, field},
};
use loom_core::spirv::Root;
use loom_dialects::{Op, Scalar};
use rspirv::{
    dr::Operand,
    spirv::{
        BuiltIn, Capability, CooperativeMatrixOperands as Signs, GlslStd450Op, Op as Code,
        PackedVectorFormat, Scope, StorageClass, Word,
    },
};

const WORD: Scalar = Scalar::I32;

impl Writer<'_> {
    pub(super) fn primitive(&mut self, op: Op, primitive: Primitive) -> Outcome {
        use Primitive::*;
        let first = field(op, 0) as u32;
        let word = match primitive {
            Input => self.input(op)?,
            Size => *(self
                .shared
                .sizes
                .as_ref()
                .and_then(|it| it.get(first as usize)))
            .ok_or_else(|| unknown(op))?,
            Primitive::Root => {
                let member = *self::Root::ALL
                    .get(first as usize)
                    .ok_or_else(|| unknown(op))?;
                let id = self.pushed(root_type(member), &[first]);
                if member.is_address() {
                    return self.hold(op, Held::Pointer(Address::at(GLOBAL, id)));
                }
                id
            }
            Argument => self.pushed(WORD, &[self::Root::ALL.len() as u32, first]),
            WorkgroupMemory => return self.hold(op, Held::Pointer(Address::fixed(WORKGROUP, 0))),
            Barrier => {
                let scope = if first == 1 {
                    Scope::Workgroup
                } else {
                    Scope::Subgroup
                };
                self.barrier(scope, field(op, 1) == 1);
                return Ok(());
            }
            Leave => {
                self.leave();
                return Ok(());
            }
            Ballot => {
                let (condition, ty) = (self.scalar(op, 0)?, self.body.assembly.vector(WORD, 4));
                let all = self.among_lanes(
                    Capability::GroupNonUniformBallot,
                    Code::GroupNonUniformBallot,
                    ty,
                    &[condition],
                );
                let words = [0, 1].map(|it| Lane::whole(self.body.component(all, WORD, it), WORD));
                return self.hold(op, Held::Lanes(words.into()));
            }
            Shuffle | ShuffleXor => {
                let (operands, ty) = (
                    [self.scalar(op, 0)?, self.scalar(op, 1)?],
                    self.body.ty(WORD),
                );
                let code = if primitive == Shuffle {
                    Code::GroupNonUniformShuffle
                } else {
                    Code::GroupNonUniformShuffleXor
                };
                self.among_lanes(Capability::GroupNonUniformShuffle, code, ty, &operands)
            }
            InverseSqrt => {
                let operand = self.scalar(op, 0)?;
                let id = self
                    .body
                    .extended(GlslStd450Op::InverseSqrt, Scalar::F32, &[operand]);
                return self.hold(op, Held::Lanes([Lane::whole(id, Scalar::F32)].into()));
            }
            Dot => self.dot(op)?,
            MatrixLoad | MatrixStore | MatrixSplat | MatrixProduct => {
                return self.on_matrices(op, primitive);
            }
        };
        self.hold(op, Held::Lanes([Lane::whole(word, WORD)].into()))
    }

    fn hold(&mut self, op: Op, held: Held) -> Outcome {
        let result = op.results().next().ok_or_else(|| unknown(op))?;
        self.values.insert(result, held);
        Ok(())
    }

    fn input(&mut self, op: Op) -> Outcome<Word> {
        use BuiltIn::*;
        let input = BuiltIn::from_u32(field(op, 0) as u32).ok_or_else(|| unknown(op))?;
        let count = if matches!(input, LocalInvocationId | WorkgroupId | NumWorkgroups) {
            3
        } else {
            1
        };
        if matches!(input, SubgroupId | SubgroupLocalInvocationId) {
            self.body.assembly.require(Capability::GroupNonUniform);
        }
        let ty = self.body.assembly.vector(WORD, count);
        let variable = self.body.assembly.input(input, ty);
        self.body.interface.insert(variable);
        let all = self.body.pure(Code::Load, ty, &[variable]);
        Ok(match count {
            1 => all,
            _ => self.body.component(all, WORD, field(op, 1) as u32),
        })
    }

    /// What lies at a path into the push constants.
    pub(super) fn pushed(&mut self, element: Scalar, path: &[u32]) -> Word {
        let (ty, root) = (self.body.ty(element), self.shared.root);
        self.body.interface.insert(root);
        let pointer = self.body.assembly.pointer(StorageClass::PushConstant, ty);
        let path = Vec::from_iter(
            [root]
                .into_iter()
                .chain(path.iter().map(|it| self.body.assembly.word(*it))),
        );
        let member = self.body.pure(Code::AccessChain, pointer, &path);
        self.body.pure(Code::Load, ty, &[member])
    }

    /// The return has a branch of its own, so that the rest of the block stays within the structure.
    fn leave(&mut self) {
        let always = self.body.assembly.constant(Scalar::I1, 1);
        let [yes, no, join] = self.open_branch(always);
        self.body.start_block(yes);
        self.body.perform(Code::Return, Vec::new());
        self.body.start_block(no);
        self.body.jump(join);
        self.body.start_block(join);
    }

    fn among_lanes(
        &mut self,
        capability: Capability,
        code: Code,
        ty: Word,
        operands: &[Word],
    ) -> Word {
        self.body.assembly.require(Capability::GroupNonUniform);
        self.body.assembly.require(capability);
        let scope = Operand::IdScope(self.scope(Scope::Subgroup));
        self.body
            .produce(code, ty, [vec![scope], ids(operands)].concat())
    }

    fn dot(&mut self, op: Op) -> Outcome<Word> {
        let (a, b, ty) = (self.scalar(op, 0)?, self.scalar(op, 1)?, self.body.ty(WORD));
        self.body.assembly.require(Capability::DotProduct);
        self.body
            .assembly
            .require(Capability::DotProductInput4x8BitPacked);
        let (code, factors) = match [field(op, 0), field(op, 1)] {
            [0, 0] => (Code::UDot, [a, b]),
            [_, 0] => (Code::SUDot, [a, b]),
            [0, _] => (Code::SUDot, [b, a]),
            _ => (Code::SDot, [a, b]),
        };
        let format = PackedVectorFormat::PackedVectorFormat4x8Bit.into();
        Ok(self
            .body
            .produce(code, ty, [ids(&factors), vec![format]].concat()))
    }

    /// The types of a matrix and of its elements. Devices list those of integers as signed.
    fn matrix_types(&mut self, shape: Shape) -> [Word; 2] {
        let (mut element, scope) = (self.body.ty(shape.element), self.scope(Scope::Subgroup));
        let assembly = &mut *self.body.assembly;
        if shape.element.is_integer() {
            element = assembly.declare(
                Code::TypeInt,
                None,
                vec![Number(shape.element.bits()), Number(1)],
            );
        }
        assembly.require(Capability::CooperativeMatrixKHR);
        let numbers =
            [shape.rows, shape.columns, shape.role].map(|it| Id(assembly.word(it as u32)));
        let operands = [&[Id(element), Operand::IdScope(scope)], &numbers[..]].concat();
        [
            assembly.declare(Code::TypeCooperativeMatrixKHR, None, operands),
            element,
        ]
    }

    /// The pointer to a matrix in memory, and what follows it and the matrix in an access.
    fn tile(
        &mut self,
        op: Op,
        position: usize,
        is_row_major: bool,
    ) -> Outcome<(Word, Vec<Operand>)> {
        let (address, pitch) = (self.address(op, position)?, self.scalar(op, position + 1)?);
        let unit = self.unit_of(address.space).unwrap_or(WORD);
        // The start of a row is aligned to its length, if that is less.
        let alignment =
            self.body
                .assembly
                .bits_of(pitch)
                .map_or(Tile::ALIGNMENT, |it| it.clamp(8, Tile::ALIGNMENT)) as u32;
        let pointer = self.element_pointer(address, (unit, 1), (alignment, 0));
        let stride = match self.body.assembly.bits_of(pitch) {
            Some(bytes) => self.body.assembly.word(bytes as u32 / unit.bytes()),
            None => self.body.with_constant(
                Code::ShiftRightLogical,
                WORD,
                pitch,
                unit.bytes().ilog2().into(),
            ),
        };
        let layout = self.body.assembly.word((!is_row_major).into());
        let operands = [
            ids(&[layout, stride]),
            self.memory_operands(op, address.space, alignment),
        ]
        .concat();
        Ok((pointer.ok_or_else(|| unknown(op))?, operands))
    }

    fn on_matrices(&mut self, op: Op, primitive: Primitive) -> Outcome {
        let matrix = |this: &Self, position: usize| match op
            .operands()
            .nth(position)
            .map(|it| this.held(op, it))
        {
            Some(Ok(&Held::Matrix(id, ty, element))) => Ok((id, ty, element)),
            _ => Err(unknown(op)),
        };
        let held = match primitive {
            Primitive::MatrixStore => {
                let (stored, (pointer, rest)) = (matrix(self, 0)?.0, self.tile(op, 1, true)?);
                (self.body).perform(
                    Code::CooperativeMatrixStoreKHR,
                    [ids(&[pointer, stored]), rest].concat(),
                );
                return Ok(());
            }
            Primitive::MatrixProduct => {
                let (sums, ty, element) = matrix(self, 2)?;
                let mut operands = ids(&[matrix(self, 0)?.0, matrix(self, 1)?.0, sums]);
                let signs = Signs::all().difference(Signs::SATURATING_ACCUMULATION_KHR);
                operands.extend(element.is_integer().then_some(signs.into()));
                Held::Matrix(
                    self.body
                        .produce(Code::CooperativeMatrixMulAddKHR, ty, operands),
                    ty,
                    element,
                )
            }
            _ => {
                let shape = Shape::of(op).ok_or_else(|| unknown(op))?;
                let [ty, element] = self.matrix_types(shape);
                let id = if primitive == Primitive::MatrixLoad {
                    let (pointer, rest) = self.tile(op, 0, field(op, 4) == 1)?;
                    (self.body).produce(
                        Code::CooperativeMatrixLoadKHR,
                        ty,
                        [vec![Id(pointer)], rest].concat(),
                    )
                } else {
                    let mut scalar = self.scalar(op, 0)?;
                    if shape.element.is_integer() {
                        scalar = self.body.pure(Code::Bitcast, element, &[scalar]);
                    }
                    self.body.pure(Code::CompositeConstruct, ty, &[scalar])
                };
                Held::Matrix(id, ty, shape.element)
            }
        };
        self.hold(op, held)
    }
}
