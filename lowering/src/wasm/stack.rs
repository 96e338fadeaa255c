//! The stack of a linked module. A trap unwinds no frame, so each export starts from the top again.

use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, Module, RawSection,
};
use wasmparser::{BinaryReaderError, ExternalKind, Operator, Parser, Payload};

/// The stack pointer is the only global.
pub fn is_used(module: &[u8]) -> bool {
    let readers = Parser::new(0).parse_all(module).filter_map(|it| match it {
        Ok(Payload::CodeSectionEntry(body)) => body.get_operators_reader().ok(),
        _ => None,
    });
    (readers.flatten()).any(|it| matches!(it, Ok(Operator::GlobalGet { .. })))
}

/// Puts a function before each export. They come last, so that the others keep their numbers and places.
pub fn reset_on_entry(module: &[u8]) -> Result<Vec<u8>, BinaryReaderError> {
    let payloads: Vec<_> = Parser::new(0).parse_all(module).collect::<Result<_, _>>()?;
    let (mut arities, mut types, mut entries, mut top) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut exports = ExportSection::new();
    for payload in &payloads {
        match payload {
            Payload::TypeSection(all) => {
                for ty in all.clone().into_iter_err_on_gc_types() {
                    arities.push(ty?.params().len() as u32);
                }
            }
            Payload::FunctionSection(all) => {
                types = all.clone().into_iter().collect::<Result<_, _>>()?
            }
            Payload::GlobalSection(all) => {
                for global in all.clone().into_iter().take(1) {
                    if let Operator::I32Const { value } =
                        global?.init_expr.get_operators_reader().read()?
                    {
                        top = value;
                    }
                }
            }
            Payload::ExportSection(all) => {
                for export in all.clone() {
                    let export = export?;
                    if export.kind == ExternalKind::Memory {
                        exports.export(export.name, ExportKind::Memory, export.index);
                    } else {
                        exports.export(
                            export.name,
                            ExportKind::Func,
                            (types.len() + entries.len()) as u32,
                        );
                        entries.push(export.index);
                    }
                }
            }
            _ => {}
        }
    }

    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    types.iter().for_each(|ty| _ = functions.function(*ty));
    for payload in &payloads {
        if let Payload::CodeSectionEntry(body) = payload {
            code.raw(body.as_bytes());
        }
    }
    for entry in entries {
        let (ty, mut function) = (types[entry as usize], Function::new([]));
        let mut body = function.instructions();
        body.i32_const(top).global_set(0);
        (0..arities[ty as usize]).for_each(|it| _ = body.local_get(it));
        body.call(entry).end();
        functions.function(ty);
        code.function(&function);
    }

    let mut whole = Module::new();
    for payload in &payloads {
        match (payload, payload.as_section()) {
            (Payload::FunctionSection(_), _) => whole.section(&functions),
            (Payload::ExportSection(_), _) => whole.section(&exports),
            (Payload::CodeSectionStart { .. }, _) => whole.section(&code),
            (_, Some((id, range))) => whole.section(&RawSection {
                id,
                data: &module[range.start as usize..range.end as usize],
            }),
            _ => continue,
        };
    }
    Ok(whole.finish())
}
