//! Functions and kernels in machine instructions. What an instruction means, and so whether its
//! operands suit it, is known only when it is lowered.

use super::{Checked, Checker};
use crate::{Dialect, Field, Kind, Op, Ty, low};

impl Checker {
    /// Whether the op stands in such a function or kernel, which holds only what its text can spell.
    pub(super) fn place_among_instructions(self) -> Checked<bool> {
        let (kind, parent) = (self.kind, self.op.parent());
        let owner = parent.filter(|it| it.is_set(Field::Isa));
        let is_line = kind.dialect() == Dialect::Low && kind != Kind::LowInvoke;
        let sizes = owner.and_then(|it| it.block(Field::Workload));
        if sizes.is_some() && sizes == self.op.parent_block() {
            ensure!(
                self,
                matches!(kind, Kind::IndexConstant | Kind::KernelLaunchConfig),
                "a kernel of machine instructions has constant sizes"
            );
        } else {
            ensure!(
                self,
                is_line == owner.is_some() || kind == Kind::KernelReturn,
                "an `asm` body holds instructions and nothing else"
            );
        }
        Ok(owner.is_some())
    }

    pub(super) fn low_signature(self) -> Checked {
        let op = self.op;
        if self.kind != Kind::KernelDef {
            return Ok(());
        }
        if !op.is_set(Field::Isa) {
            ensure!(
                self,
                !op.is_set(Field::Schedule) && !op.is_set(Field::AbiLayout),
                "only a kernel of machine instructions has a schedule or an `abi_layout`"
            );
            return Ok(());
        }
        let types = Vec::from_iter(op.own_values().into_iter().map(|it| it.ty()));
        let has_workload = (op.block(Field::Workload)).is_some_and(|it| it.argument_count() > 0);
        let is_spelled = match op.attr(Field::AbiLayout) {
            Some(layout) => {
                let described = low::parameters_of(&layout.decode());
                described.ok_or_else(|| self.error(low::BAD_LAYOUT.to_owned()))? == types
            }
            None => types
                .split_at_checked(bindings(op))
                .is_some_and(|(buffers, scalars)| {
                    let is_held = |ty: &Ty| {
                        low::SCALAR_REGISTERS
                            .iter()
                            .any(|it| ty.scalar() == Some(it.0))
                    };
                    buffers.iter().all(|it| *it == Ty::Buffer) && scalars.iter().all(is_held)
                }),
        };
        ensure!(
            self,
            is_spelled && !has_workload && !op.is_set(Field::Predicates),
            "a kernel of machine instructions takes what its `abi_layout` lists, or else a buffer \
             for each `resource<hal_binding>` and then `i32` and `i64` values"
        );
        Ok(())
    }

    pub(super) fn registers(self) -> Checked {
        match self.kind {
            Kind::LowAssume => {
                let count = self.op.values(Field::Values).len();
                self.counts("result", self.op.result_count(), count)
            }
            _ => Ok(()),
        }
    }
}

/// How many buffers the body asks for. Its ops have not been verified.
fn bindings(kernel: Op) -> usize {
    let mut count = 0;
    kernel.walk(&mut |op| {
        let key = op.attr(Field::Key).and_then(|it| it.text());
        count += usize::from(op.is(Kind::LowInstruction) && key.as_deref() == Some(low::BINDING));
    });
    count
}
