//! Statements and jumps.
//!
//! Loom's control flow is structured, so a jump only sets flags, and what follows it is guarded by
//! them. The flags are slots like any other, and are constants wherever no jump has been passed.

use super::{Imported, Importer, Origin, Target, Val, emit::known, types::Number};
use crate::ast::{Node, NodeId, TypeKind};
use loom_dialects::{Diagnostic, Kind, Value};

/// The statements from one label of a `switch` to the next.
struct Case {
    labels: Vec<NodeId>,
    statements: Vec<NodeId>,
}

impl Importer<'_> {
    pub(super) fn add_flag(&mut self, name: &'static str) -> usize {
        let unset = Val::One(self.truth(false));
        self.add_slot(Origin::Control, name, unset)
    }

    pub(super) fn flag(&self, slot: usize) -> Value {
        self.body.values[slot].one()
    }

    fn set_flags(&mut self, slots: impl IntoIterator<Item = usize>, holds: bool) {
        let truth = Val::One(self.truth(holds));
        (slots.into_iter()).for_each(|slot| self.body.values[slot] = truth.clone());
    }

    /// Code that runs has no jump on its way.
    pub(super) fn resume(&mut self) {
        let frame = self.frame();
        let of_targets =
            (frame.targets.iter()).flat_map(|it| [Some(it.is_stopped), it.is_continued]);
        let flags = Vec::from_iter(
            of_targets
                .flatten()
                .chain([frame.is_skipping, frame.has_returned]),
        );
        self.set_flags(flags, false);
    }

    /// Runs `work` unless a flag is set.
    pub(super) fn unless(
        &mut self,
        flag: usize,
        work: &mut dyn FnMut(&mut Self) -> Imported,
    ) -> Imported {
        let is_clear = self.not(self.flag(flag));
        self.branch(is_clear, &mut |this, is_clear| {
            if is_clear {
                this.resume();
                return work(this);
            }
            this.set_flags([flag], true);
            Ok(())
        })
    }

    /// Runs `work` as a loop or a `switch`, which jumps may leave.
    pub(super) fn jump_target(
        &mut self,
        is_loop: bool,
        work: impl FnOnce(&mut Self, Target) -> Imported,
    ) -> Imported {
        let target = Target {
            is_stopped: self.add_flag("stopped"),
            is_continued: is_loop.then(|| self.add_flag("continued")),
        };
        self.frame().targets.push(target);
        work(self, target)?;
        let frame = self.frame();
        frame.targets.pop();
        let (is_skipping, has_returned) = (frame.is_skipping, frame.has_returned);
        let outer_loop = frame.targets.iter().rev().find_map(|it| it.is_continued);
        let mut is_leaving = self.flag(has_returned);
        if let Some(is_continued) = outer_loop.filter(|_| !is_loop) {
            is_leaving = self.or(is_leaving, self.flag(is_continued));
        }
        self.body.values[is_skipping] = Val::One(is_leaving);
        Ok(())
    }

    /// Whether the end of a statement is sure not to be reached.
    fn always_jumps(&self, id: Option<NodeId>) -> bool {
        id.map(|it| &self.ast[it])
            .is_some_and(|node| match node.kind.as_str() {
                "ReturnStmt" | "BreakStmt" | "ContinueStmt" => true,
                "CompoundStmt" => node.children.iter().any(|it| self.always_jumps(*it)),
                "IfStmt" => node.children[3..].iter().all(|it| self.always_jumps(*it)),
                _ => false,
            })
    }

    pub(super) fn optional(&mut self, id: Option<NodeId>) -> Imported {
        id.map_or(Ok(()), |it| self.statement(it))
    }

    pub(super) fn statements(&mut self, mut list: &[NodeId]) -> Imported {
        let is_skipping = self.frame().is_skipping;
        while let [first, rest @ ..] = list {
            if known(self.flag(is_skipping)) != Some(0) {
                return self.unless(is_skipping, &mut |this| this.statements(list));
            }
            let node = &self.ast[*first];
            if node.kind == "IfStmt" && node.children[3..].iter().any(|it| self.always_jumps(*it)) {
                // What follows `if (c) return;` is its `else`, and so knows that `c` is false.
                return self.at(*first, |this| this.if_statement(node, rest));
            }
            self.statement(*first)?;
            list = rest;
        }
        Ok(())
    }

    pub(super) fn statement(&mut self, id: NodeId) -> Imported {
        let node = &self.ast[id];
        self.at(id, |this| match (node.kind.as_str(), node.decl) {
            ("DeclStmt", _) => node
                .present_children()
                .try_for_each(|it| this.statement(it)),
            ("Variable", Some(decl)) => this.declare(decl, node.children[0]),
            _ => this.scoped(|this| this.scoped_statement(id, node)),
        })
    }

    fn scoped_statement(&mut self, id: NodeId, node: &Node) -> Imported {
        match node.kind.as_str() {
            "NullStmt" => Ok(()),
            "CompoundStmt" => self.statements(&Vec::from_iter(node.present_children())),
            "LabelStmt" => self.statement(node.child(0)),
            "IfStmt" => self.if_statement(node, &[]),
            "SwitchStmt" => self.switch(node),
            "ForStmt" | "WhileStmt" | "DoStmt" | "CXXForRangeStmt" => self.loop_statement(id, &[]),
            "AttributedStmt" if node.attributes.is_empty() => self.statement(node.child(0)),
            "AttributedStmt" => {
                let inner = node.child(0);
                self.at(inner, |this| this.loop_statement(inner, &node.attributes))
            }
            "ReturnStmt" => self.return_statement(node.present_children().next()),
            "BreakStmt" | "ContinueStmt" => self.jump(&node.kind),
            "GCCAsmStmt" => self.assembly(node),
            "UnreadStmt" => Err(self.unread(node)),
            kind if kind.ends_with("Stmt") => Err(self.unsupported(node)),
            _ => self.discard(id),
        }
    }

    /// Why the body of the running function was not read.
    fn unread(&mut self, body: &Node) -> Diagnostic {
        let (ast, function) = (self.ast, self.frame().function);
        let first = ast.unread.get(&body.op).and_then(|it| it.first());
        first.cloned().unwrap_or_else(|| {
            let name = &ast[function].name;
            let message = format!("'{name}' is a host function; mark it '__device__'");
            self.error_at(ast[function].at, message)
        })
    }

    /// A `BreakStmt` or a `ContinueStmt`.
    pub(super) fn jump(&mut self, kind: &str) -> Imported {
        let frame = self.frame();
        let mut targets = frame.targets.iter().rev();
        let flag = match kind {
            "BreakStmt" => targets.next().map(|it| it.is_stopped),
            _ => targets.find_map(|it| it.is_continued),
        };
        let is_skipping = frame.is_skipping;
        let flag = flag.ok_or_else(|| self.error("this jump has no loop to go to"))?;
        self.set_flags([flag, is_skipping], true);
        Ok(())
    }

    fn return_statement(&mut self, value: Option<NodeId>) -> Imported {
        let function = self.frame().function;
        if let Some(value) = value {
            let result = match self.ast[self.ast[function].ty].kind {
                TypeKind::Reference => self.reference(value)?,
                _ => self.value(value)?,
            };
            let result = match self.b.block() == self.frame().block {
                true => result,
                false => self.settled(result),
            };
            let slot = self.frame().result;
            self.body.values[slot] = result;
        }
        let frame = self.frame();
        let stopped = frame.targets.iter().map(|it| it.is_stopped);
        let flags = Vec::from_iter(stopped.chain([frame.is_skipping, frame.has_returned]));
        self.set_flags(flags, true);
        Ok(())
    }

    /// `rest` runs after an arm that does not jump.
    fn if_statement(&mut self, node: &Node, rest: &[NodeId]) -> Imported {
        self.optional(node.children[0])?;
        self.optional(node.children[1])?;
        let condition = self.scoped(|this| this.condition(node.child(2)))?;
        self.branch(condition, &mut |this, holds| {
            this.optional(node.children[if holds { 3 } else { 4 }])?;
            this.statements(rest)
        })
    }

    /// GNU's `({ ...; value; })`.
    pub(super) fn statement_expression(&mut self, block: NodeId) -> Imported<Val> {
        let statements = Vec::from_iter(self.ast[block].present_children());
        let is_skipping = self.frame().is_skipping;
        self.scoped(|this| {
            let mut value = Val::void();
            for (index, &statement) in statements.iter().enumerate() {
                match index + 1 == statements.len() && !this.ast[statement].kind.ends_with("Stmt") {
                    true => value = this.value(statement)?,
                    false => this.statement(statement)?,
                }
                if known(this.flag(is_skipping)) != Some(0) {
                    return Err(this.error("a jump out of an expression is not supported"));
                }
            }
            Ok(value)
        })
    }

    /// A label of this `switch` that stands inside another statement.
    fn nested_label(&self, id: NodeId) -> Option<&Node> {
        let node = &self.ast[id];
        match node.kind.as_str() {
            "CaseStmt" | "DefaultStmt" => Some(node),
            "SwitchStmt" => None,
            _ => node.present_children().find_map(|it| self.nested_label(it)),
        }
    }

    /// The first case has no label: it holds what stands before any.
    fn cases(&self, body: NodeId) -> Imported<Vec<Case>> {
        let new_case = || Case {
            labels: Vec::new(),
            statements: Vec::new(),
        };
        let (mut cases, mut case) = (Vec::new(), new_case());
        let statements = match &self.ast[body] {
            block if block.kind == "CompoundStmt" => block.present_children().collect(),
            _ => vec![body],
        };
        for mut statement in statements {
            while let "CaseStmt" | "DefaultStmt" = self.ast[statement].kind.as_str() {
                if cases.is_empty() || !case.statements.is_empty() {
                    cases.push(std::mem::replace(&mut case, new_case()));
                }
                case.labels.push(statement);
                statement = self.ast[statement].child(self.ast[statement].children.len() - 1);
            }
            if let Some(label) = self.nested_label(statement) {
                return Err(self.error_at(label.at, self.unsupported(label).message));
            }
            case.statements.push(statement);
        }
        cases.push(case);
        Ok(cases)
    }

    /// Whether a statement declares variables and does nothing, so that a label may stand after it.
    fn only_declares(&self, id: NodeId) -> bool {
        let is_bare = |it: NodeId| {
            (self.ast[it].present_children()).all(|it| self.is_trivial_construction(it))
        };
        self.ast[id].kind == "DeclStmt" && self.ast[id].present_children().all(is_bare)
    }

    /// Whether the selector has the value, or is in the range, of a `case`.
    fn matches(&mut self, label: &Node, selector: Value, number: Number) -> Value {
        let [low, high] = [0, 1].map(|it| label.children[it].and_then(|it| self.ast.integer(it)));
        let first = self.integer(low.unwrap_or(0), number);
        let Some(high) = high else {
            return self.compare("eq", selector, first);
        };
        let last = self.integer(high, number);
        let is_empty = self.compare(if number.is_signed { "slt" } else { "ult" }, last, first);
        if known(is_empty) == Some(1) {
            return self.truth(false);
        }
        let [beyond, length] =
            [selector, last].map(|it| self.apply(Kind::ScalarSubi, &[it, first]));
        self.compare("ule", beyond, length)
    }

    /// Each case is a branch of its own, taken if its label matches or the one before falls through.
    fn switch(&mut self, node: &Node) -> Imported {
        self.optional(node.children[0])?;
        self.optional(node.children[1])?;
        let selector = self.value(node.child(2))?.one();
        let number = self.number_type(self.ast[node.child(2)].ty)?;
        let mut cases = self.cases(node.child(3))?;
        for case in &mut cases {
            let is_bare = |it: &mut NodeId| self.only_declares(*it);
            let declarations = Vec::from_iter(case.statements.extract_if(.., is_bare));
            declarations
                .into_iter()
                .try_for_each(|it| self.statement(it))?;
        }
        let (ast, never) = (self.ast, self.truth(false));
        let (mut entries, mut any) = (Vec::new(), never);
        for case in &cases {
            let labels = case.labels.iter().filter(|it| ast[**it].kind == "CaseStmt");
            let is_entered = labels.fold(never, |is_entered, label| {
                let matches = self.matches(&ast[*label], selector, number);
                self.or(is_entered, matches)
            });
            any = self.or(any, is_entered);
            entries.push(is_entered);
        }
        self.jump_target(false, |this, _| {
            let (is_skipping, mut falls_through) = (this.frame().is_skipping, never);
            for (case, mut is_entered) in cases.iter().zip(entries) {
                if case.labels.iter().any(|it| ast[*it].kind == "DefaultStmt") {
                    let is_other = this.not(any);
                    is_entered = this.or(is_entered, is_other);
                }
                is_entered = this.or(is_entered, falls_through);
                this.branch(is_entered, &mut |this, is_entered| match is_entered {
                    true => {
                        this.resume();
                        this.statements(&case.statements)
                    }
                    false => Ok(()),
                })?;
                falls_through = never;
                if !case
                    .statements
                    .iter()
                    .any(|it| this.always_jumps(Some(*it)))
                {
                    let goes_on = this.not(this.flag(is_skipping));
                    falls_through = this.apply(Kind::ScalarAndi, &[is_entered, goes_on]);
                }
            }
            Ok(())
        })
    }
}
