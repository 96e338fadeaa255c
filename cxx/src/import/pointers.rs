//! Pointers as operands of ops.
//!
//! A pointer parameter may lead into the middle of an allocation, so C may go below it. Loom's
//! `offset` is never negative, and such an address needs a `buffer.advance`. Every address whose
//! sign is not obvious gets one, and loses it again if the facts of the finished function allow.

use super::{Address, Importer, Val, emit::known};
use loom_dialects::{Builder, Field, Kind, Op, Scalar, Ty, Value};
use loom_passes::Facts;

/// How many ops deep the sign of an offset is looked for.
const MOST_LEVELS: u32 = 8;

/// Whether the ops that compute an integer show that it is not negative.
fn is_natural(value: Value, levels: u32) -> bool {
    if let Some(constant) = known(value) {
        return constant >= 0;
    }
    let op = value.defining_op().filter(|_| levels > 0);
    value.ty() == Ty::OFFSET
        || op.is_some_and(|op| match op.kind() {
            Some(Kind::ScalarExtui) => true,
            Some(Kind::IndexCast) if value.ty() != Ty::INDEX => false,
            Some(Kind::IndexCast | Kind::IndexAdd | Kind::IndexMul) => {
                op.operands().all(|it| is_natural(it, levels - 1))
            }
            _ => false,
        })
}

/// Whether the buffer starts its allocation, so that nothing before it may be accessed.
fn is_whole(buffer: Value) -> bool {
    (buffer.defining_op())
        .is_some_and(|it| it.is(Kind::BufferAlloca) || it.is(Kind::BufferConstant))
}

/// Gives a plain offset to each address in `symbol` that cannot lie before its buffer. Other
/// compilers of Loom have no `buffer.advance`.
pub fn drop_needless_advances(symbol: Op) {
    let mut advances = Vec::new();
    symbol.walk(&mut |op| advances.extend(op.is(Kind::BufferAdvance).then_some(op)));
    if advances.is_empty() {
        return;
    }
    let facts = Facts::of_source(symbol);
    let needless = Vec::from_iter(advances.into_iter().filter_map(|advance| {
        // Its one user takes the offset next.
        let (user, position) = advance.result(0).uses().next()?;
        let (buffer, bytes) = (advance.operand(0), advance.operand(1));
        let total = match known(user.operand(position + 1)) {
            Some(0) => bytes,
            _ => bytes.defining_op()?.operand(0),
        };
        // Programs step past the start of an array, and pass or compare such a pointer.
        let is_accessed = matches!(
            user.kind(),
            Some(Kind::BufferView | Kind::BufferCopy | Kind::BufferFill)
        );
        let is_inside = is_whole(buffer) && is_accessed && known(total).is_none();
        (is_inside || facts.range_at(total, advance).low >= 0).then_some((
            advance,
            (user, position),
            total,
        ))
    }));
    for (advance, (user, position), total) in needless {
        let cast = Builder::before(advance).op(Kind::IndexCast);
        let cast = cast.value(Field::Source, total);
        user.set_operand(position + 1, cast.finish_as(&Ty::OFFSET));
        advance.replace_with(&[advance.operand(0)]);
    }
}

impl Importer<'_> {
    /// A `buffer` and an `offset` that name the same byte as the address, for one op to take.
    pub(super) fn position(&mut self, address: Address) -> [Value; 2] {
        if is_natural(address.offset, MOST_LEVELS) {
            return self.unmoved(address);
        }
        let buffer = self.moved(address.buffer, address.offset);
        [buffer, self.zero_of(&Ty::OFFSET)]
    }

    /// The position in which a function takes or returns a pointer. Loom code may look at either
    /// value, so the buffer moves only for an address that lies before it.
    pub(super) fn passed(&mut self, address: Address) -> [Value; 2] {
        if known(address.offset).is_some() || is_natural(address.offset, MOST_LEVELS) {
            return self.position(address);
        }
        let zero = self.index(0);
        let offset = self.apply(Kind::IndexMax, &[address.offset, zero]);
        // Unlike a minimum, a difference cancels when the two are added again.
        let before = self.apply(Kind::IndexSub, &[address.offset, offset]);
        let buffer = self.moved(address.buffer, before);
        self.unmoved(Address { buffer, offset })
    }

    fn moved(&mut self, buffer: Value, bytes: Value) -> Value {
        (self.start(Kind::BufferAdvance, &[buffer, bytes])).finish_as(&Ty::Buffer)
    }

    fn unmoved(&mut self, address: Address) -> [Value; 2] {
        let offset = self.cast_index(address.offset, Scalar::Offset);
        [address.buffer, offset]
    }

    /// Where a pointer points in memory.
    pub(super) fn address(&mut self, pointer: &Val) -> Address {
        match pointer {
            Val::Address(address) => *address,
            Val::Variable(path) => self.spill(path),
            Val::Either(condition, sides) => {
                let [yes, no] = sides.each_ref().map(|it| self.address(it));
                Address {
                    buffer: self.select(*condition, [yes.buffer, no.buffer]),
                    offset: self.select(*condition, [yes.offset, no.offset]),
                }
            }
            _ => unreachable!("the value is a pointer"),
        }
    }

    /// The same value in a form that a slot can keep across branches and loops.
    pub(super) fn settled(&mut self, value: Val) -> Val {
        match value {
            Val::Either(..) => Val::Address(self.address(&value)),
            _ => value,
        }
    }
}
