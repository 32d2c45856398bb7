"""The sizes that readers work in, and the limits past which they refuse a file."""

BLOCK_BYTES = 4 << 20
"""How much of a file is parsed at once."""

MIN_PIECE_BYTES = 8 << 20
MAX_PIECE_BYTES = 256 << 20
PIECES_WANTED = 32
"""A load is cut into about this many pieces, within the two sizes above."""

MAX_PIECE_FILES = 500

MAX_RECORD_BYTES = 256 << 20
