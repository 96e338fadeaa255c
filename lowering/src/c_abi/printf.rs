//! Prints through the C library.

use super::symbols::{self, Linkage};
use crate::{emit::Emitter, foreign};
use loom_dialects::{
    Builder, Scalar, Type, Value,
    format::{self, Class, Piece},
};

/// Prints the words of a [record](loom_sanitizer::prints). The text is out before the code goes on,
/// since that may crash.
pub fn call_printf(e: &Emitter, stored: &str, words: &[Value]) {
    let (mut text, mut arguments, mut words) = (String::new(), Vec::new(), words.iter());
    for piece in format::parse(stored).expect("the lowering has made the format") {
        let conversion = match piece {
            Piece::Text(plain) => {
                text += &format::escaped(plain);
                continue;
            }
            Piece::Conversion(conversion) => conversion,
        };
        text += &conversion.for_c().to_string();
        for (at, &word) in words.by_ref().take(conversion.value_count()).enumerate() {
            arguments.push(match conversion.class {
                _ if at < conversion.passed_count() => e.trunci(word, Scalar::I32),
                Class::Character => e.trunci(word, Scalar::I32),
                Class::Float | Class::Exact => e.reinterpret(word, Scalar::F64),
                _ => word,
            });
        }
    }
    let function = e.entry().parent_op().expect("the block is a function's");
    let top = Builder::before(function);
    let name = format!("loom.format.{}", top.block().ops().count());
    symbols::define_bytes(top, &name, Linkage::Internal, (text + "\0").as_bytes(), 1);
    arguments.insert(0, e.address_of(&name, 0));

    let (int, pointer) = (e.ty(Scalar::I32), e.pointer_ty(0));
    let variadic = foreign::variadic_function_type(&[pointer], int);
    declare_once(top, "printf", variadic);
    declare_once(
        top,
        "fflush",
        foreign::function_type(e.ctx(), &[pointer], Some(int)),
    );
    let call = e.call("printf", &arguments, &[int]);
    call.set_named_attr("var_callee_type", Some(foreign::type_attr(variadic)));
    e.call(
        "fflush",
        &[e.value("llvm.mlir.zero", &[], &[], pointer)],
        &[int],
    );
}

/// A function of the program that has the same name and another type then clashes with it.
fn declare_once(top: Builder, name: &str, ty: Type) {
    let ty = foreign::type_attr(ty);
    let mut known = top.block().ops();
    if !known.any(|it| it.is_named(name) && it.named_attr("function_type") == Some(ty)) {
        let attrs = [("sym_name", top.ctx().string(name)), ("function_type", ty)];
        top.foreign("llvm.func", &[], &attrs, &[], 1);
    }
}
