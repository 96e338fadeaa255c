//! The ops of kernels and command programs.

use super::{Checked, Checker, types::fixed_count};
use crate::{
    Field, Kind, Scalar, Ty, Value,
    words::{Ordering, Scope, Space},
};

const PHASE: &str = "kernel.barrier.phase";
const TOKEN: &str = "kernel.async.token";
const GROUP: &str = "kernel.async.group";
const DESCRIPTOR: &str = "kernel.tensor.lds.descriptor";

impl Checker {
    pub(super) fn kernel(self) -> Checked {
        use Kind::*;
        let op = self.op;
        if op.optional(Field::Destination).is_some() {
            return self.transfer();
        }
        match self.kind {
            KernelBarrier => self.barrier(),
            KernelBarrierArrive => {
                self.barrier()?;
                self.is_handle(op.result(0), PHASE)?;
                let users: Vec<_> = op.result(0).uses().map(|it| it.0.kind()).collect();
                ensure!(
                    self,
                    users == [Some(KernelBarrierWait)],
                    "the phase must be used by exactly one `kernel.barrier.wait`"
                );
                Ok(())
            }
            KernelBarrierWait => self.is_handle(op.operand(0), PHASE),
            KernelSubgroupReduce | KernelSubgroupScan | KernelWorkgroupScan => {
                self.combines(self.element_of(op.result(0)))?;
                self.cluster()
            }
            KernelWorkgroupReduce => {
                self.passes_through(Field::Values)?;
                (op.results()).try_for_each(|it| self.combines(self.element_of(it)))
            }
            KernelSubgroupShuffle | KernelSubgroupBroadcast => {
                self.alike(op.operand(0), op.result(0))
            }
            KernelSubgroupVoteBallot
            | KernelSubgroupActiveMask
            | KernelSubgroupMatchAny
            | KernelSubgroupMatchAll => {
                let mask = self.element_of(op.result(0));
                ensure!(
                    self,
                    mask.bits() >= 32,
                    "a lane mask is `i32` or `i64`, and not `{mask}`"
                );
                Ok(())
            }
            KernelDispatch => self.dispatch(),
            KernelPrint => self.print(),
            KernelTensorLdsDescriptor => self.descriptor(),
            KernelAsyncGroup => {
                (op.declared_operands()).try_for_each(|token| self.is_handle(token, TOKEN))?;
                self.is_handle(op.result(0), GROUP)
            }
            KernelAsyncWait => {
                let newer = self.integer(Field::NewerGroups);
                ensure!(self, newer >= 0, "`newer_groups` cannot be negative");
                self.is_handle(op.operand(0), GROUP)
            }
            CommandParameter => {
                let holes = op.word(Field::Pattern).matches("{}").count();
                let given = op.values(Field::Values).len();
                ensure!(
                    self,
                    holes == given,
                    "the pattern has {holes} of `{{}}` for {given} values"
                );
                Ok(())
            }
            _ => self.takes_no_arguments(),
        }
    }

    pub(super) fn barrier(self) -> Checked {
        self.one_of(Field::Space, &[Space::Workgroup, Space::Global])?;
        self.one_of(Field::Scope, &[Scope::Subgroup, Scope::Workgroup])?;
        match Space::of(self.op) {
            Space::Workgroup => self.one_of(Field::Ordering, &[Ordering::AcqRel]),
            _ => self.one_of(
                Field::Ordering,
                &[Ordering::Acquire, Ordering::Release, Ordering::AcqRel],
            ),
        }
    }

    fn cluster(self) -> Checked {
        let (size, stride) = (
            self.op.int(Field::ClusterSize),
            self.op.int(Field::ClusterStride),
        );
        ensure!(
            self,
            size.is_some() || stride.is_none(),
            "`cluster_stride` needs `cluster_size`"
        );
        ensure!(
            self,
            size.into_iter().chain(stride).all(|it| it > 0),
            "the size and the stride of a cluster must be positive"
        );
        Ok(())
    }

    /// Checks a group that has one value for each axis, or, if it is optional, none.
    fn per_axis(self, field: Field, is_optional: bool) -> Checked {
        let count = self.op.operand_range(field).len();
        ensure!(
            self,
            count == 3 || count == 0 && is_optional,
            "`{}` takes three values, and not {count}",
            field.name()
        );
        Ok(())
    }

