//! Copies the live symbols into the output, under names that do not clash.

use super::{Linked, PlanRow, Reason, compatible, reach::Reach};
use crate::{config, symbols::each_reference};
use loom_dialects::{Builder, Context, Field, Kind, Mapping, Op, Text};
use rustc_hash::{FxHashMap, FxHashSet};

impl Reach<'_> {
    pub fn emit<'c>(&self, context: &'c Context) -> Linked<'c> {
        let linker = self.linker;
        // The file's header rides on the location of its module.
        let first = linker
            .inputs
            .iter()
            .find(|it| it.role == super::InputRole::Direct);
        let unknown = linker.inputs[0].module.ctx().unknown_loc();
        let module = Op::new_module(context, first.map_or(unknown, |it| it.module.loc()));
        let builder = Builder::at_end(Op::of_module(&module).body(), unknown);

        // Direct inputs keep their order. Libraries follow in the order in which they were reached,
        // which does not depend on the order in which they were given.
        let mut order: Vec<usize> = (0..self.live.len()).collect();
        order.sort_by_key(|row| {
            let id = self.live[*row].id;
            // A type is declared before its uses.
            let is_type = linker.symbols[id].op.is(Kind::TypeDecl);
            (!is_type, if linker.is_direct(id) { id } else { usize::MAX })
        });
        let names = self.names(&order);
        let is_renamed = |row: usize| names[row] != linker.symbols[self.live[row].id].name();
        let has_renames = order.iter().any(|row| is_renamed(*row));
        for row in order {
            let copy = self.copy(row, &builder);
            if has_renames {
                let ctx = copy.ctx();
                copy.set_attr(Field::SymName, ctx.string(&names[row]));
                each_reference(copy, &mut |reference| {
                    let target = linker.beside(self.live[row].id, reference.name);
                    if let Some(target) = target.and_then(|it| self.rows.get(&it)) {
                        reference
                            .op
                            .set_attr(reference.field, ctx.symbol(&names[*target]));
                    }
                });
            }
        }
        let roots = self.roots.iter().map(|row| names[*row].clone()).collect();
        let plan = (self.live.iter().zip(names))
            .map(|(live, name)| PlanRow {
                symbol: linker.symbols[live.id],
                name,
                reason: live.reason,
                cause: live.cause,
            })
            .collect();
        Linked {
            module,
            roots,
            plan,
            warnings: Vec::new(),
        }
    }

    /// The name of each row. Roots and global symbols keep theirs, and a private one gives way.
    fn names(&self, order: &[usize]) -> Vec<String> {
        let symbol = |row: usize| self.linker.symbols[self.live[row].id];
        let mut by_claim = order.to_vec();
        by_claim.sort_by_key(|row| {
            let live = &self.live[*row];
            let is_shared = symbol(*row).is_global() || !live.declarations.is_empty();
            (
                !symbol(*row).is_import(),
                live.reason != Reason::Root,
                !is_shared,
            )
        });
        let written: FxHashSet<Text> = order.iter().map(|row| symbol(*row).name()).collect();
        let mut suffixes = FxHashMap::<Text, usize>::default();
        let mut names = vec![String::new(); order.len()];
        for row in by_claim {
            let name = symbol(row).name();
            let suffix = suffixes.entry(name.clone()).or_default();
            names[row] = name.to_string();
            while *suffix > 0 && written.contains(names[row].as_str()) {
                names[row] = format!("{name}$link{suffix}");
                *suffix += usize::from(written.contains(names[row].as_str()));
            }
            *suffix += 1;
        }
        names
    }

    fn copy(&self, row: usize, builder: &Builder) -> Op {
        let (linker, live) = (self.linker, &self.live[row]);
        let original = linker.symbols[live.id].op;
        let copy = match live.is_hollow {
            true => hollow_copy(original, builder),
            false => builder.clone_op(original, &mut Mapping::default()),
        };
        for id in &live.declarations {
            compatible::inherit(linker.symbols[*id].op, copy);
        }
        if live.reason == Reason::Root {
            let declared = live.declarations.iter().find(|id| linker.is_direct(**id));
            if let Some(declaration) = declared.filter(|_| !linker.is_direct(live.id)) {
                let declaration = linker.symbols[*declaration].op;
                copy.set_named_attr(Field::Public.name(), declaration.attr(Field::Public));
                (declaration.attr(Field::Export).into_iter())
                    .for_each(|it| copy.set_attr(Field::Export, it));
            }
        } else if !linker.is_direct(live.id) {
            copy.remove_attr(Field::Public);
            if copy.is(Kind::FuncDef) {
                copy.remove_attr(Field::Export);
                copy.remove_attr(Field::ExportOptions);
            }
        }
        match &live.value {
            Some(value) => config::define(copy, value),
            None => copy,
        }
    }
}

/// A kernel with its launch region, and a body that does nothing.
fn hollow_copy(kernel: Op, builder: &Builder) -> Op {
    let mut mapping = Mapping::default();
    let copy = builder.insert(mapping.clone_without_regions(kernel));
    for (from, to) in kernel.regions().zip(copy.regions()) {
        let Some(source) = from.entry() else {
            continue;
        };
        let inside = Builder::at_end(
            crate::edit::copy_arguments(source, to, &mut mapping),
            kernel.loc(),
        );
        match source == kernel.body() {
            true => _ = inside.op(Kind::KernelReturn).finish(),
            false => source
                .ops()
                .for_each(|op| _ = inside.clone_op(op, &mut mapping)),
        }
    }
    copy
}
