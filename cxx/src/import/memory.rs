//! Objects in memory. Each access is a view of its own, at a byte of a buffer.

use super::{
    Address, Imported, Importer, Origin, Place, Val,
    emit::{known, named},
    types::{Number, Shape},
};
use crate::ast::{Constant, DeclId, TypeId};
use loom_dialects::{
    AttrValue, Diagnostic, Field, Flags, Kind, Scalar, Shaped, ShapedKind, Term, Ty, Value,
};

/// The most bytes of a constant array.
const MAX_READ_ONLY_BYTES: i64 = 256 << 20;

/// The alignment of what lies a multiple of `offset` bytes after something with this alignment.
fn aligned_after(align: i64, offset: i64) -> i64 {
    1 << (align | offset).trailing_zeros()
}

fn alignment(place: &Place) -> i64 {
    match place {
        Place::Memory(_, align) => *align,
        Place::Either(_, sides) => alignment(&sides[0]).min(alignment(&sides[1])),
        Place::Variable(_) | Place::Lanes(..) => 1,
    }
}

/// A `bool` takes a byte.
fn stored(number: Number) -> Number {
    match number.scalar {
        Scalar::I1 => number.with(Scalar::I8),
        Scalar::Index | Scalar::Offset => number.with(Scalar::I64),
        _ => number,
    }
}

/// The bits of a binary64 that a narrower float holds exactly, as that float's.
fn narrowed(bits: i64, scalar: Scalar) -> i64 {
    let value = f64::from_bits(bits as u64);
    let single = i64::from((value as f32).to_bits());
    match scalar {
        Scalar::F32 => single,
        Scalar::BF16 => single >> 16,
        Scalar::F16 => {
            let magnitude = match value.abs() {
                small if small < 2f64.powi(-14) => (small * 2f64.powi(24)) as i64,
                finite if finite.is_finite() => ((single & 0x7fff_ffff) >> 13) - (112 << 10),
                _ => single >> 13 & 0x7fff,
            };
            single >> 16 & 0x8000 | magnitude
        }
        _ => bits,
    }
}

