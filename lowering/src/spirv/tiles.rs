//! Matrix products whose factors still lie where they were loaded. Each lane reads what its sums need
//! from there, so the lanes exchange nothing, and neighbouring products share their reads.

use super::{
    marker::{Marker, Markers, Multiplication},
    memory::{may_be_tagged, pointer_position, space_of},
    primitive::{WORKGROUP, offset_type},
    products::{Factor, accumulate, lane_share},
};
use crate::{
    emit::{AccessOptions, Emitter},
    lowered::{Effect, inputs, ops_where, uncast},
    matrix::Operand,
};
use loom_dialects::{Builder, Op, Scalar, Type, Value};
use rustc_hash::FxHashSet;
use std::{iter::successors, rc::Rc};

/// The most products that share a loop. Their sums are all in registers at once.
const MOST_PRODUCTS: usize = 8;

struct Finder<'a> {
    e: Emitter<'a>,
    markers: &'a Markers,
}

/// Neighbouring products of one kind, none of which needs another's result.
struct Group {
    product: Rc<Multiplication>,
    /// Each with the markers of its tiles.
    members: Vec<(Op, [Op; 2])>,
    /// The ops between them that need a result.
    late: Vec<Op>,
}

/// Replaces the products that allow it, of those for which `is_wanted` holds.
pub fn rewrite(
    e: &Emitter,
    function: Op,
    markers: &Markers,
    is_wanted: impl Fn(&Multiplication) -> bool,
) {
    let (finder, mut done) = (Finder { e: *e, markers }, FxHashSet::default());
    let mut groups = Vec::new();
    for (op, marker) in markers.all_in(function) {
        if let Marker::Product(product) = marker
            && is_wanted(&product)
            && !done.contains(&op)
            && let Some(group) = finder.group_from(op, product)
        {
            done.extend(group.members.iter().map(|it| it.0));
            groups.push(group);
        }
    }
    groups.into_iter().for_each(|it| finder.replace(it));
    // The other products may read their tiles as cooperative matrices, and so in any lane.
    let all = markers.all_in(function);
    if all
        .iter()
        .any(|it| matches!(&it.1, Marker::Product(product) if !is_wanted(product)))
    {
        let tiles = all.iter().filter(|it| matches!(it.1, Marker::Tile { .. }));
        tiles.for_each(|(op, _)| finder.guard([*op; 2], op.operand(1).mlir_type()));
    }
}

/// Whether `op` may write the memory that pointers of this type lead to. A barrier writes nothing.
fn writes(op: Op, pointer: Type, markers: &Markers) -> bool {
    let is_write = |op: Op| {
        // A global pointer may have any tag.
        let reaches = |target: Value| target.mlir_type() == pointer || may_be_tagged(target);
        Effect::of(op) == Effect::Writes
            && markers.of(op).is_none()
            && pointer_position(op).is_none_or(|it| reaches(op.operand(it)))
    };
    !ops_where(op, is_write).is_empty()
}

