//! `vector.transfer_read` and `vector.transfer_write`.

use super::{Raiser, emit::shape_of, values::type_of, windows::Window};
use crate::{Raised, stock, unsupported};
use loom_dialects::{Op, Terms, Value};

pub struct Transfer {
    pub window: Window,
    pub indices: Terms,
    /// For each axis of the vector, that of the memref which it runs along. `None` repeats an element.
    pub axes: Vec<Option<usize>>,
}

impl Raiser<'_> {
    pub(super) fn transfer_of(&self, op: Op) -> Raised<Transfer> {
        let groups = stock::segments(op);
        let position = usize::from(op.name() == "vector.transfer_write");
        let window = self.window(groups[position][0])?;
        if !window.cell.lanes.is_empty() {
            return Err(unsupported(op, " on a memref of vectors"));
        }
        Ok(Transfer {
            window,
            indices: self.terms(groups[position + 1].clone()),
            axes: op
                .named_attr("permutation_map")
                .map_or(Vec::new(), stock::map_results),
        })
    }

    /// The access is to a block in the order of memory, with an extent of 1 for each axis that the vector
    /// does not run along. A transfer's mask has that order too.
    pub(super) fn transfer(&mut self, op: Op, outer: Option<Value>) -> Raised {
        let Transfer {
            window,
            indices,
            axes,
        } = self.transfer_of(op)?;
        let is_read = op.result_count() == 1;
        let ty = type_of(if is_read { op.result(0) } else { op.operand(0) })?;
        let (shape, rank) = (shape_of(&ty), window.extents.len());
        let first = axes
            .iter()
            .flatten()
            .min()
            .copied()
            .unwrap_or(rank.saturating_sub(1));
        let mut block = vec![1; (rank - first).max(1)];
        let along = || {
            axes.iter()
                .enumerate()
                .filter_map(|(own, axis)| Some((own, (*axis)?)))
        };
        along().for_each(|(own, axis)| block[axis - first] = shape[own]);

        let groups = stock::segments(op);
        let given = groups[3].first().map(|it| self.get(*it));
        let mut mask = self.both(given, outer).map(|it| self.reshape(it, &block));
        let is_inside = stock::integers(op, "in_bounds");
        for (_, axis) in along().filter(|it| is_inside.get(it.0) != Some(&1)) {
            let range = [indices[axis], window.extents[axis]].map(|it| self.index(it));
            mask = self.both(mask, Some(self.below(range, axis - first, &block)));
        }
        let place = self.place(op, &window, &indices, &block, None)?;
        // The vector's own axes, in the order of memory.
        let mut order = Vec::from_iter(along());
        order.sort_by_key(|it| it.1);
        let order = Vec::from_iter(order.into_iter().map(|it| it.0));
        if !is_read {
            let value = self.transpose(self.get(op.operand(0)), &order);
            return self.write(&place, self.reshape(value, &block), mask);
        }

        let padding = self.get(groups[2][0]);
        let masked = mask.map(|mask| [mask, self.spread(padding, &block)]);
        let mut value = self.read(&place, window.cell.scalar, masked)?;
        if !order.is_empty() {
            let back = along().filter_map(|(own, _)| order.iter().position(|it| *it == own));
            let stored = Vec::from_iter(order.iter().map(|own| shape[*own]));
            value = self.transpose(self.reshape(value, &stored), &Vec::from_iter(back));
        }
        let unrepeated =
            (0..shape.len()).map(|own| axes.get(own).copied().flatten().map_or(1, |_| shape[own]));
        let value = self.spread(self.reshape(value, &Vec::from_iter(unrepeated)), &shape);
        self.define(op, [value])
    }
}
