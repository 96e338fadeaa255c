//! The address of each load and store, in every workitem.

use super::{
    facts,
    lanes::{Evaluator, PREDICATE, VARYING, divisor},
    matrices::Matrices,
    views::{Step, Strides, derivation, strides_of},
};
use loom_dialects::{Dialect, Field, Kind, Op, Value};
use loom_passes::Facts;
use loom_report::{
    evidence::{Access, Address, Direction, Root},
    model::lanes::{Lanes, Proof},
};

const DYNAMIC_STRIDE: &str = "address-dynamic-stride";

/// The buffers of a kernel, under names that tell them apart.
#[derive(Default)]
pub struct Roots(Vec<(Value, String)>);

impl Roots {
    fn describe(&mut self, root: Value, facts: &Facts) -> Root {
        let known = self
            .0
            .iter()
            .position(|it| it.0 == root)
            .unwrap_or_else(|| {
                let name = root.name().unwrap_or("buffer".into());
                let is_taken = self.0.iter().any(|it| it.1 == name);
                self.0.push((
                    root,
                    if is_taken {
                        format!("{name}#{}", self.0.len())
                    } else {
                        name
                    },
                ));
                self.0.len() - 1
            });
        let allocation = root.defining_op().filter(|op| op.is(Kind::BufferAlloca));
        Root {
            name: self.0[known].1.clone(),
            argument_index: root.defining_op().is_none().then(|| root.position()),
            bytes: allocation
                .and_then(|op| u64::try_from(facts.range(op.value(Field::Bytes)).constant()?).ok()),
        }
    }
}

fn element_bytes(view: Value) -> i64 {
    view.ty().element().map_or(1, |it| it.bytes().into())
}

/// The offsets of a block's elements along its axes, in row-major order.
fn block_elements(extents: &[i64]) -> Vec<Vec<i64>> {
    extents.iter().fold(vec![Vec::new()], |rows, extent| {
        rows.iter()
            .flat_map(|row| (0..*extent).map(move |index| [&row[..], &[index]].concat()))
            .collect()
    })
}

impl Evaluator {
    /// `None` unless `op` reads or writes a view.
    pub fn access(&mut self, op: Op, matrices: &Matrices, roots: &mut Roots) -> Option<Access> {
        let view = op
            .optional(Field::View)
            .filter(|_| !op.is(Kind::ViewSubview) && !op.is_in(Dialect::Sanitizer))?;
        let stored = op.optional(Field::Value);
        let data = stored.or(op.results().next())?;
        let is_fragment = op.is(Kind::VectorFragmentLoad) || op.is(Kind::VectorFragmentStore);
        let address = self.address(op, data, is_fragment.then_some(matrices));
        let address = address.map_err(|reason| {
            if is_fragment && reason == DYNAMIC_STRIDE {
                "address-runtime-fragment-stride"
            } else {
                reason
            }
        });
        let vector_lanes = data.ty().as_vector().and_then(|it| it.count()).unwrap_or(1) as usize;
        let memory = self.facts.memory(view);
        Some(Access {
            root: memory.root.map(|root| roots.describe(root, &self.facts)),
            is_apart: memory.noalias || !memory.may_alias(memory),
            direction: match (op.is_set(Field::Scope), stored) {
                (true, _) => Direction::Atomic,
                (_, Some(_)) => Direction::Store,
                (_, None) => Direction::Load,
            },
            is_fragment,
            element_bytes: element_bytes(view),
            vector_lanes,
            address,
            active: if op.optional(Field::Mask).is_some() {
                Err(PREDICATE)
            } else {
                self.active(op)
            },
            for_narrow_offset: facts::for_narrow_offset(view, &self.facts),
            for_wide_access: facts::for_wide_access(op, vector_lanes as u64, &self.facts),
        })
    }

    /// In bytes.
    fn strides(&mut self, view: Value) -> Proof<Vec<Lanes>> {
        let strides = match strides_of(view).ok_or(DYNAMIC_STRIDE)? {
            Strides::Given(strides) => strides
                .into_iter()
                .map(|it| self.term(it))
                .collect::<Proof<Vec<_>>>()?,
            Strides::Dense(extents) => {
                let mut strides = vec![self.table(|_| 1); extents.len()];
                for axis in (1..extents.len()).rev() {
                    let extent = self.term(extents[axis])?;
                    strides[axis - 1] = self.product(&strides[axis], &extent)?;
                }
                strides
            }
        };
        Ok(strides
            .iter()
            .map(|it| it.times(element_bytes(view)))
            .collect())
    }