impl Finder<'_> {
    fn is_barrier(&self, op: Op) -> bool {
        matches!(
            self.markers.of(op),
            Some(Marker::WorkgroupBarrier(_) | Marker::SubgroupBarrier(_))
        )
    }

    /// Whether a tile may be another after `op`. Past a barrier, other invocations may write it.
    fn disturbs(&self, op: Op, tile: Op) -> bool {
        writes(op, tile.operand(1).mlir_type(), self.markers)
            || !ops_where(op, |it| self.is_barrier(it)).is_empty()
    }

    /// The marker of a factor's tile, if memory still holds that at `op`.
    fn tile(&self, op: Op, product: &Multiplication, side: usize) -> Option<Op> {
        let tile = uncast(op.operand(side)).defining_op()?;
        let Marker::Tile {
            role, shape, bits, ..
        } = self.markers.of(tile)?
        else {
            return None;
        };
        let mut between = successors(tile.next(), |it| it.next()).take_while(|it| *it != op);
        let suits = (role as usize, bits) == (side, product.instruction.format.bits())
            && shape == product.instruction.shape(role)
            && tile.parent_block() == op.parent_block()
            && !between.any(|it| self.disturbs(it, tile));
        suits.then_some(tile)
    }

    fn tiles(&self, op: Op, product: &Multiplication) -> Option<[Op; 2]> {
        Some([self.tile(op, product, 0)?, self.tile(op, product, 1)?])
    }

    fn group_from(&self, first: Op, product: Rc<Multiplication>) -> Option<Group> {
        let members = vec![(first, self.tiles(first, &product)?)];
        let (mut group, mut late) = (
            Group {
                product,
                members,
                late: Vec::new(),
            },
            Vec::new(),
        );
        let mut awaited = FxHashSet::from_iter(first.results());
        for op in successors(first.next(), |it| it.next()) {
            let waits = inputs(op).iter().any(|it| awaited.contains(it));
            match self.markers.of(op) {
                Some(Marker::Product(other)) => {
                    let is_alike =
                        group.product.is_like(&other) && group.members.len() < MOST_PRODUCTS;
                    let Some(tiles) = self.tiles(op, &other).filter(|_| is_alike && !waits) else {
                        break;
                    };
                    group.members.push((op, tiles));
                    group.late.append(&mut late);
                }
                _ if waits && self.markers.is_pure(op) => late.push(op),
                _ if waits
                    || group
                        .members
                        .iter()
                        .flat_map(|it| it.1)
                        .any(|it| self.disturbs(op, it)) =>
                {
                    break;
                }
                _ => continue,
            }
            awaited.extend(op.results());
        }
        Some(group)
    }

    /// A lane now reads what another lane has loaded, and which that one may write with no barrier. This
    /// finds where one is then needed, going back or forth from `op`.
    fn unguarded(&self, mut op: Op, pointer: Type, step: fn(Op) -> Option<Op>) -> Option<Op> {
        loop {
            let mut others = successors(step(op), |it| step(*it));
            let orders = |it: Op| match self.markers.of(it) {
                Some(Marker::WorkgroupBarrier(buffers) | Marker::SubgroupBarrier(buffers)) => {
                    buffers || pointer == self.e.pointer_ty(WORKGROUP)
                }
                _ => false,
            };
            if let Some(other) = others.find(|it| orders(*it) || writes(*it, pointer, self.markers))
            {
                return (!orders(other)).then_some(op);
            }
            let outer = op.parent().filter(|it| it.mlir_name() != "llvm.func")?;
            if outer.mlir_name() != "scf.if" && writes(outer, pointer, self.markers) {
                return Some(op);
            }
            op = outer;
        }
    }

    /// Orders the reads of a tile, from the first op to the last, with the subgroup's writes.
    fn guard(&self, [first, last]: [Op; 2], pointer: Type) {
        let before = self
            .unguarded(first, pointer, Op::previous)
            .map(Builder::before);
        let after = self.unguarded(last, pointer, Op::next).map(Builder::after);
        for place in before.into_iter().chain(after) {
            self.e.machine().keep_in_step(&self.e.at(place));
        }
    }

    fn factor<'a>(
        &self,
        e: &Emitter,
        product: &Multiplication,
        (side, tile): (usize, Op),
        flat: Value,
    ) -> Factor<'a> {
        let Some(Marker::Tile {
            bits, is_row_major, ..
        }) = self.markers.of(tile)
        else {
            unreachable!("the op was taken for its marker");
        };
        let (start, pitch, bytes) = (tile.operand(1), tile.operand(2), i64::from(bits / 8));
        let is_along_k = is_row_major == (side == 0);
        let layout = product.instruction.layout(Operand::Accumulator);
        let line_bytes = if is_along_k { pitch } else { e.i32(bytes) };
        // In a buffer, 16 pitches may not fit 32 bits.
        let ty = offset_type(space_of(start));
        let advance = move |e: &Emitter, from: Value, count: Value, step: Value| {
            e.offset(from, e.muli(e.extui(count, ty), e.extui(step, ty)))
        };
        let own = advance(
            e,
            start,
            lane_share(e, layout, flat, |it| it[side]),
            line_bytes,
        );
        let read = move |e: &Emitter, word: Value, line: i64| {
            let line = advance(e, own, e.i32(line), line_bytes);
            if is_along_k {
                let place = advance(e, line, word, e.i32(4));
                return e.load(place, e.ty(Scalar::I32), &AccessOptions::aligned(4));
            }
            let element = e.ty(Scalar::integer(bits).expect("every width has an integer type"));
            let elements = (0..4 / bytes).map(|index| {
                let k = e.addi(e.muli(word, e.i32(4 / bytes)), e.i32(index));
                e.load(
                    advance(e, line, k, pitch),
                    element,
                    &AccessOptions::aligned(bytes as u64),
                )
            });
            e.bitcast(e.vector_of(&Vec::from_iter(elements)), e.ty(Scalar::I32))
        };
        Factor {
            side,
            read: Box::new(read),
        }
    }

    fn replace(
        &self,
        Group {
            product,
            members,
            late,
        }: Group,
    ) {
        let (first, last) = (members[0].0, members[members.len() - 1].0);
        let mut tiles = Vec::new();
        let mut position = |it: (usize, Op)| {
            tiles
                .iter()
                .position(|known| *known == it)
                .unwrap_or_else(|| {
                    tiles.push(it);
                    tiles.len() - 1
                })
        };
        let terms = members.iter().map(|(op, own)| {
            (
                op.operand(2),
                [0, 1].map(|side| position((side, own[side]))),
            )
        });
        let terms = Vec::from_iter(terms);
        let mut pointers = Vec::from_iter(tiles.iter().map(|it| it.1.operand(1).mlir_type()));
        pointers.dedup();
        pointers
            .into_iter()
            .for_each(|it| self.guard([first, last], it));
        let e = &self.e.at(Builder::before(last));
        let flat = self.markers.value(e, Marker::Flat, &[], e.ty(Scalar::I32));
        let factors = Vec::from_iter(tiles.iter().map(|it| self.factor(e, &product, *it, flat)));
        let results = accumulate(e, &product, &factors, &terms);
        late.into_iter()
            .for_each(|op| op.move_to(e.builder().block(), Some(last)));
        for ((op, _), sums) in members.into_iter().zip(results) {
            op.replace_with(&[sums]);
        }
    }
}
