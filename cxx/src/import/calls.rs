//! Calls: to ops, to Loom functions, and to functions that are inlined here.

use super::{Frame, Imported, Importer, Origin, Place, Val, types::Shape};
use crate::ast::{Constant, DeclId, Node, NodeId, TypeId, TypeKind};
use loom_dialects::{AttrValue, Diagnostic, Field, Kind, words::Space};
use rustc_hash::FxHashSet;

impl Importer<'_> {
    fn argument(&mut self, callee: DeclId, (index, node): (usize, &NodeId)) -> Imported<Val> {
        let parameter = self.ast[callee].parameters.get(index);
        let ty = parameter.map(|it| &self.ast[self.ast[*it].ty]);
        match ty.is_some_and(|it| it.kind == TypeKind::Reference) {
            true => self.reference(*node),
            false => self.value(*node),
        }
    }

    pub(super) fn arguments(&mut self, callee: DeclId, nodes: &[NodeId]) -> Imported<Vec<Val>> {
        let nodes = nodes.iter().enumerate();
        nodes.map(|it| self.argument(callee, it)).collect()
    }

    /// The same, evaluated from the last to the first, as those of an assignment operator are.
    fn arguments_backwards(&mut self, callee: DeclId, nodes: &[NodeId]) -> Imported<Vec<Val>> {
        let nodes = nodes.iter().enumerate().rev();
        let mut values: Vec<Val> =
            (nodes.map(|it| self.argument(callee, it))).collect::<Imported<_>>()?;
        values.reverse();
        Ok(values)
    }

    /// A trivial `operator=`. It takes its source by reference, so it copies what the evaluation of
    /// its target has left there.
    fn copy_assignment(&mut self, target: NodeId, source: NodeId) -> Imported<Val> {
        let source_type = self.ast[source].ty;
        // An array of pointers has values, but no objects, at run-time subscripts.
        let is_chosen =
            !self.is_storable(source_type) && self.contains(source, &["ArraySubscriptExpr"]);
        let from = match is_chosen {
            true => {
                let value = self.value(source)?;
                self.temporary(source, source_type, value)?
            }
            false => self.place(source)?,
        };
        let (place, ty) = self.object(target)?;
        let value = self.load(&from, source_type)?;
        self.store(&place, ty, value)?;
        self.pointer_to(&place)
    }

    pub(super) fn unknown_function(&self) -> Diagnostic {
        self.error("a pointer to a function must be known at compile time")
    }

    /// The function that an expression is the name of.
    pub(super) fn named_function(&self, id: NodeId) -> Option<DeclId> {
        let node = &self.ast[id];
        let is_function = |it: &DeclId| self.ast[*it].qualified.is_some();
        node.decl
            .filter(|it| node.kind == "DeclRefExpr" && is_function(it))
    }

    /// A pointer to what an expression of a function's type names.
    pub(super) fn function_pointer(&mut self, id: NodeId) -> Imported<Val> {
        let node = &self.ast[id];
        match self.named_function(id) {
            Some(function) => Ok(Val::Function(Some(function))),
            None if node.kind == "UnaryOperator" && node.op == "*" => self.value(node.child(0)),
            None if node.kind == "ConditionalOperator" => {
                self.conditional(node, Self::function_pointer)
            }
            None => Err(self.unknown_function()),
        }
    }

    fn callee(&mut self, call: &Node) -> Imported<DeclId> {
        let is_pointer = |it: &NodeId| self.ast[self.ast[*it].ty].kind == TypeKind::FunctionPointer;
        match (call.decl, call.callee.filter(is_pointer)) {
            (Some(function), _) => Ok(function),
            (None, Some(pointer)) => match self.value(pointer)? {
                Val::Function(Some(function)) => Ok(function),
                _ => Err(self.error("a null pointer is called")),
            },
            (None, None) => Err(self.error("this indirect call is not supported")),
        }
    }

    /// The result. A reference is a pointer.
    pub(super) fn call(&mut self, node: &Node) -> Imported<Val> {
        let id = self.callee(node)?;
        let (callee, children) = (&self.ast[id], Vec::from_iter(node.present_children()));
        if node.op == "=" {
            return self.copy_assignment(children[0], children[1]);
        }
        if callee.body.is_none()
            && let Some(result) = self.library_call(callee, node)?
        {
            return Ok(result);
        }
        if callee.is_variadic {
            return Err(self.error(format!(
                "the variadic function '{}' is not supported",
                callee.name
            )));
        }
        let (object, rest) = children.split_at((callee.has_this || node.op == "static").into());
        let early = (node.op == "right first")
            .then(|| self.arguments_backwards(id, rest))
            .transpose()?;
        let object = object.first().map(|it| self.object(*it)).transpose()?;
        let arguments = early.map_or_else(|| self.arguments(id, rest), Ok)?;
        if let Some(attribute) = callee.attribute("op") {
            return self.operation(id, attribute, &arguments);
        }
        if self.must_inline(id, &arguments) {
            return self.inline(id, object.filter(|_| callee.has_this), arguments);
        }
        if callee.has_this {
            return Err(self.error(format!(
                "the member function '{}' has no definition",
                callee.name
            )));
        }
        let name = self.callee_name(id)?;
        self.call_symbol(Kind::FuncCall, &name, (&arguments, callee.ty))
    }

    /// A `func.call` or a `template.apply`.
    pub(super) fn call_symbol(
        &mut self,
        kind: Kind,
        name: &str,
        (arguments, result): (&[Val], TypeId),
    ) -> Imported<Val> {
        let (mut values, mut types) = (Vec::new(), Vec::new());
        arguments
            .iter()
            .try_for_each(|it| self.flatten(it, &mut values))?;
        self.flat_types(result, &mut types)?;
        let op = self
            .b
            .op(kind)
            .set(Field::Callee, AttrValue::Symbol(name.into()));
        let mut results = op
            .values(Field::Arguments, values)
            .results(types)
            .finish()
            .results();
        self.assemble(result, &mut |_, _| {
            Ok(results.next().expect("each type has a result"))
        })
    }

    /// Whether the function, or any that it calls, has workgroup storage. A kernel has one copy of
    /// that however often it makes the call.
    fn has_shared_variables(&self, function: DeclId) -> bool {
        let (mut pending, mut seen) = (
            Vec::from_iter(self.ast[function].body),
            FxHashSet::default(),
        );
        while let Some(node) = pending.pop().map(|it| &self.ast[it]) {
            pending.extend(node.present_children().chain(node.callee));
            match node
                .decl
                .filter(|it| seen.insert(*it))
                .map(|it| &self.ast[it])
            {
                Some(decl) if decl.has("workgroup") => return true,
                Some(decl) => {
                    let pointed = decl.value.iter().flat_map(Constant::functions);
                    let pointed = pointed.filter(|it| seen.insert(*it));
                    pending.extend(pointed.flat_map(|it| self.ast[it].body).chain(decl.body));
                }
                None => {}
            }
        }
        false
    }

    fn must_inline(&self, id: DeclId, arguments: &[Val]) -> bool {
        let callee = &self.ast[id];
        let is_local = |value: &Val| match value {
            Val::Address(address) => (address.buffer.defining_op())
                .is_some_and(|op| op.is(Kind::BufferAlloca) && Space::of(op) == Space::Private),
            other => matches!(other, Val::Variable(_)),
        };
        let is_handle =
            |it: &Shape| matches!(it, Shape::Function | Shape::Handle(_) | Shape::View(_));
        let types = callee.parameters.iter().map(|it| self.ast[*it].ty);
        let is_running = self.body.frames.iter().any(|it| it.function == id);
        callee.body.is_some()
            && (callee.is_builtin
                || callee.has_this
                || callee.captures.is_some()
                || self.body.is_launch_region
                || types
                    .chain([callee.ty])
                    .any(|it| self.holds(it, &is_handle))
                || !(is_running || callee.has("noinline"))
                    && arguments.iter().any(|it| it.any(&is_local))
                || self.has_shared_variables(id))
    }

    pub(super) fn inline(
        &mut self,
        id: DeclId,
        object: Option<(Place, TypeId)>,
        arguments: Vec<Val>,
    ) -> Imported<Val> {
        let callee = &self.ast[id];
        if self.body.frames.iter().any(|it| it.function == id) {
            return Err(self.error(format!(
                "'{}' calls itself, and must be inlined",
                callee.name
            )));
        }
        if callee.body.is_none() {
            return Err(self.error(format!("'{}' has no definition", callee.name)));
        }
        if object.is_none() && callee.captures.as_ref().is_some_and(|it| !it.is_empty()) {
            return Err(self.error("a lambda that captures cannot have a 'this' parameter"));
        }
        self.check_helper(id)?;
        self.run(id, Some(self.b.loc), object, arguments)
    }

    /// Builds the statements of a function here, and gives its result.
    pub(super) fn run(
        &mut self,
        id: DeclId,
        call: Option<loom_dialects::Loc>,
        object: Option<(Place, TypeId)>,
        arguments: Vec<Val>,
    ) -> Imported<Val> {
        let function = &self.ast[id];
        let is_void = self.ast[function.ty].kind == TypeKind::Void;
        self.scoped(|this| {
            let frame = Frame {
                function: id,
                this: object
                    .as_ref()
                    .map_or(Ok(Val::Unset), |it| this.pointer_to(&it.0))?,
                block: this.b.block(),
                is_skipping: this.add_flag("skipping"),
                has_returned: this.add_flag("returned"),
                result: this.add_slot(
                    Origin::Control,
                    "result",
                    if is_void { Val::void() } else { Val::Unset },
                ),
                targets: Vec::new(),
                call,
            };
            let result = frame.result;
            this.body.frames.push(frame);
            for (parameter, argument) in function.parameters.iter().zip(arguments) {
                this.bind(*parameter, argument)?;
            }
            if let Some((object, ty)) = &object {
                this.open_object(id, (object, *ty))?;
            }
            this.optional(function.body)?;
            this.body.frames.pop();
            match this.body.values[result].clone() {
                // It never returns, or it is `main`.
                Val::Unset => this.zero(function.ty),
                value => Ok(value),
            }
        })
    }

    /// Binds what a lambda has captured, or runs the member initializers of a constructor.
    fn open_object(&mut self, id: DeclId, object: (&Place, TypeId)) -> Imported {
        let function = &self.ast[id];
        for (index, capture) in function.captures.iter().flatten().enumerate() {
            let (place, ty) = (self.member(object, index)?, self.parts(object.1)?[index].0);
            match capture {
                Some(variable) => self.body.bindings.push((*variable, place)),
                None if self.ast[ty].kind == TypeKind::Pointer => {
                    self.frame().this = self.load(&place, ty)?
                }
                None => self.frame().this = self.pointer_to(&place)?,
            }
        }
        for (path, initializer) in &function.initializers {
            let whole = (object.0.clone(), object.1);
            let (place, ty) =
                (path.iter()).try_fold(whole, |(place, ty), it| self.part((&place, ty), *it))?;
            self.scoped(|this| this.initialize(&place, ty, *initializer))?;
        }
        Ok(())
    }
}
