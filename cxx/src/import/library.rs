//! The standard functions and the builtins of Clang that are ops.

use super::{Imported, Importer, Val, emit::twin, types::Number};
use crate::ast::{Decl, Node, NodeId, TypeKind};
use loom_dialects::{
    Field, Kind, Op, Scalar, Term, Ty, Value,
    words::{Ordering, Scope, Space},
};

/// The op of a function of `<math.h>`, by its name for `double`.
fn float_op(name: &str) -> Option<Kind> {
    use Kind::*;
    Some(match name {
        "fabs" | "abs" => ScalarAbsf,
        "fmin" | "minnum" | "min" => ScalarMinnumf,
        "fmax" | "maxnum" | "max" => ScalarMaxnumf,
        "fminimum" | "minimum" => ScalarMinimumf,
        "fmaximum" | "maximum" => ScalarMaximumf,
        "fmod" => ScalarRemf,
        "rint" | "nearbyint" => ScalarRoundevenf,
        "ldexp" | "scalbn" => ScalarLdexpf,
        "isnan" | "isinf" | "isfinite" | "copysign" | "fma" | "floor" | "ceil" | "trunc"
        | "round" | "roundeven" | "sqrt" | "rsqrt" | "cbrt" | "pow" | "exp" | "exp2" | "expm1"
        | "log" | "log2" | "log10" | "log1p" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan"
        | "atan2" | "sinh" | "cosh" | "tanh" | "asinh" | "acosh" | "atanh" | "erf" | "erfc" => {
            Kind::from_name(&format!("scalar.{name}f"))?
        }
        _ => return None,
    })
}

/// The predicate of one of C's comparisons that allow for a NaN.
fn quiet_predicate(name: &str) -> Option<&'static str> {
    Some(match name {
        "isgreater" => "ogt",
        "isgreaterequal" => "oge",
        "isless" => "olt",
        "islessequal" => "ole",
        "islessgreater" => "one",
        "isunordered" => "uno",
        _ => return None,
    })
}

/// The op of `add_overflow`, or of one for a single type, such as `umulll_overflow`.
fn overflowing_op(name: &str) -> Option<Kind> {
    let name = name.strip_suffix("_overflow")?;
    let ops = [
        ("add", Kind::ScalarAddi),
        ("sub", Kind::ScalarSubi),
        ("mul", Kind::ScalarMuli),
    ];
    ops.into_iter()
        .find(|it| name.contains(it.0))
        .map(|it| it.1)
}

/// Whether a name that has an op here belongs to C's library, and so cannot be the program's own.
fn is_in_standard(name: &str) -> bool {
    let others = [
        "min",
        "max",
        "clz",
        "ctz",
        "popcount",
        "rotate",
        "elementwise_",
        "memcpy_",
    ];
    let is_numbered = name.contains("abs") && name.ends_with(|it: char| it.is_ascii_digit());
    !(others.iter().any(|it| name.starts_with(it)) || is_numbered || name == "absf")
}

fn integer_op(name: &str, is_signed: bool) -> Option<Kind> {
    use Kind::*;
    Some(
        match (
            name.trim_end_matches(|it: char| it.is_ascii_digit()),
            is_signed,
        ) {
            ("abs" | "labs" | "llabs", _) => ScalarAbsi,
            ("clz" | "clzl" | "clzll" | "clzg", _) => ScalarCtlzi,
            ("ctz" | "ctzl" | "ctzll" | "ctzg", _) => ScalarCttzi,
            ("popcount" | "popcountl" | "popcountll" | "popcountg", _) => ScalarCtpopi,
            ("rotateleft", _) => ScalarRotli,
            ("rotateright", _) => ScalarRotri,
            ("min", true) => ScalarMinsi,
            ("min", false) => ScalarMinui,
            ("max", true) => ScalarMaxsi,
            ("max", false) => ScalarMaxui,
            _ => return None,
        },
    )
}

