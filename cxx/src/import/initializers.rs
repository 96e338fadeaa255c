//! Initializes an object where it lies.

use super::{Imported, Importer, Place, Val, types::Shape};
use crate::ast::{Constant, DeclId, Node, NodeId, TypeId, TypeKind};
use loom_dialects::Scalar;

/// More bytes than this are zeroed as a block, and not value by value.
const MOST_SEPARATE_BYTES: i64 = 1024;

impl Importer<'_> {
    /// Whether the initializer is a default constructor that does nothing.
    pub(super) fn is_trivial_construction(&self, id: NodeId) -> bool {
        let node = &self.ast[id];
        node.kind == "Construct"
            && node.decl.is_none()
            && node.children.is_empty()
            && node.op.is_empty()
    }

    /// Whether it is `std::pair`'s default constructor, which workgroup storage goes without.
    pub(super) fn is_empty_pair(&self, id: NodeId) -> bool {
        let node = &self.ast[id];
        let is_pair = |it: DeclId| self.ast[it].is_builtin && self.ast[it].name == "pair";
        node.kind == "Construct" && node.children.is_empty() && node.decl.is_some_and(is_pair)
    }

    fn is_zeros(&self, id: NodeId) -> bool {
        let node = &self.ast[id];
        match node.kind.as_str() {
            "ImplicitValueInitExpr" => true,
            "Constant" => matches!(node.value, Some(Constant::Int(0) | Constant::Float(0))),
            "InitListExpr" => node
                .present_children()
                .chain(node.filler)
                .all(|it| self.is_zeros(it)),
            _ => false,
        }
    }

    fn clear(&mut self, place: &Place, ty: TypeId) -> Imported {
        match (place, self.ast[ty].size) {
            (Place::Memory(address, _), size) if size > MOST_SEPARATE_BYTES => {
                let (zero, size) = (self.zero_of(&Scalar::I8.into()), self.index(size));
                self.fill(*address, zero, size);
                Ok(())
            }
            _ => {
                let zero = self.zero(ty)?;
                self.store(place, ty, zero)
            }
        }
    }

    pub(super) fn initialize(&mut self, place: &Place, ty: TypeId, id: NodeId) -> Imported {
        let node = &self.ast[id];
        let shape = self.shape(ty)?;
        let is_aggregate = matches!(
            shape,
            Shape::Array(..) | Shape::Record(_) | Shape::Union(..)
        );
        self.at(id, |this| {
            let value = match (node.kind.as_str(), node.op.as_str()) {
                _ if this.ast[ty].kind == TypeKind::Reference => this.reference(id)?,
                _ if is_aggregate && this.is_zeros(id) => return this.clear(place, ty),
                ("Cast", "NoOp" | "ConstructorConversion")
                | ("CXXDefaultInitExpr", _)
                | ("InitListExpr", "string") => return this.initialize(place, ty, node.child(0)),
                ("Construct", _) => return this.construct(place, ty, node),
                ("InitListExpr", _) if is_aggregate => return this.list(place, ty, node),
                ("StringLiteral", _) => {
                    let units = node.path.iter().chain(&[0]);
                    let units = Constant::List(units.map(|it| Constant::Int(*it as i64)).collect());
                    this.constant_value(&units, ty)?
                }
                _ => this.value(id)?,
            };
            this.store(place, ty, value)
        })
    }

    fn construct(&mut self, place: &Place, ty: TypeId, node: &Node) -> Imported {
        if node.op == "zeroed" {
            self.clear(place, ty)?;
        }
        match (node.decl, self.shape(ty)?) {
            (Some(_), Shape::Array(..)) => (0..self.parts(ty)?.len()).try_for_each(|index| {
                let (place, element) = self.part((place, ty), index)?;
                self.construct(&place, element, node)
            }),
            (Some(constructor), _) => {
                let children = Vec::from_iter(node.present_children());
                let arguments = self.arguments(constructor, &children)?;
                self.inline(constructor, Some((place.clone(), ty)), arguments)
                    .map(drop)
            }
            // A trivial constructor copies its argument, if it has one.
            (None, _) => node.present_children().try_for_each(|source| {
                let value = self.value(source)?;
                self.store(place, ty, value)
            }),
        }
    }

    fn list(&mut self, place: &Place, ty: TypeId, node: &Node) -> Imported {
        let is_union = matches!(self.shape(ty)?, Shape::Union(..));
        let has_zero_filler = node.filler.is_some_and(|it| self.is_zeros(it));
        if is_union || has_zero_filler {
            self.clear(place, ty)?;
        }
        let mut initializers = node.children.clone();
        if node.filler.is_some() && !has_zero_filler {
            initializers.resize(self.parts(ty)?.len(), node.filler);
        }
        for (index, initializer) in initializers.into_iter().enumerate() {
            let Some(initializer) = initializer.or(node.filler) else {
                continue;
            };
            let index = if is_union { node.path[0] } else { index };
            let (part, part_type) = self.part((place, ty), index)?;
            if self.ast[initializer].kind != "CXXDefaultInitExpr" {
                self.initialize(&part, part_type, initializer)?;
                continue;
            }
            // In a member's default initializer, `this` is the object that is being made.
            let this: Val = self.pointer_to(place)?;
            let outer = std::mem::replace(&mut self.frame().this, this);
            self.initialize(&part, part_type, initializer)?;
            self.frame().this = outer;
        }
        Ok(())
    }
}
