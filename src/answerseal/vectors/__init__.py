"""Test vectors for the format: write them, and check any implementation against them.

docs/vectors.md gives the files and the protocol.
"""

from answerseal.vectors._check import Report, check
from answerseal.vectors._compare import Failure
from answerseal.vectors._generate import generate

__all__ = ["Failure", "Report", "check", "generate"]