impl Importer<'_> {
    pub(super) fn is_storable(&self, ty: TypeId) -> bool {
        !self.holds(ty, &|it| {
            matches!(
                it,
                Shape::Pointer(_) | Shape::Function | Shape::Handle(_) | Shape::View(_)
            )
        })
    }

    /// The one allocation that the function has for `origin`, of an `index` of bytes.
    pub(super) fn storage(
        &mut self,
        origin: Origin,
        space: &str,
        (bytes, align): (Value, i64),
        name: &str,
    ) -> Place {
        if !self.body.storage.contains_key(&origin) {
            let outer = self.b;
            self.b = self.prologue();
            let bytes = self.cast_index(bytes, Scalar::Offset);
            self.b.loc = named(outer.loc, &[name]);
            let op = self
                .start(Kind::BufferAlloca, &[bytes])
                .set(Field::Space, space);
            let buffer = op.set(Field::Align, align.max(1)).finish_as(&Ty::Buffer);
            self.b = outer;
            self.body.storage.insert(origin, buffer);
        }
        self.start_of(self.body.storage[&origin], align)
    }

    fn start_of(&mut self, buffer: Value, align: i64) -> Place {
        let offset = self.index(0);
        Place::Memory(Address { buffer, offset }, align.max(1))
    }

    /// A `__shared__` variable. Those that are `extern` all start at one byte, and a configuration
    /// value says how many there are.
    pub(super) fn shared(&mut self, id: DeclId) -> Imported<Place> {
        /// Programs cast such storage to their widest vectors, and rely on this.
        const ALIGNMENT: i64 = 16;
        let decl = &self.ast[id];
        let align = decl.align.max(ALIGNMENT);
        if decl.is_defined {
            self.shape(decl.ty)?;
            let bytes = self.index(self.ast[decl.ty].size);
            return Ok(self.storage(
                Origin::Variable(id),
                "workgroup",
                (bytes, align),
                &decl.name,
            ));
        }
        let key = format!("{}.workgroup_bytes", self.body.name);
        let bytes = self.config(
            self.prologue(),
            &key,
            &Ty::INDEX,
            Some((0, u32::MAX.into())),
        )?;
        Ok(self.storage(Origin::Control, "workgroup", (bytes, align), &decl.name))
    }

    pub(super) fn read_only(
        &mut self,
        origin: Origin,
        value: &Constant,
        ty: TypeId,
    ) -> Imported<Place> {
        let (size, align) = (self.ast[ty].size, self.ast[ty].align.max(1));
        if size > MAX_READ_ONLY_BYTES {
            return Err(self.error(format!("a constant of {size} bytes is too large")));
        }
        if !self.body.storage.contains_key(&origin) {
            let mut bytes = vec![0; size as usize];
            self.write_bytes(value, ty, &mut bytes)?;
            let op = self
                .prologue()
                .op(Kind::BufferConstant)
                .set(Field::Align, align);
            let buffer = op
                .set(Field::Data, AttrValue::Bytes(bytes))
                .finish_as(&Ty::Buffer);
            self.body.storage.insert(origin, buffer);
        }
        Ok(self.start_of(self.body.storage[&origin], align))
    }

    fn write_bytes(&self, value: &Constant, id: TypeId, bytes: &mut [u8]) -> Imported {
        let ty = &self.ast[id];
        let bits = match (self.shape(id)?, value) {
            (Shape::Number(_), Constant::Int(bits)) => *bits,
            (Shape::Number(number), Constant::Float(bits)) => narrowed(*bits, number.scalar),
            (Shape::Number(_) | Shape::Array(..), Constant::List(values)) => {
                let values = values.iter().chain(values.last().into_iter().cycle());
                let elements = bytes.chunks_mut(self.ast[ty.inner].size.max(1) as usize);
                return (values.zip(elements).take(ty.count as usize))
                    .try_for_each(|(value, bytes)| self.write_bytes(value, ty.inner, bytes));
            }
            (Shape::Record(record), Constant::List(values)) => {
                return record
                    .members
                    .iter()
                    .zip(values)
                    .try_for_each(|(it, value)| {
                        self.write_bytes(value, it.ty, &mut bytes[it.offset as usize..])
                    });
            }
            _ => return Err(self.not_storable(id)),
        };
        bytes[..ty.size as usize].copy_from_slice(&bits.to_le_bytes()[..ty.size as usize]);
        Ok(())
    }

    fn not_storable(&self, ty: TypeId) -> Diagnostic {
        self.error(format!(
            "a value of type '{}' cannot be kept in memory: pointers and handles live only in \
             variables whose address is not computed with",
            self.ast[ty].name
        ))
    }

    /// The address `count` objects of `size` bytes further on. The count is an `index`.
    pub(super) fn advanced(&mut self, address: Address, count: Value, size: i64) -> Address {
        let bytes = match (size, self.index(size)) {
            (1, _) => count,
            (_, size) => self.apply(Kind::IndexMul, &[count, size]),
        };
        let offset = match (known(address.offset), known(bytes)) {
            (Some(0), _) => bytes,
            (_, Some(0)) => address.offset,
            _ => self.apply(Kind::IndexAdd, &[address.offset, bytes]),
        };
        Address { offset, ..address }
    }

    /// The address and the alignment of an object, which must then be in memory.
    pub(super) fn located(&mut self, place: &Place) -> Imported<(Address, i64)> {
        let pointer = self.pointer_to(place)?;
        let address = self.address(&pointer);
        Ok((address, alignment(place)))
    }

    /// The memory that starts `count` objects of `size` bytes into an object.
    pub(super) fn element(&mut self, place: &Place, count: Value, size: i64) -> Imported<Place> {
        let (address, align) = self.located(place)?;
        let align = aligned_after(align, size.wrapping_mul(known(count).unwrap_or(1)));
        Ok(Place::Memory(self.advanced(address, count, size), align))
    }

    pub(super) fn inside(&mut self, place: &Place, offset: i64) -> Imported<Place> {
        let offset = self.index(offset);
        self.element(place, offset, 1)
    }

    pub(super) fn lane_in_memory(
        &mut self,
        vector: &Place,
        ty: TypeId,
        lane: Value,
    ) -> Imported<(Place, TypeId)> {
        let element = self.ast[ty].inner;
        Ok((self.element(vector, lane, self.ast[element].size)?, element))
    }

    /// A view of one scalar or vector.
    pub(super) fn view_at(&mut self, place: &Place, number: Number) -> Imported<Value> {
        let (address, align) = self.located(place)?;
        let ty = Ty::Shaped(Shaped {
            kind: ShapedKind::View,
            dims: [Term::Literal(number.lanes.unwrap_or(1))]
                .into_iter()
                .collect(),
            element: number.scalar,
            attachment: None,
            align: Some(align as u64).filter(|it| *it != u64::from(number.scalar.bytes())),
        });
        let position = self.position(address);
        Ok(self.start(Kind::BufferView, &position).finish_as(&ty))
    }

    /// Stores `value`, or with none, loads.
    fn access(
        &mut self,
        place: &Place,
        (number, is_volatile): (Number, bool),
        value: Option<Value>,
    ) -> Imported<Option<Value>> {
        let held = stored(number);
        let value = value.map(|it| self.convert(it, number, held));
        let view = self.view_at(place, held)?;
        let kind = match (number.lanes, value) {
            (None, None) => Kind::ViewLoad,
            (None, Some(_)) => Kind::ViewStore,
            (Some(_), None) => Kind::VectorLoad,
            (Some(_), Some(_)) => Kind::VectorStore,
        };
        let op = (self.b.op(kind).value(Field::View, view))
            .values(Field::Value, value)
            .terms(Field::Indices, &[Term::Literal(0)])
            .flags(if is_volatile {
                Flags::VOLATILE
            } else {
                Flags::NONE
            })
            .results(value.is_none().then(|| held.ty()))
            .finish();
        Ok(op.results().next().map(|it| self.convert(it, held, number)))
    }

    /// The vector that has the bytes of a union, or of a record such as `float4`, so that one
    /// access moves it.
    fn as_vector(&self, id: TypeId) -> Imported<Option<Number>> {
        let (size, mut types) = (self.ast[id].size, Vec::new());
        let is_union = matches!(self.shape(id)?, Shape::Union(..));
        if !is_union && (size > 64 || !self.is_storable(id)) {
            return Ok(None);
        }
        self.flat_types(id, &mut types)?;
        let lanes = types.len() as i64;
        let scalar = types.first().and_then(Ty::scalar).filter(|scalar| {
            types.iter().all(|it| *it == types[0])
                && stored(Number::signed(*scalar)).scalar == *scalar
                && lanes * i64::from(scalar.bytes()) == size
                && (lanes > 1 || is_union)
        });
        Ok(scalar.map(|scalar| Number {
            lanes: Some(lanes),
            ..Number::signed(scalar)
        }))
    }

    pub(super) fn load_memory(
        &mut self,
        place: &Place,
        ty: TypeId,
        is_volatile: bool,
    ) -> Imported<Val> {
        let load = |this: &mut Self, number| {
            let loaded = this.access(place, (number, is_volatile), None)?;
            Imported::Ok(loaded.expect("a load has a result"))
        };
        match self.shape(ty)? {
            Shape::Number(number) => return load(self, number).map(Val::One),
            Shape::Function => return Err(self.unknown_function()),
            Shape::Pointer(_) => {
                return Err(self.error(format!(
                    "a value of type '{}' cannot be read from memory: a pointer must be a parameter, \
                     or a variable whose address is not computed with",
                    self.ast[ty].name
                )));
            }
            Shape::Handle(_) | Shape::View(_) => return Err(self.not_storable(ty)),
            _ => {}
        }
        let parts = self.parts(ty)?;
        if let Some(vector) = self.as_vector(ty)? {
            let whole = load(self, vector)?;
            let mut lanes = self.lanes_of(whole).into_iter();
            return self.assemble(ty, &mut |_, _| Ok(lanes.next().expect("each has a lane")));
        }
        let parts = parts.into_iter().map(|(part, offset)| {
            let place = self.inside(place, offset)?;
            self.load_memory(&place, part, is_volatile)
        });
        Ok(Val::List(parts.collect::<Imported<_>>()?))
    }

    pub(super) fn store_memory(
        &mut self,
        place: &Place,
        (ty, is_volatile): (TypeId, bool),
        value: &Val,
    ) -> Imported {
        let (number, whole) = match (self.shape(ty)?, value) {
            (Shape::Number(number), Val::One(value)) => (number, *value),
            (Shape::Pointer(_), _) if value.is_pointer() => {
                (Number::signed(Scalar::I64), self.address_bits(value))
            }
            (_, Val::List(values)) => {
                let Some(vector) = self.as_vector(ty)? else {
                    let mut parts = self.parts(ty)?.into_iter().zip(values.iter());
                    return parts.try_for_each(|((part, offset), value)| {
                        let place = self.inside(place, offset)?;
                        self.store_memory(&place, (part, is_volatile), value)
                    });
                };
                let mut lanes = Vec::new();
                self.flatten(value, &mut lanes)?;
                (vector, self.vector_of(&lanes, vector))
            }
            _ => return Err(self.not_storable(ty)),
        };
        self.access(place, (number, is_volatile), Some(whole))
            .map(drop)
    }

    /// Sets an `index` of bytes to an `i8`.
    pub(super) fn fill(&mut self, address: Address, byte: Value, count: Value) {
        let [buffer, offset] = self.position(address);
        let count = self.cast_index(count, Scalar::Offset);
        (self.b.op(Kind::BufferFill).value(Field::Value, byte))
            .value(Field::Buffer, buffer)
            .value(Field::Offset, offset)
            .value(Field::Bytes, count)
            .finish();
    }

    pub(super) fn copy(&mut self, from: Address, to: Address, count: Value) {
        let mut operands = [from, to].map(|it| self.position(it)).concat();
        operands.push(self.cast_index(count, Scalar::Offset));
        self.start(Kind::BufferCopy, &operands).finish();
    }
}
