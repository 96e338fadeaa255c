//! The layouts of the fragments that ops load, store, multiply and repack.

use loom_dialects::{Field, Kind, Op, Scalar, Value, words::Role};
use loom_lowering::matrix::{Layout, MatrixInstruction, Operand};
use loom_passes::Facts;
use loom_report::evidence::{Native, Placement};

pub struct Matrices {
    pub instructions: Vec<MatrixInstruction>,
    pub lanes: usize,
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Lhs => "lhs",
        Role::Rhs => "rhs",
        Role::Init => "accumulator",
        Role::Result => "result",
    }
}

/// The elements of a vector, and their width in bits.
fn contents(value: Value) -> Option<(usize, usize)> {
    let ty = value.ty();
    Some((
        ty.as_vector()?.count()? as usize,
        ty.element()?.bits() as usize,
    ))
}

impl Matrices {
    fn layout(&self, role: Operand, shape: [i64; 2], count: usize) -> Option<&Layout> {
        let fitting = self
            .instructions
            .iter()
            .filter(|it| it.shape(role) == shape);
        fitting
            .map(|it| it.layout(role))
            .find(|it| it.elements.len() == count)
    }

    /// The layout in which a fragment load or store moves the elements of its view.
    pub fn accessed_layout(&self, op: Op, data: Value, facts: &Facts) -> Option<&Layout> {
        op.named_operands()
            .iter()
            .all(|it| it.0 == "schema")
            .then_some(())?;
        let role = Operand::from(Role::of(op));
        let [rows, columns] =
            [Field::Rows, Field::Columns].map(|it| facts.range(op.optional(it)?).constant());
        let stored_bits = op.value(Field::View).ty().element()?.bits() as usize;
        let is_packed = role != Operand::Accumulator
            && data.ty().element() == Some(Scalar::I32)
            && (8..32).contains(&stored_bits);
        self.layout(
            role,
            [rows?, columns?],
            contents(data)?.0 * if is_packed { 32 / stored_bits } else { 1 },
        )
    }

    fn placement(&self, layout: &Layout, value: Value) -> Option<Placement> {
        let ((count, bits), payload_elements) = (contents(value)?, layout.elements.len());
        let held = |lane| {
            (0..payload_elements)
                .filter_map(|element| layout.position(lane, element))
                .collect()
        };
        Some(Placement {
            element_bits: (count * bits / payload_elements) as u64,
            payload_elements,
            coordinates: (0..self.lanes).map(held).collect(),
        })
    }

    pub fn native(&self, op: Op, facts: &Facts) -> Option<Native> {
        match op.kind()? {
            Kind::VectorMma => self.contraction(op, facts),
            Kind::VectorFragmentRepack => {
                let values = [op.value(Field::Source), op.result(0)];
                let [from, to] = values.map(|value| {
                    let fragment = facts.fragment(value)?;
                    let role = role_name(fragment.role);
                    let layout = self.layout(
                        fragment.role.into(),
                        [fragment.rows, fragment.columns],
                        contents(value)?.0,
                    )?;
                    Some((role, self.placement(layout, value)?))
                });
                let (from, to) = (from?, to?);
                Some(Native::Transition {
                    roles: [from.0, to.0],
                    types: values.map(|it| it.ty().to_string()),
                    placements: [from.1, to.1],
                })
            }
            _ => None,
        }
    }

    fn contraction(&self, op: Op, facts: &Facts) -> Option<Native> {
        let [lhs, rhs, init] = [Field::Lhs, Field::Rhs, Field::Init].map(|it| op.value(it));
        let (a, b, factor, sums) = (
            facts.fragment(lhs)?,
            facts.fragment(rhs)?,
            contents(lhs)?,
            contents(init)?.0,
        );
        let tile = [a.rows, b.columns, a.columns];
        let instruction = self.instructions.iter().find(|it| {
            let count = |role| it.layout(role).elements.len();
            [it.m, it.n, it.k] == tile
                && Some(it.accumulator) == init.ty().element()
                && count(Operand::Lhs) * it.format.bits() as usize == factor.0 * factor.1
                && count(Operand::Accumulator) == sums
        })?;
        let [lhs, rhs, init] = [
            (Operand::Lhs, lhs),
            (Operand::Rhs, rhs),
            (Operand::Accumulator, init),
        ]
        .map(|(role, value)| self.placement(instruction.layout(role), value));
        Some(Native::Contraction {
            tile,
            roles: [lhs?, rhs?, init?],
        })
    }
}
