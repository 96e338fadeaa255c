"""Functions, templates and early exits."""

from collections.abc import Callable

from ..program.jumps import Call, Exit, Routine
from ..program.ops import Block
from ..program.values import I32, PRIVATE, TILE, Fragment, Spread, Type, Value
from .builder import Builder, Callee, Frame, Inapplicable, Right, Statement
from .digest import digest, publish
from .joins import any_spread, crossing, nest, stand_in, successor
from .numbers import apply, condition
from .places import is_slab

_RIGHTS = {"": Right.ALL, "pure": Right.NONE, "readonly": Right.LOADS | Right.SLAB_LOADS}


def _call(b: Builder, routine: Routine, arguments: list[Value]) -> None:
    results = [b.new(each.type, each) for each in routine.returned]
    for result in results:
        result.is_late = b.scope.is_pipelined
    b.add(Call(results, arguments, routine))
    b.keep(*results)


def _may_be_allocated(type: Type) -> bool:
    return type in (PRIVATE, TILE) or is_slab(type)


def _new_routine(b: Builder) -> None:
    nest(b)
    arguments = crossing(b, b.control)
    parameters = [stand_in(b, each) for each in arguments]
    # What a function allocates need not outlive it, so it returns nothing that could be such.
    models = [each for each in parameters if not _may_be_allocated(each.type)][:2]
    returned = [*(b.new(it.type, it) for it in models), b.new(I32, spread=Spread.LANE)]
    dialect = b.among("func", "func", "func", "template")
    effect = b.among("pure", "readonly", *[""] * 6) if b.may(Right.EFFECTS) else "pure"
    dialect = "func" if effect else dialect
    policy = b.among("", "inline", "noinline", "noinline") if dialect == "func" else ""
    routine = Routine(dialect, f"f{next(b.numbers)}", returned, Block(parameters))
    routine.modifiers = f"{effect} {policy}".strip()
    frame, older = Frame(routine, models=models), list(b.scope.values)
    control, spent = b.control, (b.workgroup_bytes, b.budget)
    changes = {"rights": b.scope.rights & _RIGHTS[effect], "widest_exit": Spread.LANE}
    with b.inside(routine.body, frame=frame, control=control, is_pipelined=False, **changes):
        b.fill(b.among(2, 3, 4))
        routine.body.yields = [*(successor(b, each) for each in models), digest(b, older)]
    for each in returned:
        each.spread = max(each.spread, frame.exits)
    size, statements = b.workgroup_bytes - spent[0], spent[1] - b.budget
    b.scope.callees.append(Callee(routine, control, size, statements))
    _call(b, routine, arguments)
    if b.chance(0.4):
        b.attempt(_call_again)


def _call_again(b: Builder) -> None:
    callees = [each for each in b.scope.callees if b.control <= each.control]
    if not b.may(Right.EFFECTS):
        callees = [each for each in callees if "pure" in each.routine.modifiers]
    if not callees:
        raise Inapplicable
    callee, arguments = b.among(*callees[-2:]), []
    for parameter in callee.routine.body.parameters:
        with b.narrowed(parameter.spread):
            arguments.append(b.need(parameter.type))
    b.reserve_workgroup_bytes(callee.workgroup_bytes)
    b.budget -= callee.statements // 2
    _call(b, callee.routine, arguments)


def early_exit(b: Builder, last_words: Callable[[Builder], object] | None = None) -> None:
    frame, widest = b.scope.frame, b.scope.widest_exit
    routine = frame.routine
    if widest is None or b.control > widest:
        raise Inapplicable
    with b.parting(min(widest, any_spread(b))):
        leaves = condition(b) if b.chance(0.5) else apply(b, "andi", condition(b), condition(b))
    paths = max(b.control, leaves.spread)
    if paths == Spread.LANE and any(isinstance(each.type, Fragment) for each in frame.models):
        raise Inapplicable
    farewell, older = Block(), list(b.scope.values)
    with b.inside(farewell, control=paths, widest_exit=None):
        if last_words:
            last_words(b)
        elif b.chance(0.5):
            b.fill(1)
        if routine.returned:
            farewell.yields = [*(successor(b, each) for each in frame.models), digest(b, older)]
        elif farewell.ops:
            publish(b, digest(b, older))
    is_in_kernel_body = b.scope.block is b.kernel.routine.body
    name = "kernel.exit" if is_in_kernel_body and b.chance(0.7) else "func.exit"
    b.add(Exit([], [leaves], routine, farewell, name))
    frame.exits = max(frame.exits, paths)


CALLS = [Statement(_new_routine, 2.2), Statement(_call_again, 1, Right.EFFECTS)]
EXITS = [Statement(early_exit, 0.8, Right.EFFECTS)]