impl Importer<'_> {
    /// `None` unless the callee, which has no body, is one of these.
    pub(super) fn library_call(&mut self, callee: &Decl, node: &Node) -> Imported<Option<Val>> {
        let builtin = callee.name.strip_prefix("__builtin_");
        let operation = callee
            .attribute("op")
            .map(|it| self.text_argument(it, 0))
            .transpose()?;
        let is_standard = operation.is_none()
            && (builtin.is_some()
                || callee.has_c_linkage && !callee.has("symbol") && !callee.has("import"));
        let children = Vec::from_iter(node.present_children());
        if operation.as_deref() == Some("scalar.assume") && children.len() == 1 {
            return self.assume(children[0], true).map(|()| Some(Val::void()));
        }
        if !is_standard {
            return Ok(None);
        }
        let name = builtin.unwrap_or(&callee.name);
        if builtin.is_none() && !is_in_standard(name) {
            return Ok(None);
        }
        let points = |id: NodeId| self.ast[self.ast[id].ty].kind == TypeKind::Pointer;
        let value = match (name, &children[..], builtin) {
            ("assume", [condition], Some(_)) => {
                self.assume(*condition, false).map(|()| Val::void())?
            }
            (
                "expect" | "expect_with_probability" | "unpredictable",
                [value, hints @ ..],
                Some(_),
            ) => {
                let value = self.value(*value)?;
                hints.iter().try_for_each(|it| self.discard(*it))?;
                value
            }
            ("addressof", [object], Some(_)) => self.reference(*object)?,
            ("unreachable", [], Some(_)) => Val::void(),
            ("is_constant_evaluated" | "constant_p", _, Some(_)) => self.zero(node.ty)?,
            ("amdgcn_fence", [ordering, scope, spaces @ ..], Some(_)) => self
                .fence(*ordering, *scope, spaces)
                .map(|()| Val::void())?,
            // The message of a function that ends the kernel has nowhere to go.
            ("printf", _, _) if self.is_in_noreturn() => self.zero(node.ty)?,
            ("printf", &[format, ref arguments @ ..], _) => self.printf(format, arguments)?,
            ("nontemporal_load", &[from], Some(_)) if points(from) => {
                let (place, ty) = self.object(from)?;
                self.load(&place, ty)?
            }
            ("nontemporal_store", &[value, to], Some(_)) if points(to) => {
                let (value, (place, ty)) = (self.value(value)?, self.object(to)?);
                self.store(&place, ty, value).map(|()| Val::void())?
            }
            (_, &[a, b, result], Some(_)) if let Some(kind) = overflowing_op(name) => {
                self.overflowing(kind, [a, b], result)?
            }
            ("elementwise_add_sat" | "elementwise_sub_sat", &[a, b], Some(_)) => {
                let operands = [self.value(a)?.one(), self.value(b)?.one()];
                let number = self.number_type(node.ty)?;
                Val::One(self.saturating(name.contains("add"), operands, number))
            }
            (_, &[a, b], Some(_)) if let Some(predicate) = quiet_predicate(name) => {
                let (a, b) = (self.value(a)?.one(), self.value(b)?.one());
                let truth = self.compare(predicate, a, b);
                self.truth_as(truth, node.ty)?
            }
            ("trap", [], Some(_)) | ("abort", [], _) => {
                let never = self.truth(false);
                self.start(Kind::KernelAssert, &[never]).finish();
                Val::void()
            }
            ("memcpy" | "memcpy_inline" | "memset", &[to, from, count], _)
                if points(to) && points(from) == (name != "memset") && !points(count) =>
            {
                self.move_bytes(name == "memset", [to, from, count])?
            }
            _ => match self.number_call(name.trim_start_matches("elementwise_"), node)? {
                Some(value) => Val::One(value),
                None if builtin.is_some() => {
                    return Err(self.error(format!("'{}' is not supported", callee.name)));
                }
                None => return Ok(None),
            },
        };
        Ok(Some(value))
    }

    fn is_in_noreturn(&self) -> bool {
        (self.body.frames.iter()).any(|it| self.ast[it.function].is_noreturn)
    }

    fn move_bytes(&mut self, fills: bool, [to, from, count]: [NodeId; 3]) -> Imported<Val> {
        let (target, source) = (self.value(to)?, self.value(from)?);
        let (count, address) = (self.subscript(count)?, self.address(&target));
        if fills {
            let number = self.number_type(self.ast[from].ty)?;
            let byte = self.convert(source.one(), number, number.with(Scalar::I8));
            self.fill(address, byte, count);
        } else {
            let source = self.address(&source);
            self.copy(source, address, count);
        }
        Ok(target)
    }

    fn number_call(&mut self, name: &str, node: &Node) -> Imported<Option<Value>> {
        let first = node
            .present_children()
            .next()
            .map(|it| self.number_type(self.ast[it].ty));
        let (Some(Ok(number)), Ok(result)) = (first, self.number_type(node.ty)) else {
            return Ok(None);
        };
        let kind = match number.scalar.is_float() {
            true => ["", "f", "f16"]
                .iter()
                .find_map(|it| float_op(name.strip_suffix(it)?)),
            false => integer_op(name, number.is_signed),
        };
        let is_number = |it: NodeId| self.number_type(self.ast[it].ty).is_ok();
        let fits = |it: &Kind| {
            it.def().operands.len() == node.children.len() && node.present_children().all(is_number)
        };
        let Some(kind) = kind.filter(fits) else {
            return Ok(None);
        };
        let operands = node.present_children().map(|it| Ok(self.value(it)?.one()));
        let operands: Vec<Value> = operands.collect::<Imported<_>>()?;
        let own = match kind {
            Kind::ScalarIsnanf | Kind::ScalarIsinff | Kind::ScalarIsfinitef => Number {
                is_signed: false,
                ..number.with(Scalar::I1)
            },
            _ => number,
        };
        let op = self
            .start(twin(kind, &number.ty()), &operands)
            .flags(self.fast_math_of(kind));
        let value = self.fold(op, &own.ty());
        Ok(Some(self.convert(value, own, result)))
    }

    /// One of `__ATOMIC_RELAXED` and its kin.
    fn ordering(&self, id: NodeId) -> Imported<&'static str> {
        let orderings = [
            "relaxed", "acquire", "acquire", "release", "acq_rel", "seq_cst",
        ];
        let ordering = self
            .ast
            .integer(id)
            .and_then(|it| orderings.get(it as usize).copied());
        ordering.ok_or_else(|| self.error("the memory order must be a constant"))
    }

    fn fence(&mut self, ordering: NodeId, scope: NodeId, spaces: &[NodeId]) -> Imported {
        let scope = match self.ast.text(scope).as_deref() {
            Some("singlethread") => "thread",
            Some("wavefront") => "subgroup",
            Some("workgroup") => "workgroup",
            Some("agent") => "device",
            Some("") => "system",
            _ => return Err(self.error("this scope of a fence is not supported")),
        };
        let op = self.b.op(Kind::BufferFence).set(Field::Scope, scope);
        let op = op.set(Field::Ordering, self.ordering(ordering)?).finish();
        if let ("workgroup", &[space]) = (scope, spaces)
            && self.ast.text(space).as_deref() == Some("local")
            && Ordering::of(op) != Ordering::SeqCst
        {
            self.body.local_fences.push(op);
        }
        Ok(())
    }

    /// A barrier on workgroup memory has the fences that HIP code writes around it. Loom's own
    /// fence orders all memory, which would cost more.
    pub(super) fn merge_fences(&mut self) {
        let is_barrier = |op: Op| {
            op.is(Kind::KernelBarrier)
                && (Space::of(op), Scope::of(op)) == (Space::Workgroup, Scope::Workgroup)
        };
        for fence in std::mem::take(&mut self.body.local_fences) {
            if [fence.previous(), fence.next()]
                .into_iter()
                .flatten()
                .any(is_barrier)
            {
                fence.erase();
            }
        }
    }

    /// GNU's `__atomic` builtins on values. Their scope is the whole system.
    pub(super) fn atomic(&mut self, node: &Node) -> Imported<Val> {
        let refusal = self.error(format!("'{}' is not supported", node.op));
        let pointee = self.ast[self.ast[node.child(0)].ty].inner;
        if self.ast[pointee].kind == TypeKind::Pointer {
            return Err(refusal);
        }
        let number = self.number_type(pointee)?;
        let family = if number.scalar.is_float() { "f" } else { "i" };
        let (kind, update) = match node.op.strip_prefix("__atomic_").unwrap_or_default() {
            "load_n" => (Kind::ViewAtomicLoad, None),
            "store_n" => (Kind::ViewAtomicStore, None),
            "exchange_n" => (Kind::ViewAtomicRmw, Some(format!("xchg{family}"))),
            name @ ("fetch_add" | "fetch_sub" | "fetch_and" | "fetch_or" | "fetch_xor") => {
                (Kind::ViewAtomicRmw, Some(format!("{}{family}", &name[6..])))
            }
            name @ ("fetch_min" | "fetch_max") => {
                let order = match (family, number.is_signed) {
                    ("f", _) => "numf",
                    (_, true) => "si",
                    (_, false) => "ui",
                };
                (Kind::ViewAtomicRmw, Some(format!("{}{order}", &name[6..])))
            }
            _ => return Err(refusal),
        };
        let ordering = self.ordering(node.child(1))?;
        let pointer = self.value(node.child(0))?;
        let view = self.view_at(&self.dereference(&pointer, pointee), number)?;
        let value = node
            .children
            .get(2)
            .copied()
            .flatten()
            .map(|it| self.value(it))
            .transpose()?;
        let results: Option<Ty> = (kind != Kind::ViewAtomicStore).then(|| number.ty());
        let op = (self.b.op(kind).value(Field::View, view))
            .values(Field::Value, value.map(|it| it.one()))
            .terms(Field::Indices, &[Term::Literal(0)])
            .attr(Field::Kind, update.map(|it| self.b.ctx().string(&it)))
            .set(Field::Ordering, ordering)
            .set(Field::Scope, Scope::System)
            .results(results)
            .finish();
        Ok(op.results().next().map_or(Val::void(), Val::One))
    }
}
