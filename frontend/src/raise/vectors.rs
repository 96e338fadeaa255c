//! The `vector` dialect.

use super::{Raised, Raiser, arithmetic::flags, gpu::combiner, type_of, unsupported};
use loom_dialects::{Attr, Field, Kind, Literal, Op, OpBuilder, Term, Terms, Ty, Value};

impl Raiser {
    pub(super) fn vector(&mut self, op: Op, name: &str) -> Raised {
        let new = match name {
            "load" | "store" | "maskedload" | "maskedstore" => self.vector_access(op, name)?,
            "transfer_read" | "transfer_write" => self.transfer(op)?,
            _ => self.computation(op, name, &self.operands(op, 0)?)?,
        };
        let types: Raised<Vec<Ty>> = op.results().map(type_of).collect();
        self.replace(op, new.results(types?).finish());
        Ok(())
    }

    fn computation(&self, op: Op, name: &str, operands: &[Value]) -> Raised<OpBuilder> {
        let position = |skipped: usize| {
            let literals = op.named_attr("static_position").and_then(Attr::i64s);
            let mut dynamic = operands[skipped..].iter().map(|it| Term::Value(*it));
            let term = |it| {
                if it == i64::MIN {
                    dynamic.next()
                } else {
                    Some(Term::Literal(it))
                }
            };
            Terms::from_iter(literals.unwrap_or_default().into_iter().filter_map(term))
        };
        Ok(match name {
            "broadcast" if operands[0].ty().scalar().is_some() => {
                self.build(Kind::VectorSplat, operands)
            }
            "broadcast" => self.build(Kind::VectorBroadcast, operands),
            "bitcast" | "shape_cast" => self.build(Kind::VectorBitcast, operands),
            "fma" => self.build(Kind::VectorFmaf, operands),
            "from_elements" => self
                .b
                .op(Kind::VectorFromElements)
                .values(Field::Values, operands.to_vec()),
            "extract" => self
                .build(Kind::VectorExtract, &operands[..1])
                .terms(Field::Indices, &position(1)),
            "insert" => self
                .build(Kind::VectorInsert, &operands[..2])
                .terms(Field::Indices, &position(2)),
            "step" => self.build(Kind::VectorIota, &[self.b.index(0), self.b.index(1)]),
            "create_mask" if operands.len() == 1 => self.build(
                Kind::VectorMaskRange,
                &[self.b.index(0), operands[0], self.b.index(1)],
            ),
            "reduction" => self.reduction(op, operands)?,
            _ => return Err(unsupported(op, "")),
        })
    }

    fn reduction(&self, op: Op, operands: &[Value]) -> Raised<OpBuilder> {
        let ty = type_of(op.result(0))?;
        let kind = combiner(op, "kind", &ty)?;
        let init = operands.get(1).copied().unwrap_or_else(|| {
            let identity = match kind.as_str() {
                "addf" => Literal::Float(-0.0),
                "mulf" => Literal::Float(1.0),
                "addi" | "xori" => Literal::Int(0),
                "muli" => Literal::Int(1),
                // The other kinds give the same result however often they meet a lane.
                _ => {
                    let first = self.build(Kind::VectorExtract, &operands[..1]);
                    return first
                        .terms(Field::Indices, &[Term::Literal(0)])
                        .finish_as(&ty);
                }
            };
            self.b.constant(identity, &ty)
        });
        let reduce = self.build(Kind::VectorReduce, &[operands[0], init]);
        Ok(reduce
            .set(Field::Kind, kind.as_str())
            .flags(flags(op, Kind::VectorReduce)))
    }

    fn vector_access(&self, op: Op, name: &str) -> Raised<OpBuilder> {
        let (kind, memref, later) = match name {
            "load" => (Kind::VectorLoad, 0, [].as_slice()),
            "store" => (Kind::VectorStore, 1, [].as_slice()),
            "maskedload" => (
                Kind::VectorLoadMask,
                0,
                [Field::Mask, Field::Passthrough].as_slice(),
            ),
            _ => (
                Kind::VectorStoreMask,
                0,
                [Field::Mask, Field::Value].as_slice(),
            ),
        };
        let (access, rest) = self.access(kind, op, memref)?;
        let access = access.values(
            Field::Value,
            op.operands().take(memref).map(|it| self.get(it)),
        );
        Ok((later.iter().zip(rest))
            .fold(access, |access, (field, value)| access.value(*field, value)))
    }

    fn transfer(&self, op: Op) -> Raised<OpBuilder> {
        let is_read = op.name() == "vector.transfer_read";
        let memref = usize::from(!is_read);
        let kind = if is_read {
            Kind::VectorLoad
        } else {
            Kind::VectorStore
        };
        // After the indices a read has its padding, and either may have a mask.
        let (access, rest) = self.access(kind, op, memref)?;
        let in_bounds = op.named_attr("in_bounds").and_then(Attr::elements);
        let is_plain = rest.len() == usize::from(is_read)
            && in_bounds.is_some_and(|mut axes| axes.all(|it| it.int() == Some(1)))
            && op
                .named_attr("permutation_map")
                .is_some_and(Attr::is_minor_identity);
        if !is_plain {
            return Err(unsupported(
                op,
                " unless it is in bounds, with no mask and no permutation",
            ));
        }
        Ok(access.values(
            Field::Value,
            op.operands().take(memref).map(|it| self.get(it)),
        ))
    }
}
