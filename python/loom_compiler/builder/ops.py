"""A namespace for each dialect, with a function for each op, generated from the compiler's ODS.

The wheel has their signatures in `ops.pyi`, for editors and type checkers.
"""

from typing import TYPE_CHECKING, Any

from ._making import RECORDS
from ._signatures import module_text

exec(compile(module_text(RECORDS.values()), "<Loom's ops>", "exec"), globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
