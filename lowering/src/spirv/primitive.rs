//! The instructions of SPIR-V that no standard op stands for. Each is a call of an intrinsic that LLVM
//! never sees, so that stock passes leave it where it is.

use crate::{emit::Emitter, lowered::intrinsic_name};
use loom_dialects::{Op, Scalar, Type, Value};

const PREFIX: &str = "llvm.loom.spirv.";
const FIELDS: &str = "fields";

/// The numbers of the address spaces. A global pointer may be [tagged](super::memory), and a private one
/// may point to read-only data.
pub const GLOBAL: u32 = 1;
pub const WORKGROUP: u32 = 3;
pub const PRIVATE: u32 = 5;

/// The type of every cooperative matrix. The op that makes one has its shape.
const MATRIX: &str = "!llvm.target<\"spirv.CooperativeMatrixKHR\">";

macro_rules! primitives {
    ($($(#[$doc:meta])* $case:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Primitive {
            $($(#[$doc])* $case,)*
        }

        const NAMES: &[(Primitive, &str)] = &[$((Primitive::$case, $name),)*];
    };
}

primitives! {
    /// A component of a built-in input. The fields are SPIR-V's number for it, and the axis.
    Input "input",
    /// The size that the launch gives the workgroup along an axis.
    Size "size",
    /// The field of the root at a position.
    Root "root",
    /// The word of the scalar arguments at a position.
    Argument "argument",
    /// The pointer to the start of workgroup memory.
    WorkgroupMemory "workgroup_memory",
    /// Its fields say whether the whole workgroup waits, and whether buffers are ordered too.
    Barrier "barrier",
    /// Ends the invocation.
    Leave "leave",
    /// Gives two words.
    Ballot "ballot",
    Shuffle "shuffle",
    ShuffleXor "shuffle_xor",
    InverseSqrt "inverse_sqrt",
    /// Of two words of four bytes. Its fields say whether each is signed.
    Dot "dot",
    /// Takes a pointer and a pitch in bytes. Its fields are a [`Shape`], and whether rows are contiguous.
    MatrixLoad "matrix_load",
    /// Takes a matrix, a pointer and a pitch, and writes row after row.
    MatrixStore "matrix_store",
    /// Takes a scalar. Its fields are a [`Shape`].
    MatrixSplat "matrix_splat",
    /// Takes two factors and the sums.
    MatrixProduct "matrix_product",
}

impl Primitive {
    pub fn emit(self, e: &Emitter, fields: &[i32], operands: &[Value], results: &[Type]) -> Op {
        let op = e.call_intrinsic(
            &format!("{PREFIX}{}", NAMES[self as usize].1),
            operands,
            results,
        );
        if !fields.is_empty() {
            op.set_named_attr(FIELDS, Some(e.ctx().i32s(fields)));
        }
        op
    }

    pub fn value(self, e: &Emitter, fields: &[i32], operands: &[Value], result: Type) -> Value {
        self.emit(e, fields, operands, &[result]).result(0)
    }

    /// One that takes nothing and gives an `i32`.
    pub fn word(self, e: &Emitter, fields: &[i32]) -> Value {
        self.value(e, fields, &[], e.ty(Scalar::I32))
    }

    pub fn of(op: Op) -> Option<Self> {
        let name = intrinsic_name(op)?;
        let name = name.strip_prefix(PREFIX)?;
        NAMES.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    /// Whether any invocation may compute it at any time.
    pub fn is_pure(self) -> bool {
        use Primitive::*;
        matches!(
            self,
            Input | Size | Root | Argument | WorkgroupMemory | InverseSqrt | Dot
        )
    }
}

/// The field of a primitive at a position, which is 0 if it has none there.
pub fn field(op: Op, position: usize) -> i32 {
    let fields = op.named_attr(FIELDS).and_then(|it| it.i32s());
    fields.and_then(|it| it.get(position).copied()).unwrap_or(0)
}

/// What SPIR-V's type of a cooperative matrix says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub element: Scalar,
    pub rows: i32,
    pub columns: i32,
    /// 0 and 1 for the factors, and 2 for the sums.
    pub role: i32,
}

impl Shape {
    const ELEMENTS: [Scalar; 4] = [Scalar::F16, Scalar::F32, Scalar::I8, Scalar::I32];

    pub fn fields(self) -> [i32; 4] {
        let element = Self::ELEMENTS.iter().position(|it| *it == self.element);
        let element = element.expect("a cooperative matrix has such elements") as i32;
        [element, self.rows, self.columns, self.role]
    }

    pub fn of(op: Op) -> Option<Self> {
        Some(Self {
            element: *Self::ELEMENTS.get(field(op, 0) as usize)?,
            rows: field(op, 1),
            columns: field(op, 2),
            role: field(op, 3),
        })
    }
}

pub fn matrix_type(e: &Emitter) -> Type {
    e.ctx().parse_type(MATRIX).expect("the dialect is loaded")
}

/// The integer that holds a pointer.
pub fn offset_type(space: u32) -> Scalar {
    if space == GLOBAL {
        Scalar::I64
    } else {
        Scalar::I32
    }
}
