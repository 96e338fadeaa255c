//! The test of an `scf.while` may forward other values than it takes. Later stages follow each carried
//! value around the whole loop, so such a loop is made to carry both lists.

use crate::edit::{self, Values};
use loom_dialects::{Block, Builder, Diagnostic, Field, Kind, Mapping, Op, Ty, Value};

fn test_of(the_loop: Op) -> Block {
    the_loop.block(Field::Test).expect("the loop is verified")
}

fn is_unbalanced(op: Op) -> bool {
    let same_type = |(taken, given): (Value, Value)| {
        taken.ty().map(
            |it| match it.defining_op().is_none() && it.block() == taken.block() {
                true => op.result(it.position()),
                false => it,
            },
        ) == given.ty()
    };
    op.is(Kind::ScfWhile)
        && (test_of(op).argument_count() != op.result_count()
            || !test_of(op).arguments().zip(op.results()).all(same_type))
}

pub(crate) fn balance_loops(symbol: Op) -> Result<(), Diagnostic> {
    let mut loops = Vec::new();
    symbol.walk(&mut |op| loops.extend(is_unbalanced(op).then_some(op)));
    loops.into_iter().try_for_each(balance)
}

/// A value that is never read for each result of the loop.
fn fillers(builder: &Builder, op: Op) -> Result<Values, Diagnostic> {
    let mut mapping = Mapping::default();
    // The type of a view may name other results.
    let (views, others): (Vec<_>, Vec<_>) =
        op.results().partition(|it| it.ty().as_view().is_some());
    for result in others.into_iter().chain(views) {
        let ty = result.ty().map(|it| mapping.get(it));
        let refusal = || {
            op.error(format!(
                "a loop that forwards other types than it takes cannot give a value of type {ty}"
            ))
        };
        mapping.insert(result, edit::filler(builder, &ty).ok_or_else(refusal)?);
    }
    Ok(op.results().map(|it| mapping.get(it)).collect())
}

fn balance(op: Op) -> Result<(), Diagnostic> {
    let builder = Builder::before(op);
    let unnamed = builder.with_loc(op.loc().with_notes(&Default::default()));
    let inits = op
        .values(Field::Inits)
        .into_iter()
        .chain(fillers(&unnamed, op)?);
    let carried: Vec<Value> = test_of(op).arguments().chain(op.results()).collect();
    let taken = carried.len() - op.result_count();
    let unbound = carried.iter().map(|it| it.ty());
    let new = (unnamed.op(Kind::ScfWhile).values(Field::Inits, inits))
        .results(unbound)
        .finish();
    let [test, body] = [0, 1].map(|index| {
        let block = new.region(index).add_empty_block();
        carried
            .iter()
            .for_each(|it| _ = block.add_argument(it.mlir_type(), it.loc()));
        block
    });
    let lists: [Values; 3] = [
        new.results().collect(),
        test.arguments().collect(),
        body.arguments().collect(),
    ];
    let types = lists.iter().flat_map(|list| {
        let own = |value| {
            carried
                .iter()
                .position(|it| *it == value)
                .map_or(value, |it| list[it])
        };
        Vec::from_iter(carried.iter().map(|it| it.ty().map(own)))
    });
    new.set_mentions(&types.collect::<Vec<Ty>>(), &[]);

    let [results, tested, forwarded] = lists;
    for (old, block, arguments) in [
        (test_of(op), test, &tested[..taken]),
        (op.body(), body, &forwarded[taken..]),
    ] {
        (old.arguments().zip(arguments)).for_each(|(old, new)| old.replace_with(*new));
        old.ops().for_each(|it| it.move_to(block, None));
    }
    let extend = |block: Block, change: &dyn Fn(&mut Values)| {
        let end = block.last().expect("the loop is verified");
        edit::edit_operands(end, |field, values| {
            if field == Field::Values {
                change(values);
            }
        });
    };
    extend(test, &|values| {
        values.insert_from_slice(0, &tested[..taken])
    });
    extend(body, &|values| {
        values.extend_from_slice(&forwarded[taken..])
    });
    op.replace_with(&results[taken..]);
    Ok(())
}
