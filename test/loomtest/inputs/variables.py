"""The inputs being chosen, and what has been learnt about each."""

import math
import random
from dataclasses import dataclass

from .values import Number, Variable

#: Sizes start near this, which is more than one tile and not a whole number of them...
TYPICAL = 150
#: ...or at this many blocks, so that loops over blocks turn several times.
TYPICAL_BLOCKS = 5
#: Seeds from this one on draw each size from a wide range instead, down to the least allowed.
FIRST_VARIED_SEED = 4
#: Inputs that are byte offsets start this far apart, so that what they point to does not overlap.
OFFSET_ALIGNMENT, OFFSET_SPACING = 4096, 4 << 20


@dataclass(frozen=True)
class Domain:
    low: int = 0
    high: int = 2**31 - 1
    step: int = 1

    def narrowed(self, predicate: str, *limits: int) -> "Domain":
        low, high, step = self.low, self.high, self.step
        if predicate in ("range", "ge", "gt", "min", "eq"):
            low = max(low, limits[0] + (predicate == "gt"))
        if predicate in ("range", "le", "lt", "max", "eq"):
            high = min(high, limits[-1] - (predicate == "lt"))
        if predicate in ("mul", "multiple_of"):
            step = math.lcm(step, limits[0])
        return Domain(low + -low % step, high - high % step, step)

    def nearest(self, value: int) -> int:
        return max(self.low, min(self.high, value - value % self.step))


class Variables:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.values: dict[Variable, int] = {}
        self.domains: dict[Variable, Domain] = {}
        self.mutations = 0
        self.is_varied = seed >= FIRST_VARIED_SEED

    def read(self, variable: Variable) -> Number:
        if variable not in self.values:
            self.values[variable] = self._typical(self.domains.setdefault(variable, Domain()))
        return Number(self.values[variable], frozenset([variable]), variable)

    def _typical(self, domain: Domain) -> int:
        wanted = max(TYPICAL + self.random.randrange(-9, 10), TYPICAL_BLOCKS * domain.step)
        if self.is_varied:
            wanted = int((2 * wanted / domain.step) ** self.random.random()) * domain.step
        if domain.step == OFFSET_ALIGNMENT and domain.high > 64 * OFFSET_SPACING:
            others = sum(each.step == OFFSET_ALIGNMENT for each in self.domains.values()) - 1
            wanted += others * OFFSET_SPACING
        if wanted > domain.high:
            wanted = self.random.randint((domain.low + domain.high + 1) // 2, domain.high)
        return domain.nearest(wanted)

    def narrow(self, variable: Variable, predicate: str, *limits: int) -> bool:
        """Adds a promise about the variable itself. Tells whether its value had to change."""
        old, value = self.domains[variable], self.values[variable]
        new = old.narrowed(predicate, *limits)
        if new == old or new.low > new.high:
            return False
        self.domains[variable] = new
        if new.step != old.step or new.nearest(value) != value:
            self.values[variable] = self._typical(new)
        return self.values[variable] != value

    def mutate(self, candidates: frozenset[Variable]) -> None:
        """Changes one of the candidates, more often downwards."""
        self.mutations += 1
        movable = [each for each in candidates if self.domains[each].low < self.domains[each].high]
        variable = self.random.choice(sorted(movable or candidates, key=str))
        domain, value = self.domains[variable], self.values[variable]
        others = [self.values[each] for each in sorted(candidates - {variable}, key=str)]
        choices = [value // 2, value // 2, value // 4, 2 * value, domain.low, self._typical(domain)]
        choices += [domain.low + self.random.randrange(5) * domain.step, *others[:1]]
        choices += [1 << self.random.randrange(max(value.bit_length(), 1) + 1)]
        self.values[variable] = domain.nearest(self.random.choice(choices))
