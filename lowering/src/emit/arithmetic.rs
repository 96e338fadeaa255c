//! `arith` and `math` ops, on scalars and vectors alike.

use super::Emitter;
use crate::foreign;
use loom_dialects::{
    Flags, Scalar, Type, Value,
    words::{FloatPredicate, IntPredicate},
};
use std::cmp::Ordering;

/// The case of `arith`'s enum. That of integers has Loom's order.
fn float_case(predicate: FloatPredicate) -> i64 {
    use FloatPredicate::*;
    match predicate {
        Oeq => 1,
        Ogt => 2,
        Oge => 3,
        Olt => 4,
        Ole => 5,
        One => 6,
        Ord => 7,
        Ueq => 8,
        Ugt => 9,
        Uge => 10,
        Ult => 11,
        Ule => 12,
        Une => 13,
        Uno => 14,
    }
}

macro_rules! ops {
    ($emit:ident $operands:tt: $($method:ident $name:literal)*) => {
        $(ops!(@one $emit $method $name $operands);)*
    };
    (@one $emit:ident $method:ident $name:literal ($($operand:ident),*)) => {
        pub fn $method(&self, $($operand: Value),*) -> Value {
            self.$emit($name, &[$($operand),*])
        }
    };
}

macro_rules! casts {
    ($($method:ident $name:literal)*) => {$(
        /// Converts each lane to `element`.
        pub fn $method(&self, value: Value, element: Scalar) -> Value {
            self.convert($name, value, element)
        }
    )*};
}

impl Emitter<'_> {
    ops!(wrapping(a, b): addi "arith.addi" subi "arith.subi" muli "arith.muli" shli "arith.shli");
    ops!(plain(a, b): andi "arith.andi" ori "arith.ori" xori "arith.xori"
        shrui "arith.shrui" shrsi "arith.shrsi"
        divui "arith.divui" divsi "arith.divsi" remui "arith.remui" remsi "arith.remsi"
        minsi "arith.minsi" maxsi "arith.maxsi" minui "arith.minui" maxui "arith.maxui");
    ops!(plain(a): ctlz "math.ctlz" cttz "math.cttz" ctpop "math.ctpop");
    ops!(float(a, b): addf "arith.addf" subf "arith.subf" mulf "arith.mulf" divf "arith.divf"
        minnumf "arith.minnumf" maxnumf "arith.maxnumf"
        minimumf "arith.minimumf" maximumf "arith.maximumf" copysign "math.copysign");
    ops!(float(a): negf "arith.negf" absf "math.absf" sqrt "math.sqrt" floor "math.floor"
        ceil "math.ceil" trunc "math.trunc" round "math.round" roundeven "math.roundeven");
    ops!(float(a, b, c): fma "math.fma");
    casts!(extui "arith.extui" extsi "arith.extsi" trunci "arith.trunci"
        extf "arith.extf" truncf "arith.truncf" sitofp "arith.sitofp" uitofp "arith.uitofp"
        fptosi "arith.fptosi" fptoui "arith.fptoui");

    fn plain(&self, name: &str, operands: &[Value]) -> Value {
        self.value(name, operands, &[], operands[0].mlir_type())
    }

    fn wrapping(&self, name: &str, operands: &[Value]) -> Value {
        match self.flags.only(Flags::NSW | Flags::NUW) {
            Flags::NONE => self.plain(name, operands),
            flags => {
                let flags = [("overflowFlags", foreign::overflow(self.ctx(), flags))];
                self.value(name, operands, &flags, operands[0].mlir_type())
            }
        }
    }

    fn float(&self, name: &str, operands: &[Value]) -> Value {
        match self.flags.only(self.machine().float_flags()) {
            Flags::NONE => self.plain(name, operands),
            flags => {
                let flags = [("fastmath", foreign::fast_math(self.ctx(), flags))];
                self.value(name, operands, &flags, operands[0].mlir_type())
            }
        }
    }

    /// LLVM's AMDGPU backend cannot select some extending loads and truncating stores of 5, 6 or 7
    /// lanes, so a vector of such a length is converted lane by lane.
    fn convert(&self, name: &str, value: Value, element: Scalar) -> Value {
        let ty = self.ty_like(value, element);
        if self.lanes(value).is_none_or(usize::is_power_of_two) || value.mlir_type() == ty {
            return self.cast(name, value, ty);
        }
        self.map_lanes(&[value], |lane| self.cast(name, lane[0], self.ty(element)))
    }

    /// A cast to the value's own type is the value.
    fn cast(&self, name: &str, value: Value, ty: Type) -> Value {
        if value.mlir_type() == ty {
            return value;
        }
        self.value(name, &[value], &[], ty)
    }

    /// The same bits as any scalar or vector type of the same size.
    pub fn bitcast(&self, value: Value, ty: Type) -> Value {
        self.cast("llvm.bitcast", value, ty)
    }

    /// The same bits in each lane, as another element type.
    pub fn reinterpret(&self, value: Value, element: Scalar) -> Value {
        self.bitcast(value, self.ty_like(value, element))
    }

    /// Extends or truncates each lane to the integer type `element`.
    pub fn resize(&self, value: Value, element: Scalar, signed: bool) -> Value {
        match self.element(value).bits().cmp(&element.bits()) {
            Ordering::Less if signed => self.extsi(value, element),
            Ordering::Less => self.extui(value, element),
            _ => self.trunci(value, element),
        }
    }

    pub fn not(&self, value: Value) -> Value {
        self.xori(value, self.int_like(value, -1))
    }

    pub fn cmpi(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        let case = self.ctx().int(predicate as i64);
        self.value(
            "arith.cmpi",
            &[a, b],
            &[("predicate", case)],
            self.ty_like(a, Scalar::I1),
        )
    }

    pub fn cmpf(&self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        let attrs = [
            ("fastmath", foreign::fast_math(self.ctx(), self.flags)),
            ("predicate", self.ctx().int(float_case(predicate))),
        ];
        self.value("arith.cmpf", &[a, b], &attrs, self.ty_like(a, Scalar::I1))
    }

    /// `condition` is one `i1`, or one for each lane.
    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        // One condition for all lanes picks whole registers.
        let condition = self.repeated_scalar(condition).unwrap_or(condition);
        match self.literal(condition).and_then(|it| it.int()) {
            Some(0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None => self.value("arith.select", &[condition, yes, no], &[], yes.mlir_type()),
        }
    }
}
