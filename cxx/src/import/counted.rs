//! The loops that become `scf.for`, and their policies.

use super::{
    Imported, Importer, Place, Target, Val,
    emit::{known, named},
    loops::Loop,
    types::{Number, Shape},
    unrolling::Hint,
};
use crate::ast::{Attribute, DeclId, NodeId};
use loom_dialects::{Builder, Field, Kind, OpBuilder, Scalar, Ty, Value};

/// What the header of a counted loop says.
struct Counter {
    slot: usize,
    number: Number,
    /// The first value, the bound, which is exclusive, and the step, each as an `index`.
    bounds: [Value; 3],
    /// The slots that the bound and the step were read from.
    reads: Vec<usize>,
}

/// A number that a value which is not negative cannot exceed, as `n / 4` shows by itself.
fn ceiling(value: Value) -> Option<i64> {
    if let Some(constant) = known(value) {
        return (constant >= 0).then_some(constant);
    }
    let op = value.defining_op()?;
    let (first, second) = (op.operands().next()?, op.operands().nth(1));
    let all_ones = u64::MAX >> (64 - first.ty().scalar()?.bits());
    let most = match (op.kind()?, second.and_then(known)) {
        (Kind::IndexCast, _) if value.ty().scalar()?.is_address() => return ceiling(first),
        (Kind::ScalarExtui, _) => all_ones,
        (Kind::ScalarDivui, Some(divisor @ 2..)) => all_ones / divisor as u64,
        (Kind::ScalarShrui, Some(shift @ 1..64)) => all_ones >> shift,
        (Kind::ScalarRemui | Kind::ScalarAndi, Some(limit @ 0..)) => limit as u64,
        _ => return None,
    };
    Some(most as i64)
}

