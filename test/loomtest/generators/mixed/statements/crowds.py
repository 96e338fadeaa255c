"""More live values than a GPU has registers, so that both scalar and vector registers spill."""

from ..program.arithmetic import wrapped
from ..program.ops import Form
from ..program.storage import Invocation, Window
from ..program.values import DATA, DATA_BYTES, I1, I32, I64, INDEX, Spread, Value, Vector, View
from .builder import Builder, Inapplicable, Right, Statement
from .coordinates import in_grid
from .digest import mixed, publish
from .loops import Bounds, Theme, counted_loop
from .numbers import apply, compare, converted, extracted, inserted, number, reduced
from .places import view

_WORDS = DATA_BYTES // I32.size
#: How many words the lanes of a subgroup share, and how many each has of its own. AMDGPU has about
#: 100 scalar and 256 vector registers. With the most shared words, the vector registers that hold
#: spilled scalars spill in their turn.
_SHARED_WORDS, _OWN_WORDS = (112, 144, 192, 448, 576), (32, 288, 320, 384)
#: CDNA has these registers too, and fills them before it spills to memory.
_ACCUMULATORS = 256


def _length(value: Value) -> int:
    return value.type.shape[0] if isinstance(value.type, Vector) else 1


def _loaded(b: Builder, words: Value, start: Value, length: int) -> Value:
    def meaning(who: Invocation, window: Window, at: int) -> tuple[int, ...]:
        return tuple(window.load(who, [at + each]) for each in range(length))

    form = Form("vector.load $0[$1] : #0 -> #r", meaning)
    return b.personal(Vector((length,), I32), [words, start], form, Spread.WORKGROUP)


def _shared(b: Builder, words: Value) -> Value:
    """Constants are recomputed where the others are reloaded."""
    length = b.among(2, 4, 8, 8, 16, 16, 16)
    if b.chance(0.75):
        return _loaded(b, words, b.constant(INDEX, b.random.randrange(_WORDS - length)), length)
    lanes = tuple(wrapped(b.random.getrandbits(32), I32) for _ in range(length))
    form = Form(f"vector.constanti {list(lanes)} : #r", lambda: lanes)
    return b.pure(Vector((length,), I32), [], form)


def _own(b: Builder, words: Value, item: Value) -> Value:
    length = b.among(4, 8, 16, 16, 16)
    start = apply(b, "add", item, b.random.randrange(_WORDS - length - b.grid.total))
    return _loaded(b, words, start, length)


def _splat(b: Builder, x: Value, length: int) -> Value:
    form = Form("vector.splat $0 : #r", lambda a: (a,) * length)
    return b.pure(Vector((length,), I32), [x], form)


def _stirred(b: Builder, x: Value, member: Value, partly: float = 0.5) -> Value:
    """A word that depends on both, in a way that needs all of `member` to wait for `x`.

    By the chance `partly` it reads only some lanes of a vector, so lanes die at different times.
    """
    if member.type == I1:
        form = Form("scf.select $0, $1, $2 : #r", lambda is_first, p, q: p if is_first else q)
        return b.pure(I32, [member, x, apply(b, "xori", x, b.random.getrandbits(31))], form)
    if member.type == I64:
        total = apply(b, "addi", converted(b, x, I64), member)
        return mixed(b, converted(b, total, I32), converted(b, apply(b, "shrui", total, 32), I32))
    length = _length(member)
    if b.chance(partly):
        for lane in b.random.sample(range(length), b.random.randint(1, min(length, 4))):
            x = mixed(b, x, extracted(b, member, b.constant(INDEX, lane)))
        return x
    # On CDNA a constant factor needs a register, unlike a constant term.
    name, odd = b.among("addi", "muli", "muli"), apply(b, "ori", x, 1)
    return reduced(b, "xori", apply(b, name, _splat(b, odd, length), member), x)


class Crowd:
    """Values that are made at the kernel's start, and read here and there until its end."""

    def __init__(self, b: Builder) -> None:
        words, item = view(b, b.need(DATA), View((_WORDS,), I32)), in_grid(b)
        self.shared = [b.argument(I64, b.random.getrandbits(63)) for _ in range(b.among(0, 4, 12))]
        self.own: list[Value] = []
        least_shared, least_own = b.among(*_SHARED_WORDS), b.among(*_OWN_WORDS)
        if b.device == "gfx942" and b.chance(0.4):
            least_own += _ACCUMULATORS
        while sum(map(_length, self.shared)) < least_shared:
            self.shared.append(_shared(b, words))
        while sum(map(_length, self.own)) < least_own:
            self.own.append(_own(b, words, item))
        # A condition that differs by lane takes scalar registers.
        for each in self.own[: b.among(0, 2, 8)]:
            self.own.append(compare(b, "slt", extracted(b, each, b.constant(INDEX, 0)), 0))
        # Without this store, LLVM would move the loads down to their first readers.
        publish(b, self.digest(b, number(b, I32)))

    def digest(self, b: Builder, hash: Value) -> Value:
        members = [*self.shared, *self.own]
        for member in b.random.sample(members, len(members)):
            hash = _stirred(b, hash, member, partly=0.15)
        return hash

    def _members(self, b: Builder) -> list[Value]:
        return self.shared + (self.own if b.scope.widest_pick == Spread.LANE else [])

    def _read(self, b: Builder) -> None:
        x = number(b, I32)
        for member in b.random.choices(self._members(b), k=b.among(1, 2, 4, 8)):
            x = _stirred(b, x, member)
        b.keep(x)

    def _changed(self, b: Builder, vector: Value) -> Value:
        """The vector, with all or one of its lanes replaced."""
        x, length = _stirred(b, number(b, I32), b.among(*self._members(b))), _length(vector)
        if b.chance(0.5):
            return inserted(b, x, vector, b.constant(INDEX, b.random.randrange(length)))
        return apply(b, "xori", vector, _splat(b, x, length))

    def _vectors(self, b: Builder, count: int) -> list[Value]:
        return b.random.choices([each for each in self._members(b) if _length(each) > 1], k=count)

    def _carry(self, b: Builder) -> None:
        """A loop changes some of the vectors, which stay in scalar registers if they can."""
        spread = b.among(Spread.WORKGROUP, Spread.LANE)

        def trip(counter: Value, carried: list[Value]) -> list[Value]:
            if counter.spread > spread:
                raise Inapplicable
            b.keep(_stirred(b, converted(b, counter, I32), b.among(*carried)))
            with b.narrowed(spread):
                changed = [self._changed(b, each) for each in carried]
            b.used.update(changed)
            self._read(b)
            return changed

        with b.narrowed(spread):
            initial = self._vectors(b, b.among(1, 2, 3))
        counted_loop(b, theme=Theme(initial, trip, spread, spread))

    def main_loop(self, b: Builder) -> None:
        """Most of the kernel is in it, so LLVM holds its constants in registers too."""

        def trip(_: Value, carried: list[Value]) -> list[Value]:
            b.fill(b.budget)
            return []

        ends = b.constant(INDEX, 0), b.argument(INDEX, 2), b.constant(INDEX, 1)
        counted_loop(b, theme=Theme([], trip, bounds=Bounds(*ends, 2)))

    def statements(self, weight: float) -> list[Statement]:
        """Together they have this weight."""
        return [
            Statement(self._read, 0.7 * weight),
            Statement(lambda b: b.keep(self._changed(b, *self._vectors(b, 1))), 0.15 * weight),
            Statement(self._carry, 0.15 * weight, Right.EFFECTS),
        ]
