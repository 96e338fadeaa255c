//! Variables and temporaries: where they live, and reading and writing the places in them.

use super::{
    Address, Imported, Importer, Origin, Path, Place, Slot, Val,
    emit::{named, term},
    types::Shape,
};
use crate::ast::{Ast, Constant, DeclId, NodeId, TypeId, TypeKind};
use loom_dialects::{Field, Kind, Trait};
use rustc_hash::FxHashSet;

/// A record with a longer array than this starts in memory.
const LONGEST_HELD_ARRAY: i64 = 64;

/// The variables that are used other than by reading them whole.
pub fn written(ast: &Ast) -> FxHashSet<DeclId> {
    let users = ast.nodes.iter().filter(|it| !it.is_cast("LValueToRValue"));
    let used = users
        .flat_map(|it| it.present_children())
        .map(|it| &ast[it]);
    (used
        .filter(|it| it.kind == "DeclRefExpr")
        .flat_map(|it| it.decl))
    .collect()
}

fn replaced(whole: &Val, members: &[usize], part: Val) -> Val {
    match (whole, members) {
        (Val::List(parts), [first, rest @ ..]) => {
            let mut parts = parts.to_vec();
            parts[*first] = replaced(&parts[*first], rest, part);
            Val::List(parts.into())
        }
        _ => part,
    }
}

