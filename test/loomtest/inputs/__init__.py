"""Derives valid random inputs for any kernel from its source.

A kernel promises things about its scalars and about the control words that it loads, and its
behaviour is undefined if they are false. `trace` follows the integer part of a few work-items,
`solve` changes the inputs until every promise that they meet holds, and `data` fills the rest of
memory at random.
"""

from .data import Inputs, Texture
from .solve import NoInputs, Plan, solve
from .variables import FIRST_VARIED_SEED

__all__ = ["FIRST_VARIED_SEED", "Inputs", "NoInputs", "Plan", "Texture", "solve"]
