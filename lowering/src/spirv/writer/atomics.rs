//! Atomics, fences and barriers, in Vulkan's memory model.

use super::{Outcome, Writer, assembly::Id, element_of, lanes::Lane, lanes::integer, unknown};
use crate::spirv::{
    memory::{EXCHANGE, FLOAT_SUM, pointer_position},
    primitive::{PRIVATE, WORKGROUP},
};
use loom_dialects::{Attr, Op, Scalar};
use rspirv::{
    dr::Operand::{IdMemorySemantics, IdScope},
    spirv::{Capability, MemorySemantics as Semantics, Op as Code, Scope, Word},
};

/// The case of `llvm::AtomicOrdering` that Vulkan lacks.
const SEQUENTIAL: i64 = 7;

/// Whether an op's ordering with this name acquires, and whether it releases.
fn ordering_of(op: Op, name: &str) -> [bool; 2] {
    let case = op.named_attr(name).and_then(Attr::int).unwrap_or(0);
    [
        matches!(case, 4 | 6 | SEQUENTIAL),
        matches!(case, 5 | 6 | SEQUENTIAL),
    ]
}

fn semantics([acquires, releases]: [bool; 2], orders_buffers: bool) -> Semantics {
    let mut all = match (acquires, releases) {
        (false, false) => return Semantics::empty(),
        (true, false) => Semantics::ACQUIRE,
        (false, true) => Semantics::RELEASE,
        (true, true) => Semantics::ACQUIRE_RELEASE,
    } | Semantics::WORKGROUP_MEMORY;
    all.set(Semantics::UNIFORM_MEMORY, orders_buffers);
    all.set(Semantics::MAKE_VISIBLE, acquires);
    all.set(Semantics::MAKE_AVAILABLE, releases);
    all
}

/// The instruction for a case of MLIR's `LLVM::AtomicBinOp`.
fn update_of(case: i64) -> Option<Code> {
    Some(match case {
        EXCHANGE => Code::AtomicExchange,
        1 => Code::AtomicIAdd,
        2 => Code::AtomicISub,
        3 => Code::AtomicAnd,
        5 => Code::AtomicOr,
        6 => Code::AtomicXor,
        7 => Code::AtomicSMax,
        8 => Code::AtomicSMin,
        9 => Code::AtomicUMax,
        10 => Code::AtomicUMin,
        FLOAT_SUM => Code::AtomicFAddEXT,
        _ => return None,
    })
}