    /// Each subscript of `op` with its stride.
    fn subscripts(&mut self, op: Op) -> Proof<Vec<(Lanes, Lanes)>> {
        let strides = self.strides(op.value(Field::View))?;
        op.terms(Field::Indices)
            .into_iter()
            .zip(strides)
            .map(|(term, stride)| Ok((self.term(term)?, stride)))
            .collect()
    }

    fn address(&mut self, op: Op, data: Value, fragment: Option<&Matrices>) -> Proof<Address> {
        if op.optional(Field::Offsets).is_some()
            || op.is(Kind::VectorLoadExpand)
            || op.is(Kind::VectorStoreCompress)
        {
            return Err(VARYING);
        }
        let view = op.value(Field::View);
        let (base, steps) = derivation(view);
        let memory = self.facts.memory(base);
        if memory.root != Some(base) && !self.is_uniform(base) {
            return Err("address-root-not-subgroup-uniform");
        }
        let (mut start, mut terms) = (self.shared(memory.alignment.max(1)), Vec::new());
        for step in steps {
            match step {
                Step::Bytes(offset) => start = start.plus(&self.value(offset)?),
                Step::Elements(subview) => terms.extend(self.subscripts(subview)?),
            }
        }
        terms.extend(self.subscripts(op)?);
        let strides = self.strides(view)?;
        let elements = match fragment {
            Some(matrices) => {
                let layout = matrices
                    .accessed_layout(op, data, &self.facts)
                    .filter(|_| strides.len() >= 2)
                    .ok_or(VARYING)?;
                let first = layout
                    .elements
                    .iter()
                    .position(Option::is_some)
                    .ok_or(VARYING)?;
                let position = |lane: i64| {
                    layout
                        .position((lane % i64::from(self.wave_size)) as usize, first)
                        .unwrap_or_default()
                };
                for (axis, stride) in strides[strides.len() - 2..].iter().enumerate() {
                    terms.push((
                        self.table(|lane| position(lane)[axis] - position(0)[axis]),
                        stride.clone(),
                    ));
                }
                layout
                    .elements
                    .iter()
                    .flatten()
                    .map(|it| it.to_vec())
                    .collect()
            }
            None => block_elements(
                &data
                    .ty()
                    .as_vector()
                    .and_then(|it| it.extents())
                    .unwrap_or_default(),
            ),
        };

        // The pitch is the least stride that steps over elements. Greater ones are multiples of it.
        let wide = || {
            strides
                .iter()
                .map(Lanes::constant)
                .filter(|it| *it != Some(element_bytes(view)))
        };
        let pitch = wide().min().flatten().filter(|pitch| {
            *pitch > 0 && self.is_shared(&start) && wide().flatten().all(|it| it % pitch == 0)
        });
        let split = |stride: i64| match pitch {
            Some(pitch) if stride % pitch == 0 => [stride / pitch, 0],
            _ => [0, stride],
        };
        let mut address = Address {
            pitch: pitch.unwrap_or(0),
            rows: self.table(|_| 0),
            bytes: start,
            elements: vec![[0; 2]; elements.len()],
        };
        for (subscript, stride) in &terms {
            match stride.constant().map(split) {
                Some([rows, bytes]) => {
                    (address.rows, address.bytes) = (
                        address.rows.plus(&subscript.times(rows)),
                        address.bytes.plus(&subscript.times(bytes)),
                    )
                }
                None => address.bytes = address.bytes.plus(&self.product(subscript, stride)?),
            }
        }
        for (back, stride) in strides.iter().rev().enumerate() {
            let indices = elements
                .iter()
                .map(|it| it.iter().rev().nth(back).copied().unwrap_or(0));
            match stride.constant().map(split) {
                Some(step) => {
                    (address.elements.iter_mut().zip(indices)).for_each(|(sum, index)| {
                        *sum = [0, 1].map(|it| sum[it].wrapping_add(index.wrapping_mul(step[it])))
                    })
                }
                None if indices.clone().all(|it| it == 0) => {}
                None if self.is_shared(stride) => {
                    address.bytes = address.bytes.plus(&self.shared(divisor(stride)))
                }
                None => return Err(DYNAMIC_STRIDE),
            }
        }
        Ok(address)
    }
}
