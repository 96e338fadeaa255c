//! Handles on the objects of a host. On each path that returns, a `ref` is released or handed on
//! exactly once, and is not used after that.
//!
//! Passes that restructure branches keep what a program does with its owners, but not in a form that
//! can be followed without running it. So they mark a function, which is then not checked again.

use super::{
    Checked, Checker,
    types::{label, outline},
};
use crate::{Block, Diagnostic, Dialect, Field, Kind, Managed, Op, Trait, Value, words::Purity};
use rustc_hash::FxHashMap;

impl Checker {
    pub(super) fn handles(self) -> Checked {
        let op = self.op;
        let managed = |value: Value| value.ty().managed().expect("the record asks for a handle");
        match self.kind {
            Kind::RefBorrow => {
                let Managed { is_owner, object } = managed(op.operand(0));
                ensure!(self, is_owner, "borrows from a `ref`, and not from a `ptr`");
                let is_owner = false;
                self.has_type(op.result(0), &Managed { is_owner, object }.into())
            }
            Kind::RefCompareEq => {
                let [lhs, rhs] = [0, 1].map(|it| managed(op.operand(it)));
                ensure!(
                    self,
                    lhs.object == rhs.object,
                    "`{lhs}` and `{rhs}` are handles on different types"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn is_owner(value: &Value) -> bool {
    outline(*value).managed().is_some_and(|it| it.is_owner)
}

fn is_view_of_pointers(value: &Value) -> bool {
    (outline(*value).as_view()).is_some_and(|it| it.pointers().is_some())
}

fn error(op: Op, message: String) -> Diagnostic {
    op.error(format!("`{}`: {message}", op.name()))
}

/// Whether the op only passes values to other code, or from one block to another.
fn hands_on(op: Op) -> bool {
    use Kind::*;
    let is_call = matches!(op.kind(), Some(FuncCall | TemplateApply | TemplateCall));
    let is_control = matches!(
        op.kind(),
        Some(ScfIf | ScfSwitch | ScfFor | ScfWhile | CfgBind)
    );
    is_call || is_control || op.has(Trait::Terminator)
}

/// Checks a verified symbol that has a handle somewhere.
pub(super) fn check(symbol: Op) -> Checked {
    use Kind::*;
    match symbol.kind() {
        Some(FuncDef | FuncDecl | TemplateDecl | TemplateDef) => {}
        // No access to it compiles.
        Some(GlobalConstant | GlobalVariable) => return Ok(()),
        _ => {
            let message = "only functions and templates can have a `ref` or a `ptr`";
            return Err(error(symbol, message.to_owned()));
        }
    }
    owners_need_effects(symbol)?;
    let has_ops = |block: &Block| block.first().is_some();
    let Some(entry) = symbol.block(Field::Body).filter(has_ops) else {
        return Ok(());
    };
    let mut at_start = FxHashMap::from_iter([(entry, Owners::default())]);
    let mut pending = vec![entry];
    while let Some(block) = pending.pop() {
        let mut owners = at_start[&block].clone();
        let end = owners.through(block)?;
        for successor in end.successors() {
            match at_start.get(&successor) {
                Some(earlier) => owners.agree(earlier, end)?,
                None => {
                    at_start.insert(successor, owners.clone());
                    pending.push(successor);
                }
            }
        }
    }
    Ok(())
}

/// A call that is `pure` or `readonly` may be dropped or merged with another.
fn owners_need_effects(op: Op) -> Checked {
    match (
        Purity::find(op),
        op.operands().chain(op.own_values()).find(is_owner),
    ) {
        (Some(purity), Some(_)) => {
            let message = format!("what is `{purity}` cannot take or return a `ref`");
            Err(error(op, message))
        }
        _ => Ok(()),
    }
}

/// The values that still own an object.
#[derive(Clone, Default)]
struct Owners(Vec<Value>);

impl Owners {
    /// Follows a block to its terminator, and returns that.
    fn through(&mut self, block: Block) -> Checked<Op> {
        self.0.extend(block.arguments().filter(is_owner));
        block.ops().try_for_each(|op| self.op(op))?;
        Ok(block.last().expect("a verified block has a terminator"))
    }

    fn op(&mut self, op: Op) -> Checked {
        use Kind::*;
        let values = || op.declared_operands().chain(op.results());
        let takes_pointer_views = matches!(
            op.kind(),
            Some(ViewAlloca | ViewLoad | ViewStore | ViewSubview | ViewRefine | ViewDuplicate)
                | Some(ScfSelect | ScfLookup)
        );
        let is_open = hands_on(op) || op.is_in(Dialect::Sanitizer);
        let refused = values().find(|it| match is_owner(it) {
            true => !op.is_in(Dialect::Ref),
            false => is_view_of_pointers(it) && !takes_pointer_views,
        });
        if let Some(value) = refused.filter(|_| !is_open) {
            return Err(error(op, format!("does not apply to `{}`", value.ty())));
        }
        owners_need_effects(op)?;

        for operand in op.declared_operands().filter(is_owner) {
            let Some(position) = self.0.iter().position(|it| *it == operand) else {
                let message = format!("{} has already been released or handed on", label(operand));
                return Err(error(op, message));
            };
            if hands_on(op) || op.is(RefRelease) {
                self.0.remove(position);
            }
        }
        if op.is(FuncReturn) || op.is(TemplateReturn) {
            return self.own_nothing_but(&Self::default(), op);
        }
        self.regions(op)?;
        self.0.extend(op.results().filter(is_owner));
        Ok(())
    }

    fn regions(&mut self, op: Op) -> Checked {
        let is_choice = op.is(Kind::ScfIf) || op.is(Kind::ScfSwitch);
        let has_every_block = op.regions().all(|it| it.entry().is_some());
        // A loop must leave the owners as they are, and so must a branch with no `else`.
        let mut after = (!(is_choice && has_every_block)).then(|| self.clone());
        for block in op.regions().filter_map(|it| it.entry()) {
            let mut inner = self.clone();
            let end = inner.through(block)?;
            if op.has(Trait::Exits) {
                continue;
            }
            inner.own_nothing_but(self, end)?;
            inner.agree(after.get_or_insert_with(|| inner.clone()), op)?;
        }
        *self = after.unwrap_or_default();
        Ok(())
    }

    fn first_not_in(&self, other: &Self) -> Option<Value> {
        self.0.iter().copied().find(|it| !other.0.contains(it))
    }

    fn own_nothing_but(&self, outer: &Self, end: Op) -> Checked {
        self.first_not_in(outer).map_or(Ok(()), |owner| {
            let message = format!("{} is neither released nor handed on", label(owner));
            Err(error(end, message).with_note(owner.loc().span(), "it is defined here"))
        })
    }

    fn agree(&self, other: &Self, at: Op) -> Checked {
        let differing = self.first_not_in(other).or(other.first_not_in(self));
        differing.map_or(Ok(()), |owner| {
            let owner = label(owner);
            let message =
                format!("{owner} is released or handed on along some paths, and not along all");
            Err(error(at, message))
        })
    }
}