impl Writer<'_> {
    pub(super) fn scope(&mut self, scope: Scope) -> Word {
        if scope == Scope::Device {
            (self.body.assembly).require(Capability::VulkanMemoryModelDeviceScope);
        }
        self.body.assembly.word(scope as u32)
    }

    fn scope_of(&mut self, op: Op) -> Word {
        self.scope(
            op.named_attr("syncscope")
                .map_or(Scope::Device, |_| Scope::Workgroup),
        )
    }

    fn order(&mut self, scope: Word, ordering: [bool; 2]) {
        let semantics = self.body.assembly.word(semantics(ordering, true).bits());
        (self.body).perform(
            Code::MemoryBarrier,
            vec![IdScope(scope), IdMemorySemantics(semantics)],
        );
    }

    pub(super) fn fence(&mut self, op: Op) {
        let (scope, ordering) = (self.scope_of(op), ordering_of(op, "ordering"));
        if ordering != [false; 2] {
            self.order(scope, ordering);
        }
    }

    pub(super) fn barrier(&mut self, scope: Scope, orders_buffers: bool) {
        if scope == Scope::Subgroup {
            self.body.assembly.require(Capability::GroupNonUniform);
        }
        let semantics = self
            .body
            .assembly
            .word(semantics([true; 2], orders_buffers).bits());
        let scope = IdScope(self.scope(scope));
        (self.body).perform(
            Code::ControlBarrier,
            vec![scope.clone(), scope, IdMemorySemantics(semantics)],
        );
    }

    fn require_atomics(&mut self, space: u32, element: Scalar) {
        if element == Scalar::I64 {
            self.body.assembly.require(Capability::Int64Atomics);
            if space == WORKGROUP {
                (self.body.assembly).note(loom_core::spirv::SHARED_WIDE_ATOMICS.into());
            }
        }
    }

    /// Keeps some bits of an element of workgroup memory, and then sets some.
    pub(super) fn replace_bits(&mut self, pointer: Word, unit: Scalar, [kept, set]: [Word; 2]) {
        self.require_atomics(WORKGROUP, unit);
        let (scope, relaxed, ty) = (
            self.scope(Scope::Workgroup),
            self.body.assembly.word(0),
            self.body.ty(unit),
        );
        for (code, bits) in [(Code::AtomicAnd, kept), (Code::AtomicOr, set)] {
            let operands = vec![
                Id(pointer),
                IdScope(scope),
                IdMemorySemantics(relaxed),
                Id(bits),
            ];
            self.body.produce(code, ty, operands);
        }
    }

    pub(super) fn atomic(&mut self, op: Op) -> Outcome {
        let position = pointer_position(op).expect("the op is an access");
        let address = self.address(op, position)?;
        let given = Vec::from_iter(
            op.operands()
                .enumerate()
                .filter(|it| it.0 != position)
                .map(|it| it.1),
        );
        let own = element_of(op, given.first().copied().unwrap_or_else(|| op.result(0)))?;
        let code = match op.mlir_name() {
            "llvm.load" => Some(Code::AtomicLoad),
            "llvm.store" => Some(Code::AtomicStore),
            "llvm.cmpxchg" => Some(Code::AtomicCompareExchange),
            _ => op
                .named_attr("bin_op")
                .and_then(Attr::int)
                .and_then(update_of),
        };
        let element = if code == Some(Code::AtomicFAddEXT) {
            own
        } else {
            integer(own.bits())
        };
        let fits = self.unit_of(address.space).is_none_or(|it| it == element);
        let code = code.filter(|_| fits && element.bits() >= 32 && address.space != PRIVATE);
        let pointer = self.element_pointer(address, (element, 1), (element.bytes(), 0));
        let (code, pointer) = code.zip(pointer).ok_or_else(|| unknown(op))?;
        self.require_atomics(address.space, element);
        if element.is_float() {
            self.body.assembly.require(Capability::AtomicFloat32AddEXT);
        }

        let [acquires, releases] = match code {
            Code::AtomicCompareExchange => ordering_of(op, "success_ordering"),
            _ => ordering_of(op, "ordering"),
        };
        let on_failure = ordering_of(op, "failure_ordering")[0];
        let mut orderings = vec![[
            acquires && code != Code::AtomicStore || on_failure,
            releases && code != Code::AtomicLoad,
        ]];
        orderings.extend((code == Code::AtomicCompareExchange).then_some([on_failure, false]));
        let scope = self.scope_of(op);
        let mut operands = vec![Id(pointer), IdScope(scope)];
        for ordering in orderings {
            let mut all = semantics(ordering, true);
            all.set(Semantics::VOLATILE, op.named_attr("volatile_").is_some());
            operands.push(IdMemorySemantics(self.body.assembly.word(all.bits())));
        }
        // An exchange takes the new value before the expected one.
        let lanes = given
            .iter()
            .rev()
            .map(|it| Ok(self.lanes(op, *it)?[0]))
            .collect::<Outcome<Vec<_>>>()?;
        let values = Vec::from_iter(lanes.into_iter().map(|it| self.body.get(it, element)));
        operands.extend(values.iter().copied().map(Id));

        let is_sequential = |name| op.named_attr(name).and_then(Attr::int) == Some(SEQUENTIAL);
        let is_fenced = ["ordering", "success_ordering", "failure_ordering"]
            .into_iter()
            .any(is_sequential);
        if is_fenced {
            self.order(scope, [true; 2]);
        }
        if code == Code::AtomicStore {
            self.body.perform(code, operands);
        } else {
            let ty = self.body.ty(element);
            let old = self.body.produce(code, ty, operands);
            let expected = values
                .get(1)
                .map(|it| self.body.compute(Code::IEqual, Scalar::I1, &[old, *it]));
            let success = expected.map(|it| Lane::whole(it, Scalar::I1));
            self.define(op, [Lane::whole(old, element)].into_iter().chain(success));
        }
        if is_fenced {
            self.order(scope, [true; 2]);
        }
        Ok(())
    }
}
