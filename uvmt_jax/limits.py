"""The sizes past which input is refused. All are far above real use."""

MAX_LINE = 1_000_000  # characters
MAX_CELL = 131_072  # characters, which is the limit of Python's CSV reader
MAX_TOKENS = 1024  # of a sentence that a model takes whole
MAX_BEAM = 100
# A compressed file may always hold this many bytes, and beyond that a multiple of its own size.
FREELY_UNPACKED, MAX_EXPANSION = 256_000_000, 100