impl<'a> Importer<'a> {
    /// Runs `work`, and then ends the lives of the variables and temporaries that it made.
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Imported<T>) -> Imported<T> {
        let (slots, bindings) = (self.body.slots.len(), self.body.bindings.len());
        let result = work(self)?;
        self.body.slots.truncate(slots);
        self.body.values.truncate(slots);
        self.body.bindings.truncate(bindings);
        Ok(result)
    }

    pub(super) fn add_slot(&mut self, origin: Origin, name: &'a str, value: Val) -> usize {
        self.body.slots.push(Slot {
            origin,
            name,
            is_frozen: false,
        });
        self.body.values.push(value);
        self.body.slots.len() - 1
    }

    /// A new object. In a slot it starts as zeros, which stand for what is not initialized.
    pub(super) fn allocate(&mut self, origin: Origin, ty: TypeId) -> Imported<Place> {
        let (name, align) = match origin {
            Origin::Variable(decl) => (self.ast[decl].name.as_str(), self.ast[decl].align),
            _ => ("", self.ast[ty].align),
        };
        let is_bulky = matches!(self.shape(ty)?, Shape::Array(..))
            || self.holds(ty, &|it| {
                matches!(it, Shape::Array(_, LONGEST_HELD_ARRAY..))
            });
        if self.in_memory.contains(&origin) || is_bulky && self.is_storable(ty) {
            let bytes = self.index(self.ast[ty].size);
            return Ok(self.storage(origin, "private", (bytes, align), name));
        }
        let zero = self.zero(ty)?;
        Ok(Place::Variable(Path {
            slot: self.add_slot(origin, name, zero),
            origin,
            members: Vec::new(),
        }))
    }

    pub(super) fn temporary(&mut self, id: NodeId, ty: TypeId, value: Val) -> Imported<Place> {
        let place = self.allocate(Origin::Temporary(id), ty)?;
        self.store(&place, ty, value)?;
        Ok(place)
    }

    /// Gives a parameter or a variable its first value.
    pub(super) fn bind(&mut self, decl: DeclId, value: Val) -> Imported {
        let ty = self.ast[decl].ty;
        let place = if self.ast[ty].kind == TypeKind::Reference {
            self.dereference(&value, self.ast[ty].inner)
        } else {
            let place = self.allocate(Origin::Variable(decl), ty)?;
            self.store(&place, ty, value)?;
            self.freeze(decl, &place);
            place
        };
        self.body.bindings.push((decl, place));
        Ok(())
    }

    fn freeze(&mut self, decl: DeclId, place: &Place) {
        if let Place::Variable(path) = place {
            self.body.slots[path.slot].is_frozen = !self.written.contains(&decl);
        }
    }

    /// A declaration in a function.
    pub(super) fn declare(&mut self, id: DeclId, initializer: Option<NodeId>) -> Imported {
        let decl = &self.ast[id];
        self.check_attributes(&decl.attributes, &["workgroup"], "a local variable")?;
        let is_trivial = |it: NodeId| self.is_trivial_construction(it) || self.is_empty_pair(it);
        if decl.has("workgroup") && !initializer.or(decl.body).is_none_or(is_trivial) {
            return Err(self.error("workgroup storage cannot have an initializer"));
        }
        if decl.is_static || decl.has("workgroup") {
            return Ok(());
        }
        if let (TypeKind::Reference, Some(initializer)) = (self.ast[decl.ty].kind, initializer) {
            let reference = self.reference(initializer)?;
            return self.bind(id, reference);
        }
        if let Some(Constant::Function(function)) = decl.value {
            return self.bind(id, Val::Function(Some(function)));
        }
        let place = self.allocate(Origin::Variable(id), decl.ty)?;
        self.body.bindings.push((id, place.clone()));
        if let Some(initializer) = initializer {
            self.scoped(|this| this.initialize(&place, decl.ty, initializer))?;
        }
        self.freeze(id, &place);
        Ok(())
    }

    /// The object that the expression `user` names.
    pub(super) fn variable(&mut self, id: DeclId, user: NodeId) -> Imported<Place> {
        if let Some((_, place)) = self.body.bindings.iter().rfind(|it| it.0 == id) {
            return Ok(place.clone());
        }
        let decl = &self.ast[id];
        let name = &decl.name;
        if decl.qualified.is_some() {
            return Err(self.error(format!("the function '{name}' can only be called")));
        }
        let allowed = ["workgroup", "config", "op", "device"];
        self.check_attributes(&decl.attributes, &allowed, "a variable")?;
        let is_constant = self.ast[decl.ty].is_const;
        let value = match &decl.value {
            _ if decl.has("workgroup") => return self.shared(id),
            _ if decl.has("op") => self.query(decl)?,
            _ if decl.has("config") => Val::One(self.config_variable(id)?),
            Some(value) if is_constant => {
                let origin = Origin::Variable(id);
                if self.holds(decl.ty, &|it| matches!(it, Shape::Array(..)))
                    && !self.holds(decl.ty, &|it| matches!(it, Shape::Function))
                    || decl.is_static && self.in_memory.contains(&origin)
                {
                    return self.read_only(origin, value, decl.ty);
                }
                let value = self.constant_value(value, decl.ty)?;
                if decl.is_static {
                    let place = self.allocate(origin, decl.ty)?;
                    return self.store(&place, decl.ty, value).map(|()| place);
                }
                value
            }
            _ => {
                let why = match (decl.is_static, is_constant) {
                    (true, false) => "it is global and not const; pass a pointer instead",
                    (true, true) => "it has no constant value that can be imported",
                    (false, _) => "a jump passes its declaration",
                };
                let error = self.error(format!("cannot use '{name}': {why}"));
                return Err(error.with_note(self.ast.span(decl.at), "it is declared here"));
            }
        };
        self.temporary(user, decl.ty, value)
    }

    /// Notes that an object needs memory, and gives an address to finish this attempt with.
    pub(super) fn spill(&mut self, path: &Path) -> Address {
        self.body.is_stale |= self.in_memory.insert(path.origin);
        Address {
            buffer: self.zero_of(&loom_dialects::Ty::Buffer),
            offset: self.index(0),
        }
    }

    pub(super) fn dereference(&self, pointer: &Val, pointee: TypeId) -> Place {
        match pointer {
            Val::Address(address) => Place::Memory(*address, self.ast[pointee].align.max(1)),
            Val::Variable(path) => Place::Variable(path.clone()),
            Val::Either(condition, sides) => {
                let sides = sides.each_ref().map(|it| self.dereference(it, pointee));
                Place::Either(*condition, sides.into())
            }
            _ => unreachable!("the value is a pointer"),
        }
    }

    pub(super) fn pointer_to(&mut self, place: &Place) -> Imported<Val> {
        match place {
            Place::Variable(path) => Ok(Val::Variable(path.clone())),
            Place::Memory(address, _) => Ok(Val::Address(*address)),
            Place::Either(condition, sides) => {
                let sides = [self.pointer_to(&sides[0])?, self.pointer_to(&sides[1])?];
                Ok(Val::Either(*condition, sides.into()))
            }
            Place::Lanes(..) => Err(self.error("a lane of a vector has no address")),
        }
    }

    /// A member or an element of an object of type `whole`, and its type.
    pub(super) fn part(
        &mut self,
        (place, whole): (&Place, TypeId),
        index: usize,
    ) -> Imported<(Place, TypeId)> {
        let shape = self.shape(whole)?;
        let (ty, offset) = match (&shape, self.ast[whole].decl) {
            (Shape::Array(element, _), _) => (*element, index as i64 * self.ast[*element].size),
            (Shape::Record(_) | Shape::Union(..), Some(record)) => {
                let member = &self.ast[record].members[index];
                (member.ty, member.offset)
            }
            _ => return Err(self.error(format!("'{}' has no members", self.ast[whole].name))),
        };
        let part = match place {
            Place::Variable(path) if !matches!(shape, Shape::Union(..)) => {
                let mut path = path.clone();
                path.members.push(index);
                Place::Variable(path)
            }
            Place::Either(condition, sides) => {
                let [yes, no] = sides.each_ref().map(|it| self.part((it, whole), index));
                Place::Either(*condition, [yes?.0, no?.0].into())
            }
            _ => self.inside(place, offset)?,
        };
        Ok((part, ty))
    }

    fn held(&mut self, path: &Path) -> Imported<&Val> {
        let is_alive = (self.body.slots.get(path.slot)).is_some_and(|it| it.origin == path.origin);
        // A temporary outlives the arm of a `?:` that made it, and a global outlives any slot.
        let may_outlive = match path.origin {
            Origin::Variable(decl) => self.ast[decl].is_static,
            Origin::Temporary(_) => true,
            Origin::Control => false,
        };
        if may_outlive && !is_alive {
            self.spill(path);
        }
        let whole = self.body.values.get(path.slot).filter(|_| is_alive);
        let whole =
            whole.ok_or_else(|| self.error("an object is used after its life has ended"))?;
        (path.members.iter()).try_fold(whole, |value, index| {
            let part = match value {
                Val::List(parts) => parts.get(*index),
                _ => None,
            };
            part.ok_or_else(|| self.error("the access is outside the object"))
        })
    }

    pub(super) fn load(&mut self, place: &Place, ty: TypeId) -> Imported<Val> {
        match place {
            Place::Variable(path) => {
                self.body.reads.iter_mut().for_each(|it| it.push(path.slot));
                match self.held(path)?.clone() {
                    Val::Unset => Err(self.error("a value is used before it is initialized")),
                    value => Ok(value),
                }
            }
            Place::Memory(..) => self.load_memory(place, ty, self.ast[ty].is_volatile),
            Place::Either(condition, sides) => self.choose(*condition, &mut |this, holds| {
                this.load(&sides[usize::from(!holds)], ty)
            }),
            Place::Lanes(vector, vector_type, lanes) => {
                let vector = self.load(vector, *vector_type)?.one();
                let lanes = Vec::from_iter(lanes.iter().map(|it| self.extract(vector, *it)));
                Ok(Val::One(match self.number_type(ty)? {
                    number if number.lanes.is_some() => self.vector_of(&lanes, number),
                    _ => lanes[0],
                }))
            }
        }
    }

    pub(super) fn store(&mut self, place: &Place, ty: TypeId, value: Val) -> Imported {
        match place {
            Place::Variable(path) => {
                self.held(path)?;
                let value = self.settled(value);
                self.give_name(&value, self.body.slots[path.slot].name);
                let whole = &mut self.body.values[path.slot];
                *whole = replaced(whole, &path.members, value);
                Ok(())
            }
            Place::Memory(..) => self.store_memory(place, (ty, self.ast[ty].is_volatile), &value),
            Place::Either(condition, sides) => self.branch(*condition, &mut |this, holds| {
                this.store(&sides[usize::from(!holds)], ty, value.clone())
            }),
            Place::Lanes(vector, vector_type, lanes) => {
                let values = match lanes.len() {
                    1 => vec![value.one()],
                    _ => self.lanes_of(value.one()),
                };
                if let Place::Memory(..) | Place::Either(..) = **vector {
                    // The other lanes may be another invocation's to write.
                    return lanes.iter().zip(values).try_for_each(|(lane, value)| {
                        let (lane, element) = self.lane_in_memory(vector, *vector_type, *lane)?;
                        let is_volatile = self.ast[*vector_type].is_volatile;
                        self.store_memory(&lane, (element, is_volatile), &Val::One(value))
                    });
                }
                let old = self.load(vector, *vector_type)?.one();
                let new = lanes.iter().zip(values).fold(old, |whole, (lane, value)| {
                    let op = self.start(Kind::VectorInsert, &[value, whole]);
                    (op.terms(Field::Indices, &[term(*lane)])).finish_as(&old.ty())
                });
                self.store(vector, *vector_type, Val::One(new))
            }
        }
    }

    /// Names a value after the first variable that holds it.
    fn give_name(&self, value: &Val, name: &str) {
        let (Val::One(value) | Val::Address(Address { offset: value, .. })) = value else {
            return;
        };
        let is_own =
            |op: &loom_dialects::Op| op.result_count() == 1 && !op.has(Trait::ConstantLike);
        let is_builtin =
            (self.body.frames.last()).is_some_and(|it| self.ast[it.function].is_builtin);
        if let Some(op) = value.defining_op().filter(is_own)
            && !(name.is_empty() || is_builtin)
            && value.name().is_none()
        {
            op.set_loc(named(op.loc(), &[name]));
        }
    }
}