impl Importer<'_> {
    /// The variable that an expression only reads.
    fn read_variable(&self, id: NodeId) -> Option<DeclId> {
        let node = &self.ast[id];
        let operand = node
            .is_cast("LValueToRValue")
            .then(|| &self.ast[node.child(0)])?;
        operand.decl.filter(|_| operand.kind == "DeclRefExpr")
    }

    /// The variable that an increment raises, and by what, if not by 1.
    fn raised(&self, id: NodeId) -> Option<(DeclId, Option<NodeId>)> {
        let node = &self.ast[id];
        let target = &self.ast[(*node.children.first()?)?];
        let variable = target.decl.filter(|_| target.kind == "DeclRefExpr")?;
        match node.op.as_str() {
            "++" | "x++" => Some((variable, None)),
            "+=" => {
                let wide = self.number_type(node.computed_in?).ok()?;
                (wide == self.number_type(target.ty).ok()?).then(|| (variable, node.children[1]))
            }
            _ => None,
        }
    }

    fn counter(&mut self, parts: &Loop) -> Imported<Option<Counter>> {
        let ast = self.ast;
        let header = || {
            let (variable, step) = self.raised(parts.increment?)?;
            let test = &ast[parts.condition?];
            let sides = match (test.kind.as_str(), test.op.as_str()) {
                ("BinaryOperator", "<" | "<=") => [test.child(0), test.child(1)],
                ("BinaryOperator", ">" | ">=") => [test.child(1), test.child(0)],
                _ => return None,
            };
            let binding = self.body.bindings.iter().rfind(|it| it.0 == variable)?;
            let (Place::Variable(path), Ok(Shape::Number(number))) =
                (&binding.1, self.shape(ast[variable].ty))
            else {
                return None;
            };
            let is_counter = self.read_variable(sides[0]) == Some(variable)
                && matches!(number.ty().scalar(), Some(Scalar::I32 | Scalar::I64))
                && path.members.is_empty();
            is_counter.then_some((path.slot, number, sides[1], test.op.ends_with('='), step))
        };
        let Some((slot, number, bound, is_inclusive, step)) = header() else {
            return Ok(None);
        };
        let bound = self.try_value(|this| this.subscript(bound))?;
        let step = self.try_value(|this| match step {
            Some(step) => this.subscript(step),
            None => Ok(this.index(1)),
        })?;
        let (Some(bound), Some(step)) = (bound, step) else {
            return Ok(None);
        };
        let Some(stride @ 1..) = known(step.value) else {
            return Ok(None);
        };
        let first = self.convert(self.body.values[slot].one(), number, Number::INDEX);
        // A signed counter may not wrap, and an `index` cannot hold every 64-bit bound.
        let is_wide = number.scalar == Scalar::I64;
        let limit = if is_wide { i64::MAX } else { u32::MAX.into() };
        let stays_in_range = ceiling(bound.value).is_some_and(|it| it <= limit - stride);
        let is_safe = match (number.is_signed, is_wide) {
            (true, false) => true,
            (true, true) => !is_inclusive || stays_in_range,
            (false, false) => stays_in_range || stride == 1 && !is_inclusive,
            (false, true) => stays_in_range && known(first).is_some_and(|it| it >= 0),
        };
        let (mut upper, reads) = (bound.value, [bound.reads, step.reads].concat());
        if is_inclusive {
            let one = self.index(1);
            upper = self.apply(Kind::IndexAdd, &[upper, one]);
        }
        Ok((is_safe && !reads.contains(&slot)).then_some(Counter {
            slot,
            number,
            bounds: [first, upper, step.value],
            reads,
        }))
    }

    /// Gives whether the loop is counted, and then builds it. The slots from `own_slots` on end
    /// with it.
    pub(super) fn counted_loop(
        &mut self,
        parts: &Loop,
        (target, own_slots): (Target, usize),
        attributes: &[Attribute],
    ) -> Imported<bool> {
        if self.uncounted.contains(&parts.id) || parts.declaration.is_some() {
            return Ok(false);
        }
        let Some(counter) = self.counter(parts)? else {
            return Ok(false);
        };
        let hint = self.hint(attributes)?;
        let has_policy = attributes.iter().any(|it| !it.name.starts_with("pragma"));
        // After a jump out of it, such a loop runs its other iterations empty.
        let may_idle = has_policy
            || hint == Hint::Full && counter.bounds.map(known).iter().all(Option::is_some);
        let op = self.with_policy(self.start(Kind::ScfFor, &counter.bounds), attributes)?;

        let (before, draft) = (self.body.values.clone(), self.b.op(Kind::ScfFor).finish());
        let block = draft.region(0).add_empty_block();
        let name = named(self.b.loc, &[self.body.slots[counter.slot].name]);
        let induction = block.add_argument(self.b.ctx().ty(&Ty::INDEX), name);
        let mut is_counted = true;
        let body = self.stage(block, |this| {
            let iteration = &mut |this: &mut Self| {
                let held = this.body.values[counter.slot].clone();
                let count = this.convert(induction, Number::INDEX, counter.number);
                this.body.values[counter.slot] = Val::One(count);
                let start = this.body.values.clone();
                this.loop_body(parts)?;
                this.end_iteration(target);
                let is_kept = |slot: &usize| {
                    let is_live = this.body.slots.get(*slot).is_some_and(|it| !it.is_frozen);
                    !is_live || this.body.values[*slot] == start[*slot]
                };
                is_counted = counter.reads.iter().chain([&counter.slot]).all(is_kept)
                    && (may_idle || known(this.flag(target.is_stopped)) == Some(0));
                if counter.slot >= own_slots {
                    this.body.values[counter.slot] = held;
                    return Ok(());
                }
                this.unless(target.is_stopped, &mut |this| {
                    this.optional(parts.increment)
                })
            };
            match may_idle && this.can_leave(parts) {
                true => this.unless(target.is_stopped, iteration),
                false => iteration(this),
            }
        })?;
        self.body.values = before;
        if !is_counted {
            self.body.is_stale |= self.uncounted.insert(parts.id);
        }
        let end = Builder::at_end(block, self.b.loc).op(Kind::ScfYield);
        let op = self.close_loop(draft, op, vec![body], vec![end]);
        if !has_policy {
            self.body.loops.push((op, hint));
        }
        Ok(true)
    }

    /// Whether a `break` or a `return` may leave the loop.
    fn can_leave(&self, parts: &Loop) -> bool {
        fn breaks(this: &Importer, id: NodeId) -> bool {
            match this.ast[id].kind.as_str() {
                "BreakStmt" => true,
                "ForStmt" | "WhileStmt" | "DoStmt" | "CXXForRangeStmt" | "SwitchStmt" => false,
                _ => this.ast[id].present_children().any(|it| breaks(this, it)),
            }
        }
        (parts.body.iter()).any(|it| breaks(self, *it) || self.contains(*it, &["ReturnStmt"]))
    }

    fn with_policy(&mut self, mut op: OpBuilder, attributes: &[Attribute]) -> Imported<OpBuilder> {
        for (index, attribute) in attributes.iter().enumerate() {
            let name = attribute.name.as_str();
            let refusal = |this: &Self, why: &str| {
                this.error_at(attribute.at, format!("'loom::{name}' {why}"))
            };
            if attributes[..index].iter().any(|it| it.name == name) {
                return Err(refusal(self, "is given twice"));
            }
            op = match (name, &attribute.arguments[..]) {
                ("unroll", []) => op.attr(Field::Unroll, self.b.ctx().unit()),
                ("unroll" | "pipeline", [count]) => {
                    let is_integer = self
                        .number_type(self.ast[*count].ty)
                        .is_ok_and(|it| !it.scalar.is_float() && it.lanes.is_none());
                    let trial = is_integer.then(|| self.try_value(|this| this.subscript(*count)));
                    let count = trial.transpose()?.flatten();
                    let count = count
                        .ok_or_else(|| refusal(self, "takes an integer with no side effects"))?;
                    let field = if name == "unroll" {
                        Field::UnrollFactor
                    } else {
                        Field::Pipeline
                    };
                    op.value(field, count.value)
                }
                ("schedule", [_]) => {
                    op.set(Field::Schedule, self.text_argument(attribute, 0)?.as_str())
                }
                ("unroll" | "pipeline" | "schedule", _) => {
                    return Err(refusal(self, "takes one argument"));
                }
                _ => op,
            };
        }
        Ok(op)
    }
}
