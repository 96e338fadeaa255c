//! Expressions, as values and as objects.

use super::{
    Imported, Importer, Origin, Place, Val,
    arithmetic::is_comparison,
    emit::known,
    types::{Number, Shape},
};
use crate::ast::{Constant, Decl, Node, NodeId, TypeKind};
use loom_dialects::{Diagnostic, Kind, Value};

impl Importer<'_> {
    pub(super) fn unsupported(&self, node: &Node) -> Diagnostic {
        self.error(match node.kind.as_str() {
            "GotoStmt" | "IndirectGotoStmt" => "'goto' is not supported".into(),
            "LambdaInvokerStmt" => "a lambda cannot become a pointer to a function".into(),
            "CXXNewExpr" | "CXXDeleteExpr" => "'new' and 'delete' are not supported".into(),
            "BinaryConditionalOperator" => "'?:' needs its middle operand".into(),
            "CaseStmt" | "DefaultStmt" => "a label must stand directly in its 'switch'".into(),
            "ArrayInitLoopExpr" => {
                "copying an array by a constructor of its elements is not supported".into()
            }
            "CXXBindTemporaryExpr" => "an object with a destructor is not supported".into(),
            other => format!("this construct ({other}) is not supported"),
        })
    }

    /// Evaluates an expression for its effects.
    pub(super) fn discard(&mut self, id: NodeId) -> Imported {
        match self.ast[id].is_place {
            true if self.named_function(id).is_some() => Ok(()),
            true if self.ast[id].kind == "ConditionalOperator" => {
                let node = &self.ast[id];
                let condition = self.condition(node.child(0))?;
                self.branch(condition, &mut |this, holds| {
                    this.discard(node.child(if holds { 1 } else { 2 }))
                })
            }
            true => self.place(id).map(drop),
            false => self.value(id).map(drop),
        }
    }

    /// A pointer to the object of an expression.
    pub(super) fn reference(&mut self, id: NodeId) -> Imported<Val> {
        let place = self.place(id)?;
        self.at(id, |this| this.pointer_to(&place))
    }

    /// The value of an expression, or of its object.
    pub(super) fn value(&mut self, id: NodeId) -> Imported<Val> {
        self.at(id, |this| this.value_here(id))
    }

    fn value_here(&mut self, id: NodeId) -> Imported<Val> {
        let node = &self.ast[id];
        match (node.kind.as_str(), node.op.as_str()) {
            // These choose a value even where C++ chooses an object, which would need memory.
            ("ConditionalOperator", _) => self.conditional(node, Self::value),
            ("Cast", "NoOp") => self.value(node.child(0)),
            ("BinaryOperator", ",") => {
                self.discard(node.child(0))?;
                self.value(node.child(1))
            }
            ("BinaryOperator", "=") | ("CompoundAssignOperator", _) => Ok(self.assign(node)?.1),
            ("ArraySubscriptExpr", _)
                if self.ast[node.child(0)].is_cast("ArrayToPointerDecay")
                    && (!self.is_storable(node.ty)
                        || self.is_beside_pointer(self.ast[node.child(0)].child(0))) =>
            {
                self.selected_element(node)
            }
            _ if node.is_place => {
                let place = self.place_here(id)?;
                self.load(&place, node.ty)
            }
            ("Constant", _) => {
                self.constant_value(node.value.as_ref().expect("it has a value"), node.ty)
            }
            ("Cast", _) => self.cast(id),
            ("UnaryOperator", _) => self.unary(node),
            ("BinaryOperator", _) => self.binary(node),
            ("Call", _) => self.call(node),
            ("AtomicExpr", _) => self.atomic(node),
            ("StmtExpr", _) => self.statement_expression(node.child(0)),
            ("ShuffleVectorExpr", _) => self.shuffle(node),
            ("ConvertVectorExpr", _) => {
                let from = self.number_type(self.ast[node.child(0)].ty)?;
                let value = self.value(node.child(0))?.one();
                Ok(Val::One(self.convert(
                    value,
                    from,
                    self.number_type(node.ty)?,
                )))
            }
            ("CXXThisExpr", _) => Ok(self.frame().this.clone()),
            ("CXXDefaultInitExpr" | "CompoundLiteralExpr", _) => self.value(node.child(0)),
            ("ImplicitValueInitExpr" | "CXXScalarValueInitExpr" | "CXXNullPtrLiteralExpr", _) => {
                self.zero(node.ty)
            }
            ("CXXStdInitializerListExpr", _) => {
                let (array, ty) = (self.place(node.child(0))?, self.ast[node.child(0)].ty);
                let first = Val::Address(self.located(&array)?.0);
                let count = self.number_type(self.parts(node.ty)?[1].0)?;
                let count = Val::One(self.integer(self.ast[ty].count, count));
                Ok(Val::List([first, count].into()))
            }
            ("InitListExpr", _) if matches!(self.shape(node.ty)?, Shape::Number(_)) => {
                self.braced_number(node)
            }
            ("InitListExpr" | "Construct" | "StringLiteral", _) => self.scoped(|this| {
                let place = this.allocate(Origin::Temporary(id), node.ty)?;
                this.initialize(&place, node.ty, id)?;
                this.load(&place, node.ty)
            }),
            ("MemberExpr" | "ArraySubscriptExpr" | "ExtVectorElementExpr" | "DeclRefExpr", _) => {
                let place = self.designated(id)?;
                self.load(&place, node.ty)
            }
            _ => Err(self.unsupported(node)),
        }
    }

    /// The object of an expression, or a temporary that holds its value.
    pub(super) fn place(&mut self, id: NodeId) -> Imported<Place> {
        self.at(id, |this| match this.ast[id].is_place {
            true => this.place_here(id),
            false => this.materialize(id, id),
        })
    }

    fn materialize(&mut self, id: NodeId, initializer: NodeId) -> Imported<Place> {
        let ty = self.ast[id].ty;
        let place = self.allocate(Origin::Temporary(id), ty)?;
        self.initialize(&place, ty, initializer)?;
        Ok(place)
    }

    fn place_here(&mut self, id: NodeId) -> Imported<Place> {
        let node = &self.ast[id];
        let pointer = match (node.kind.as_str(), node.op.as_str()) {
            ("Cast", _) => return self.cast_place(node),
            ("UnaryOperator", "++" | "--") => return Ok(self.step(node)?.0),
            ("BinaryOperator", "=") | ("CompoundAssignOperator", _) => {
                return Ok(self.assign(node)?.0);
            }
            ("BinaryOperator", ",") => {
                self.discard(node.child(0))?;
                return self.place(node.child(1));
            }
            ("MaterializeTemporaryExpr" | "CompoundLiteralExpr", _) => {
                return self.materialize(id, node.child(0));
            }
            ("CXXDefaultInitExpr", _) => return self.place(node.child(0)),
            ("StringLiteral", _) => {
                let units = node.path.iter().chain(&[0]);
                let units = Constant::List(units.map(|it| Constant::Int(*it as i64)).collect());
                return self.read_only(Origin::Temporary(id), &units, node.ty);
            }
            ("UnaryOperator", "*") => self.value(node.child(0))?,
            ("Call", _) => self.call(node)?,
            ("ConditionalOperator", _) => self.conditional(node, Self::reference)?,
            _ => return self.designated(id),
        };
        Ok(self.dereference(&pointer, node.ty))
    }

    /// The object before a `.` or a `->`, and its type.
    pub(super) fn object(&mut self, id: NodeId) -> Imported<(Place, crate::ast::TypeId)> {
        let ty = &self.ast[self.ast[id].ty];
        if ty.kind != TypeKind::Pointer {
            return Ok((self.place(id)?, self.ast[id].ty));
        }
        let pointer = self.value(id)?;
        Ok((self.dereference(&pointer, ty.inner), ty.inner))
    }

    /// A variable, or a part of an object.
    fn designated(&mut self, id: NodeId) -> Imported<Place> {
        let node = &self.ast[id];
        match (node.kind.as_str(), node.decl) {
            ("DeclRefExpr", Some(decl)) => self.variable(decl, id),
            ("MemberExpr", Some(decl)) => {
                self.discard(node.child(0))?;
                self.variable(decl, id)
            }
            ("MemberExpr", None) => {
                let (whole, ty) = self.object(node.child(0))?;
                self.member((&whole, ty), node.path[0])
            }
            ("ArraySubscriptExpr", _) => self.subscripted(node),
            ("ExtVectorElementExpr", _) => {
                let (vector, ty) = self.object(node.child(0))?;
                let lanes = node.path.iter().map(|it| self.index(*it as i64)).collect();
                Ok(Place::Lanes(vector.into(), ty, lanes))
            }
            _ => Err(self.unsupported(node)),
        }
    }

    /// A member, or what it refers to.
    pub(super) fn member(
        &mut self,
        whole: (&Place, crate::ast::TypeId),
        index: usize,
    ) -> Imported<Place> {
        let (place, ty) = self.part(whole, index)?;
        if self.ast[ty].kind != TypeKind::Reference {
            return Ok(place);
        }
        let reference = self.load(&place, ty)?;
        Ok(self.dereference(&reference, self.ast[ty].inner))
    }

    fn subscripted(&mut self, node: &Node) -> Imported<Place> {
        let (base, index) = (node.child(0), node.child(1));
        if self.ast[self.ast[index].ty].kind == TypeKind::Pointer {
            let (count, pointer) = (self.subscript(base)?, self.value(index)?);
            let element = self.offset_pointer(&pointer, count, node.ty);
            return Ok(self.dereference(&element, node.ty));
        }
        let ty = self.ast[base].ty;
        if self.ast[ty].kind == TypeKind::Vector {
            let (vector, lane) = (self.place(base)?, self.subscript(index)?);
            return match vector {
                Place::Memory(..) => Ok(self.lane_in_memory(&vector, ty, lane)?.0),
                _ => Ok(Place::Lanes(vector.into(), ty, vec![lane])),
            };
        }
        if !self.ast[base].is_cast("ArrayToPointerDecay") {
            let (pointer, count) = (self.value(base)?, self.subscript(index)?);
            let element = self.offset_pointer(&pointer, count, node.ty);
            return Ok(self.dereference(&element, node.ty));
        }
        // An array, unlike a pointer, knows its own alignment, and may be in a slot.
        let array = self.ast[base].child(0);
        let (place, ty, count) = (
            self.place(array)?,
            self.ast[array].ty,
            self.subscript(index)?,
        );
        match known(count).filter(|it| (0..self.ast[ty].count).contains(it)) {
            Some(index) => Ok(self.part((&place, ty), index as usize)?.0),
            None => self.element(&place, count, self.ast[node.ty].size),
        }
    }

    /// Whether an expression names a member of a variable that cannot be in memory.
    fn is_beside_pointer(&self, mut id: NodeId) -> bool {
        while self.ast[id].kind == "MemberExpr" && self.ast[id].decl.is_none() {
            let (member, base) = (&self.ast[id], self.ast[id].child(0));
            // What a pointer or a reference leads to is another object.
            let is_part = |record: &Decl| {
                self.ast[record.members[member.path[0]].ty].kind != TypeKind::Reference
            };
            if !matches!(self.shape(self.ast[base].ty), Ok(Shape::Record(record)) if is_part(record))
            {
                return false;
            }
            id = base;
        }
        let whole = &self.ast[id];
        let binding = self
            .body
            .bindings
            .iter()
            .rfind(|it| Some(it.0) == whole.decl);
        whole.kind == "DeclRefExpr"
            && self.ast[whole.ty].kind == TypeKind::Record
            && matches!(binding, Some((_, Place::Variable(_))))
            && !self.is_storable(whole.ty)
    }

    /// Reads an array that cannot be in memory, such as one of pointers, by choosing an element.
    fn selected_element(&mut self, node: &Node) -> Imported<Val> {
        let array = self.ast[node.child(0)].child(0);
        let (whole, position) = match self.is_beside_pointer(array) {
            // The subscript may change the array.
            true => {
                let position = self.subscript(node.child(1))?;
                (self.value(array)?, position)
            }
            false => (self.value(array)?, self.subscript(node.child(1))?),
        };
        let Val::List(elements) = &whole else {
            unreachable!("an array is a list");
        };
        let mut chosen = elements
            .first()
            .map_or_else(|| self.zero(node.ty), |it| Ok(it.clone()))?;
        for (number, element) in elements.iter().enumerate().skip(1) {
            let number = self.index(number as i64);
            let is_wanted = self.compare("eq", position, number);
            let arm = &mut |_: &mut Self, holds: bool| {
                Ok(Val::clone(if holds { element } else { &chosen }))
            };
            chosen = self.choose(is_wanted, arm)?;
        }
        Ok(chosen)
    }

    pub(super) fn conditional(
        &mut self,
        node: &Node,
        evaluate: fn(&mut Self, NodeId) -> Imported<Val>,
    ) -> Imported<Val> {
        let condition = self.condition(node.child(0))?;
        if condition.ty().as_vector().is_none() {
            return self.choose(condition, &mut |this, holds| {
                evaluate(this, node.child(if holds { 1 } else { 2 }))
            });
        }
        // The two kinds of vector disagree on which other lanes count as true.
        if !is_comparison(&self.ast[node.child(0)]) {
            return Err(self.error("the condition of a '?:' on vectors must be a comparison"));
        }
        let (yes, no) = (
            self.value(node.child(1))?.one(),
            self.value(node.child(2))?.one(),
        );
        let op = self.start(Kind::VectorSelect, &[condition, yes, no]);
        Ok(Val::One(op.finish_as(&yes.ty())))
    }

    /// A scalar or a vector in braces.
    fn braced_number(&mut self, node: &Node) -> Imported<Val> {
        let (number, mut lanes) = (self.number_type(node.ty)?, Vec::new());
        for child in node.present_children() {
            match self.value(child)?.one() {
                vector if vector.ty().as_vector().is_some() => lanes.extend(self.lanes_of(vector)),
                scalar => lanes.push(scalar),
            }
        }
        let zero = self.zero_of(&number.scalar.into());
        lanes.resize(number.lanes.unwrap_or(1) as usize, zero);
        Ok(Val::One(match number.lanes {
            Some(_) => self.vector_of(&lanes, number),
            None => lanes[0],
        }))
    }

    fn shuffle(&mut self, node: &Node) -> Imported<Val> {
        if node.children.len() == 2 {
            return Err(self.error("the lanes of a shuffle must be constants"));
        }
        let number = self.number_type(node.ty)?;
        let sources = [
            self.value(node.child(0))?.one(),
            self.value(node.child(1))?.one(),
        ];
        let order = node
            .present_children()
            .skip(2)
            .map(|it| self.ast.integer(it).unwrap_or(0));
        let order = Vec::from_iter(order);
        let count = self.ast[self.ast[node.child(0)].ty].count;
        if order.iter().copied().eq(0..2 * count) {
            return Ok(Val::One(self.concatenated(sources, number)));
        }
        let lanes = sources.map(|it| self.lanes_of(it)).concat();
        // -1 asks for any lane.
        let picked = Vec::from_iter(order.iter().map(|it| lanes[(*it).max(0) as usize]));
        Ok(Val::One(self.vector_of(&picked, number)))
    }

    fn concatenated(&mut self, halves: [Value; 2], whole: Number) -> Value {
        use loom_dialects::Field;
        let op = self.b.op(Kind::VectorConcat).values(Field::Values, halves);
        op.set(Field::Axis, 0).finish_as(&whole.ty())
    }
}
