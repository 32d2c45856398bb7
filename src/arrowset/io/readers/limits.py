"""The sizes that readers work in, and the limit past which they refuse a record."""

BLOCK_BYTES = 6 << 20
"""How much of a file is parsed at once. No piece of an eager load is larger, so a thread never waits on another."""

MIN_PIECE_BYTES = 512 << 10
STREAM_PIECE_BYTES = 128 << 20
MAX_PIECE_FILES = 500
SEARCHED_BYTES = 64 << 20
"""How far a stream of JSON looks for the columns that it is asked for."""

MAX_RECORD_BYTES = 256 << 20
