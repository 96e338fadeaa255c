//! Kernels: their launch regions and their parameters.

use super::{
    Address, Imported, Importer, Val,
    attributes::OF_FUNCTIONS,
    emit::{known, named},
    types::{Number, Shape},
};
use crate::ast::{DeclId, TypeKind};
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

    /// A pointer is a buffer binding, and a scalar is a constant.
    fn kernel_parameters(&mut self, id: DeclId) -> Imported<Vec<Val>> {
        let (mut values, mut disjoint, start) = (Vec::new(), Vec::new(), self.b.loc);
        for (index, parameter) in self.ast[id]
            .parameters
            .iter()
            .map(|it| &self.ast[*it])
            .enumerate()
        {
            self.b.loc = named(self.loc(parameter.at), &[&parameter.name]);
            let (ty, allowed) = match self.shape(parameter.ty)? {
                Shape::Number(number) if number.lanes.is_none() => (number.ty(), &[][..]),
                Shape::Pointer(_) => (Ty::Buffer, &["noalias", "assume_aligned"][..]),
                _ => {
                    return Err(self.error("a parameter of a kernel must be a pointer or a scalar"));
                }
            };
            self.check_attributes(&parameter.attributes, allowed, "this parameter")?;
            let mut value = self
                .b
                .block()
                .add_argument(self.b.ctx().ty(&ty), self.b.loc);
            let alignment = self.agreed((parameter, "assume_aligned"), |it| {
                self.integer_arguments(it)
            })?;
            match alignment.as_deref() {
                Some(&[bytes]) if bytes > 0 && bytes.count_ones() == 1 => {
                    let op = self.start(Kind::BufferAssumeAlignment, &[value]);
                    value = op.set(Field::MinimumAlignment, bytes).finish_as(&ty);
                }
                Some(_) => return Err(self.error("'loom::assume_aligned' takes a power of two")),
                None => {}
            }
            if parameter.has("noalias") || self.ast[parameter.ty].is_restrict {
                disjoint.push((index, parameter.name.as_str()));
            }
            values.push(value);
        }
        self.b.loc = start;
        if !disjoint.is_empty() {
            let names = Vec::from_iter(disjoint.iter().map(|it| it.1));
            let op = self
                .b
                .with_loc(named(start, &names))
                .op(Kind::BufferAssumeNoalias);
            let op = op.values(Field::Values, disjoint.iter().map(|it| values[it.0]));
            let op = op.results(disjoint.iter().map(|_| Ty::Buffer)).finish();
            disjoint
                .iter()
                .zip(op.results())
                .for_each(|(it, own)| values[it.0] = own);
        }
        let offset = self.index(0);
        let parameter = |value: Value| match value.ty() {
            Ty::Buffer => Val::Address(Address {
                buffer: value,
                offset,
            }),
            _ => Val::One(value),
        };
        Ok(values.into_iter().map(parameter).collect())
    }
}
