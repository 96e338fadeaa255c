"""The arithmetic types of C++, as far as the writer must know them to avoid overflow."""

BITS = {
    "bool": 1,
    "char": 8,
    "signed char": 8,
    "unsigned char": 8,
    "short": 16,
    "unsigned short": 16,
    "int": 32,
    "unsigned": 32,
    "long": 64,
    "unsigned long": 64,
}
INTEGERS = list(BITS)
FLOATS = ["float", "double"]
#: In the order in which the usual arithmetic conversions prefer them.
SCALARS = INTEGERS + FLOATS
#: The types whose arithmetic must not overflow.
STRICT = ["int", "long"]


def common(*types: str) -> str:
    """The type of the usual arithmetic conversions. Of one type, it is the promoted type."""
    return max(["int", *types], key=SCALARS.index)


def is_signed(type: str) -> bool:
    return type != "bool" and not type.startswith("unsigned")


def unsigned(type: str) -> str:
    """The unsigned type of the same rank, once promoted."""
    return "unsigned long" if BITS[type] == 64 else "unsigned"


def magnitude_bits(type: str) -> int:
    return BITS[type] - is_signed(type)