    pub(super) fn launch_config(self) -> Checked {
        self.per_axis(Field::Workgroups, false)?;
        self.per_axis(Field::WorkgroupSize, false)?;
        self.per_axis(Field::ClusterSize, true)
    }

    fn print(self) -> Checked {
        let op = self.op;
        let printed = |value: Value| {
            let ty = value.ty();
            (ty.as_numbers())
                .ok_or_else(|| self.error(format!("prints scalars and vectors, and not `{ty}`")))
        };
        let values = op.values(Field::Values).into_iter().map(printed);
        let values = values.collect::<Result<Vec<_>, _>>()?;
        loom_core::format::check(&op.word(Field::Format), &values)
            .map_err(|error| op.error(error.to_string()))?;
        let lists = [
            (Field::Workgroups, 3, "the x, y and z of each workgroup"),
            (Field::Lanes, 2, "the first and the last of each run"),
        ];
        for (field, step, what) in lists.into_iter().filter(|it| op.is_set(it.0)) {
            let numbers = op.ints(field);
            let is_whole = !numbers.is_empty() && numbers.len().is_multiple_of(step);
            let is_ordered = field != Field::Lanes || numbers.chunks(2).all(<[i64]>::is_sorted);
            ensure!(
                self,
                is_whole && is_ordered && numbers.iter().all(|it| u32::try_from(*it).is_ok()),
                "`{}` must list {what}",
                field.name()
            );
        }
        Ok(())
    }

    fn dispatch(self) -> Checked {
        let counts: Vec<Ty> = self
            .op
            .values(Field::Workload)
            .into_iter()
            .map(Value::ty)
            .collect();
        let is_indirect = matches!(&counts[..], [ty] if ty.to_string() == "view<3xi32>");
        let is_direct = (1..=3).contains(&counts.len()) && counts.iter().all(|it| *it == Ty::INDEX);
        ensure!(
            self,
            is_direct || is_indirect,
            "the workgroup counts are one to three indices, or one `view<3xi32>`"
        );
        self.per_axis(Field::WorkgroupSize, true)
    }

    fn descriptor(self) -> Checked {
        let groups = self.op.values(Field::Values);
        ensure!(
            self,
            matches!(groups.len(), 2 | 4),
            "takes two or four groups of words"
        );
        for (group, words) in groups.into_iter().zip([4, 8, 4, 4]) {
            self.has_type(group, &Ty::vector(&[words], Scalar::I32))?;
        }
        self.is_handle(self.op.result(0), DESCRIPTOR)
    }

    fn transfer(self) -> Checked {
        let op = self.op;
        let (source, destination) = (self.shape(Field::Source), self.shape(Field::Destination));
        self.cache_hints()?;
        ensure!(
            self,
            op.is_set(Field::CacheScope),
            "a transfer needs `cache_scope` and `cache_temporal`"
        );
        let bytes = |view: &crate::Shaped| {
            fixed_count(&view.dims).map(|count| count.saturating_mul(view.element.bytes().into()))
        };
        match self.kind {
            Kind::KernelAsyncTensorLoadToLds | Kind::KernelAsyncTensorStoreFromLds => {
                self.same_rank_and_element(&source, &destination)?;
                self.is_handle(op.value(Field::Using), DESCRIPTOR)?;
            }
            Kind::KernelAsyncGather | Kind::KernelAsyncGatherMask => {
                let row = destination.dims.get(1..).and_then(fixed_count);
                let row = row.map(|count| count.saturating_mul(destination.element.bytes().into()));
                ensure!(
                    self,
                    !destination.dims.is_empty()
                        && bytes(&source).zip(row).is_none_or(|it| it.0 <= it.1),
                    "the destination needs a row for each lane that can hold the source"
                );
            }
            _ => {
                if let (Some(from), Some(to)) = (bytes(&source), bytes(&destination)) {
                    ensure!(
                        self,
                        from == to,
                        "the source has {from} bytes, and the destination {to}"
                    );
                }
            }
        }
        self.is_handle(op.result(0), TOKEN)
    }
}
