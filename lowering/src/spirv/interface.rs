//! What the writer must know of a kernel. It rides on the kernel's function.

use crate::abi::Argument;
use loom_dialects::Op;

const NUMBERS: &str = "loom.spirv";
const PARAMETERS: &str = "loom.spirv_parameters";

#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// What the device is asked for. `None` if the launch decides it: all invocations are then along x.
    pub local_size: Option<[u32; 3]>,
    /// Their number is then rounded up to a multiple of this.
    pub multiple: u32,
    /// That of the device, if the code relies on it.
    pub subgroup_size: Option<u32>,
    /// Whether the code relies on lanes joining again after a branch.
    pub reconverges: bool,
    pub workgroup_bytes: u64,
    /// The width of the elements of workgroup memory, on a device that cannot see it as several types.
    pub workgroup_unit: u32,
    pub constant_bytes: u32,
    pub bindings: u32,
    /// In upstream's notation.
    pub parameters: String,
}

/// The position of a buffer among the kernel's.
pub fn binding_of(arguments: &[Argument], index: usize) -> usize {
    arguments[..index]
        .iter()
        .filter(|it| it.ty.is_none())
        .count()
}

impl Interface {
    pub fn for_arguments(arguments: &[Argument]) -> Self {
        let scalars = arguments.iter().filter(|it| it.ty.is_some());
        let spelled = arguments.iter().enumerate().map(|(index, it)| match it.ty {
            Some(_) => format!("c{},{}", it.offset, it.size),
            None => format!("b{}", binding_of(arguments, index)),
        });
        Self {
            constant_bytes: scalars.map(|it| it.size).sum(),
            bindings: binding_of(arguments, arguments.len()) as u32,
            parameters: Vec::from_iter(spelled).join(";"),
            ..Self::default()
        }
    }

    pub fn attach(&self, function: Op) {
        let ([x, y, z], ctx) = (self.local_size.unwrap_or_default(), function.ctx());
        let numbers = [
            x,
            y,
            z,
            self.multiple,
            self.subgroup_size.unwrap_or(0),
            self.reconverges.into(),
            self.workgroup_bytes as u32,
            self.workgroup_unit,
            self.constant_bytes,
            self.bindings,
        ];
        function.set_named_attr(NUMBERS, Some(ctx.i64s(&numbers.map(i64::from))));
        function.set_named_attr(PARAMETERS, Some(ctx.string(&self.parameters)));
    }

    pub fn of(function: Op) -> Option<Self> {
        let numbers: [i64; 10] = function.named_attr(NUMBERS)?.i64s()?[..].try_into().ok()?;
        let [
            x,
            y,
            z,
            multiple,
            lanes,
            reconverges,
            bytes,
            unit,
            constant_bytes,
            bindings,
        ] = numbers.map(|it| it as u32);
        matches!(unit, 4 | 8).then_some(Self {
            local_size: (x > 0).then_some([x, y, z]),
            multiple: multiple.max(1),
            subgroup_size: (lanes > 0).then_some(lanes),
            reconverges: reconverges != 0,
            workgroup_bytes: bytes.into(),
            workgroup_unit: unit,
            constant_bytes,
            bindings,
            parameters: function.named_attr(PARAMETERS)?.text()?.into(),
        })
    }
}
