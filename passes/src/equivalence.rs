//! Whether two private symbols are the same program, apart from names.

use crate::symbols::Symbols;
use loom_dialects::{Block, Field, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) fn are_same(a: Op, b: Op, symbols: &Symbols) -> bool {
    let mut comparison = Comparison {
        symbols,
        assumed: FxHashSet::default(),
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
    };
    comparison.symbols_agree(a, b)
}

struct Comparison<'a> {
    symbols: &'a Symbols,
    /// The pairs of symbols that are equal if all else is.
    assumed: FxHashSet<(Op, Op)>,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

fn all_ops(root: Op) -> Vec<Op> {
    let mut ops = Vec::new();
    root.walk(&mut |op| ops.push(op));
    ops
}

impl Comparison<'_> {
    fn symbols_agree(&mut self, a: Op, b: Op) -> bool {
        if a == b || !self.assumed.insert((a, b)) {
            return true;
        }
        let has_identity = |op: Op| {
            op.is_set(Field::Public)
                || op.has(loom_dialects::Trait::Declaration)
                || op.is(loom_dialects::Kind::GlobalVariable)
        };
        let (ours, theirs) = (all_ops(a), all_ops(b));
        let pairs = || ours.iter().copied().zip(theirs.iter().copied());
        !has_identity(a)
            && !has_identity(b)
            && ours.len() == theirs.len()
            && pairs().all(|(a, b)| self.pair_definitions(a, b))
            && pairs().all(|(a, b)| self.uses_agree(a, b))
            && pairs().all(|(a, b)| self.attributes_agree(a, b))
    }

    fn pair_values(&mut self, ours: Vec<Value>, theirs: Vec<Value>) -> bool {
        ours.len() == theirs.len()
            && ours.into_iter().zip(theirs).all(|(a, b)| {
                self.values.insert(a, b);
                a.mlir_type() == b.mlir_type()
            })
    }

    fn pair_definitions(&mut self, a: Op, b: Op) -> bool {
        let blocks = |op: Op| {
            op.regions()
                .map(|it| it.blocks().collect())
                .collect::<Vec<Vec<Block>>>()
        };
        let (ours, theirs) = (blocks(a), blocks(b));
        a.mlir_name() == b.mlir_name()
            && self.pair_values(a.results().collect(), b.results().collect())
            && ours.iter().map(Vec::len).eq(theirs.iter().map(Vec::len))
            && (ours.concat().into_iter().zip(theirs.concat())).all(|(a, b)| {
                self.blocks.insert(a, b);
                a.ops().count() == b.ops().count()
                    && self.pair_values(a.arguments().collect(), b.arguments().collect())
            })
    }

    fn uses_agree(&self, a: Op, b: Op) -> bool {
        (a.operands().map(|it| self.values.get(&it).copied())).eq(b.operands().map(Some))
            && (a.successors().map(|it| self.blocks.get(&it).copied())).eq(b.successors().map(Some))
    }

    fn attributes_agree(&mut self, a: Op, b: Op) -> bool {
        let dictionaries = [a, b].map(Op::attributes);
        let [ours, theirs] =
            (dictionaries.each_ref()).map(|it| Vec::from_iter(it.entries().into_iter().flatten()));
        ours.len() == theirs.len()
            && ours
                .into_iter()
                .zip(theirs)
                .all(|((key, ours), (other_key, theirs))| {
                    let symbol = |attr: loom_dialects::Attr| self.symbols.get(&attr.symbol()?);
                    key == other_key
                        && match (symbol(ours), symbol(theirs)) {
                            (Some(a), Some(b)) => self.symbols_agree(a, b),
                            _ => ours == theirs || key == Field::SymName.name(),
                        }
                })
    }
}
