//! Kernels: their launch regions and their parameters.

use super::{
    Address, Imported, Importer, Val,
    attributes::OF_FUNCTIONS,
    emit::{known, named},
    types::{Number, Shape},
};
use crate::ast::{DeclId, TypeId, TypeKind};
use loom_dialects::{Block, Field, Kind, Op, Scalar, Ty, Value};

const LAUNCH_ATTRIBUTES: [&str; 4] = [
    "workgroup_count",
    "workgroup_size",
    "workgroup_count_range",
    "workgroup_size_range",
];

impl Importer<'_> {
    pub(super) fn kernel(&mut self, id: DeclId, op: Op) -> Imported {
        let decl = &self.ast[id];
        let allowed = [
            &OF_FUNCTIONS[..],
            &LAUNCH_ATTRIBUTES,
            &["kernel", "flat_workgroup_size"],
        ]
        .concat();
        self.check_attributes(&decl.attributes, &allowed, "a kernel")?;
        if self.ast[decl.ty].kind != TypeKind::Void || decl.is_variadic {
            return Err(self.error("a kernel must return void, and cannot be variadic"));
        }
        self.launch_region(id, op.region(0).add_empty_block())?;
        self.open_body(op.region(1).add_empty_block(), |this| {
            let arguments = this.kernel_parameters(id)?;
            this.run(id, None, None, arguments)?;
            this.b.op(Kind::KernelReturn).finish();
            Ok(())
        })
    }

    /// The arguments of an attribute, which must be positive 32-bit numbers.
    fn extents(&self, id: DeclId, name: &str, counts: &[usize]) -> Imported<Option<Vec<i64>>> {
        self.agreed((&self.ast[id], name), |attribute| {
            let extents = self.integer_arguments(attribute)?;
            let is_ordered = counts.contains(&3) || extents.chunks(2).all(|it| it.is_sorted());
            if counts.contains(&extents.len())
                && is_ordered
                && extents.iter().all(|it| (1..=u32::MAX.into()).contains(it))
            {
                return Ok(extents);
            }
            let what = match counts.contains(&3) {
                true => "up to three positive 32-bit numbers",
                false => "positive 32-bit bounds, each least one before its greatest",
            };
            Err(self.error_at(attribute.at, format!("'loom::{name}' takes {what}")))
        })
    }

    /// The three extents of `workgroup_count` or `workgroup_size`: constants, or configuration.
    fn launch_group(&mut self, id: DeclId, name: &str, most: i64) -> Imported<Vec<Value>> {
        let fixed = self.extents(id, name, &[1, 2, 3])?;
        let ranges = self.extents(id, &format!("{name}_range"), &[6])?;
        let extent = |(index, axis): (usize, &str)| {
            let (low, high) = ranges
                .as_ref()
                .map_or((1, most), |it| (it[2 * index], it[2 * index + 1]));
            match fixed.as_ref().map(|it| it.get(index).copied().unwrap_or(1)) {
                Some(extent) if (low..=high).contains(&extent) => Ok(self.index(extent)),
                Some(extent) => {
                    Err(self.error(format!("{extent} is outside the range of '{name}.{axis}'")))
                }
                None => {
                    let key = format!("{}.{name}.{axis}", self.body.name);
                    self.config(self.b, &key, &Ty::INDEX, Some((low, high)))
                }
            }
        };
        ["x", "y", "z"]
            .into_iter()
            .enumerate()
            .map(extent)
            .collect()
    }

    /// The function of `[[loom::kernel(function)]]`.
    fn launch_function(&self, id: DeclId) -> Imported<Option<DeclId>> {
        let decl = &self.ast[id];
        let mut given = decl
            .attributes
            .iter()
            .filter(|it| it.name == "kernel" && !it.arguments.is_empty());
        let Some(attribute) = given.next() else {
            return Ok(None);
        };
        let function = self.ast.named(attribute.arguments[0]);
        let is_defined =
            |it: &DeclId| self.ast[*it].qualified.is_some() && self.ast[*it].body.is_some();
        let message = if given.any(|it| self.ast.named(it.arguments[0]) != function) {
            "conflicting 'loom::kernel' attributes"
        } else if LAUNCH_ATTRIBUTES.iter().any(|it| decl.has(it)) {
            "a kernel with a launch function takes no other launch attribute"
        } else if attribute.arguments.len() > 1 || function.filter(is_defined).is_none() {
            "the argument of 'loom::kernel' must be a function that this unit defines"
        } else {
            return Ok(function);
        };
        Err(self.error_at(attribute.at, message))
    }

    /// The extents that a launch function returns: the counts, the sizes, and perhaps a cluster's.
    fn computed_launch(&mut self, function: DeclId) -> Imported<Vec<Value>> {
        for &parameter in &self.ast[function].parameters {
            let ty = self.ast[parameter].ty;
            if !matches!(self.shape(ty)?, Shape::Number(Number { lanes: None, .. })) {
                return Err(self.error_at(
                    self.ast[parameter].at,
                    "a workload argument must be a scalar",
                ));
            }
            self.add_parameter(self.b.block(), ty, Some(parameter))?;
        }
        let (arguments, mut extents) = (self.parameters(function)?, Vec::new());
        let result = self.run(function, None, None, arguments)?;
        self.flatten(&result, &mut extents)?;
        if ![6, 9].contains(&extents.len()) || extents.iter().any(|it| it.ty() != Ty::I32) {
            let message = "a launch function must return a loom::kernel::configuration";
            return Err(self.error_at(self.ast[function].at, message));
        }
        let unsigned = Number {
            is_signed: false,
            ..Number::signed(Scalar::I32)
        };
        Ok(extents
            .into_iter()
            .map(|it| self.convert(it, unsigned, Number::INDEX))
            .collect())
    }

    fn launch_region(&mut self, id: DeclId, block: Block) -> Imported {
        let function = self.launch_function(id)?;
        let flat = self.extents(id, "flat_workgroup_size", &[2])?;
        self.open_body(block, |this| {
            this.body.is_launch_region = true;
            let most = flat.as_ref().map_or(u32::MAX.into(), |it| it[1]);
            let extents = match function {
                Some(function) => this.computed_launch(function)?,
                None => [
                    this.launch_group(id, "workgroup_count", u32::MAX.into())?,
                    this.launch_group(id, "workgroup_size", most)?,
                ]
                .concat(),
            };
            let size = extents[3..6]
                .iter()
                .try_fold(1i64, |size, it| size.checked_mul(known(*it)?));
            if let (Some(size), Some(flat)) = (size, &flat)
                && !(flat[0]..=flat[1]).contains(&size)
            {
                return Err(this.error(format!(
                    "a workgroup of {size} is outside the kernel's launch bounds"
                )));
            }
            let groups = [Field::Workgroups, Field::WorkgroupSize, Field::ClusterSize];
            let op = this.b.op(Kind::KernelLaunchConfig);
            let groups = groups.into_iter().zip(extents.chunks(3));
            groups
                .fold(op, |op, (field, extents)| {
                    op.values(field, extents.to_vec())
                })
                .finish();
            Ok(())
        })
    }

    /// Adds the arguments of a parameter, or of a part of one, and notes those that are `restrict`.
    /// A pointer is a buffer binding, a scalar is a constant, and anything else is its parts.
    fn kernel_argument(
        &mut self,
        ty: TypeId,
        name: &str,
        disjoint: &mut Vec<Value>,
    ) -> Imported<Val> {
        let add = |this: &Self, ty: Ty, name: &str| {
            (this.b.block()).add_argument(this.b.ctx().ty(&ty), named(this.b.loc, &[name]))
        };
        let numbered = |this: &Self, scalar: Scalar, count: i64| {
            Vec::from_iter((0..count).map(|it| add(this, scalar.into(), &format!("{name}_{it}"))))
        };
        let names = match self.shape(ty)? {
            Shape::Number(number) => {
                return Ok(Val::One(match number.lanes {
                    Some(count) => self.vector_of(&numbered(self, number.scalar, count), number),
                    None => add(self, number.ty(), name),
                }));
            }
            Shape::Pointer(_) => {
                let (buffer, offset) = (add(self, Ty::Buffer, name), self.index(0));
                disjoint.extend(self.ast[ty].is_restrict.then_some(buffer));
                return Ok(Val::Address(Address { buffer, offset }));
            }
            Shape::Union(word, count) => {
                let words = numbered(self, word, count);
                return Ok(Val::List(words.into_iter().map(Val::One).collect()));
            }
            Shape::Record(record) => Vec::from_iter(record.members.iter().map(|it| &it.name)),
            Shape::Array(..) => Vec::new(),
            Shape::Function => return Err(self.unknown_function()),
            Shape::Void | Shape::Handle(_) | Shape::View(_) => {
                return Err(
                    self.error("a parameter of a kernel must consist of pointers and numbers")
                );
            }
        };
        let parts = self
            .parts(ty)?
            .into_iter()
            .enumerate()
            .map(|(index, (part, _))| {
                let name = match names.get(index) {
                    Some(member) if member.is_empty() => name.to_owned(),
                    Some(member) => format!("{name}_{member}"),
                    None => format!("{name}_{index}"),
                };
                self.kernel_argument(part, &name, disjoint)
            });
        Ok(Val::List(parts.collect::<Imported<_>>()?))
    }

    /// The buffer of a pointer parameter, with what its attributes promise of its alignment.
    fn aligned(&mut self, parameter: DeclId, buffer: Value) -> Imported<Value> {
        let alignment = self.agreed((&self.ast[parameter], "assume_aligned"), |it| {
            self.integer_arguments(it)
        })?;
        match alignment.as_deref() {
            Some(&[bytes]) if bytes > 0 && bytes.count_ones() == 1 => {
                let op = self.start(Kind::BufferAssumeAlignment, &[buffer]);
                Ok(op
                    .set(Field::MinimumAlignment, bytes)
                    .finish_as(&Ty::Buffer))
            }
            Some(_) => Err(self.error("'loom::assume_aligned' takes a power of two")),
            None => Ok(buffer),
        }
    }

    fn kernel_parameters(&mut self, id: DeclId) -> Imported<Vec<Val>> {
        let (mut values, mut disjoint, start) = (Vec::new(), Vec::new(), self.b.loc);
        for &id in &self.ast[id].parameters {
            let parameter = &self.ast[id];
            self.b.loc = self.loc(parameter.at);
            let mut value = self.kernel_argument(parameter.ty, &parameter.name, &mut disjoint)?;
            let allowed = match value {
                Val::Address(_) => &["noalias", "assume_aligned"][..],
                _ => &[],
            };
            self.check_attributes(&parameter.attributes, allowed, "this parameter")?;
            if let Val::Address(Address { buffer, .. }) = &mut value {
                let is_restrict = disjoint.pop_if(|it| it == buffer).is_some();
                self.b.loc = named(self.b.loc, &[&parameter.name]);
                *buffer = self.aligned(id, *buffer)?;
                disjoint.extend((is_restrict || parameter.has("noalias")).then_some(*buffer));
            }
            values.push(value);
        }
        self.b.loc = start;
        if disjoint.is_empty() {
            return Ok(values);
        }
        let names = Vec::from_iter(disjoint.iter().map(|it| it.name().unwrap_or_default()));
        let names = Vec::from_iter(names.iter().map(|it| it.as_str()));
        let op = (self.b.with_loc(named(start, &names))).op(Kind::BufferAssumeNoalias);
        let op = op.values(Field::Values, disjoint.iter().copied());
        let op = op.results(disjoint.iter().map(|_| Ty::Buffer)).finish();
        let promised = &mut |value: Value| {
            let position = disjoint.iter().position(|it| *it == value);
            position.map_or(value, |it| op.result(it))
        };
        Ok(values.iter().map(|it| it.map(promised)).collect())
    }
}
