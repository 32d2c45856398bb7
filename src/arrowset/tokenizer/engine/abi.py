"""What Python and the kernels agree on: constants, and the one C struct that every kernel receives."""

import ctypes
from typing import Annotated, Any

# Pointers. Python stores an address in such a field; a kernel indexes it, with no bounds check.
Bytes = Annotated[Any, "uint8"]
Int32s = Annotated[Any, "int32"]
Int64s = Annotated[Any, "int64"]
Floats = Annotated[Any, "float64"]

# The flags of a character. Zero means that its block has not been probed yet.
KNOWN = 1 << 0
SPACE = 1 << 1
LETTER = 1 << 2
NUMBER = 1 << 3
UPPER = 1 << 4  # May stand in the leading, upper-case part of a word.
LOWER = 1 << 5  # May stand in the trailing, lower-case part.
WORD = 1 << 6
PUNCTUATION = 1 << 7
DIGIT = 1 << 8
CHANGES = 1 << 9  # The normalizer replaces it.
ATTACHES = 1 << 10  # Must be normalized together with the character before it.
LEADS = 1 << 11  # Must be normalized together with the next character that does not attach.
SOLID = 1 << 12  # Neither is nor becomes white space, so text may be cut beside it.
CODE_POINTS = 1 << 21  # All that four bytes can spell, so that malformed text stays inside the tables.

# Steps of normalization.
MAP, STRIP_LEFT, STRIP_RIGHT, PREPEND, REPLACE_BLANK, REPLACE_BLANK_RUN = range(6)
# Ways to split text into words.
WHOLE, AT_SPACES, AT_PUNCTUATION, AT_WORD_EDGES, AT_DIGITS, AT_DIGIT_RUNS, AT_MARKERS, GPT2, GPT4, O200K = range(10)
# Which pieces get a marker in front.
NEVER, FIRST, ALWAYS = range(3)
# Models.
BYTE_BPE, CHARACTER_BPE, WORDPIECE, UNIGRAM = range(4)

# Where text may be cut into chunks that encode independently. `|` is the cut, and X a solid character.
CUT_BEFORE_BLANKS = 1 << 0  # X|␣
CUT_BEFORE_LAST_BLANK = 1 << 1  # |␣X
CUT_BEFORE_NEWLINES = 1 << 2  # X|⏎ and |⏎X
CUT_AFTER_LONE_NEWLINES = 1 << 3  # ⏎|X, where there is a cut before the newline
CUT_AFTER_LINES = 1 << 4  # a|⏎, 1|⏎ and ⏎|X, where X is not a slash
CUT_AFTER_LETTERS = 1 << 5  # a|.
CUT_BEFORE_LETTERS = 1 << 6  # .|a
CUT_AT_PUNCTUATED_DIGITS = 1 << 7  # 1|. and .|1
CUT_AT_LETTERED_DIGITS = 1 << 8  # a|1 and 1|a

# The roots of the trie, and the flags in the low bits of an added token's value there.
VOCABULARY, RAW_TOKENS, NORMALIZED_TOKENS, SHIELDED = range(4)
ROOTS = 4
SWALLOWS_LEFT, SWALLOWS_RIGHT, SINGLE_WORD, IGNORED = 1, 2, 4, 8
TOKEN_FLAG_BITS = 4

# A pair map takes two numbers of KEY_BITS to one of VALUE_BITS.
KEY_BITS = 21
VALUE_BITS = 22
ABSENT = (1 << VALUE_BITS) - 1
KEY_LIMIT = (1 << KEY_BITS) - 2
BUCKET = 8
JOIN_BITS = 18
SPELLING_BITS = 20
COMMON_CODES = 1 << 16  # The characters below this have tables that need no hashing.
NO_TOKEN = -1  # As the unknown token: the model has none, and drops what it does not know.
MISSING_TOKEN = -2  # As the unknown token: `tokenizers` raises an error where it is needed.

# Sizes of the fixed buffers.
FRONT_BITS = 18  # Buckets of 64 bytes.
KEY_BYTES = 15  # The longest chunk in the front cache.
MEMO_BITS = 19
MEMO_ITEMS = 1 << 22
BLOCK = 62  # A 64-bit mask covers this many positions, and a neighbour on either side.
WINDOW = 32 * BLOCK
PADDING = 128

# What a kernel may ask of Python.
GROW_TEXT, GROW_WORD, GROW_OUTPUT, PROBE, NORMALIZE, DOUBT = range(6)


class Job(ctypes.Structure):
    """A pipeline, its tables and one thread's buffers. Every field takes eight bytes."""

    # The pipeline: see `Recipe` and `Cutting`.
    steps: Int64s  # [step_count, 2]: a step and its character.
    step_count: int
    outer_split: int
    marker: int
    prefix: int
    inner_split: int
    number_run: int
    contractions: int
    model: int
    anchored: int
    joined: int
    cuts: int
    inner_cuts: int
    sticky: int
    digits_split: int
    swallows_right: int
    openers: Bytes  # [opener_count, 3]: a shielded string's first byte, and the range of the second.
    opener_count: int
    first_bytes: Bytes  # [256]: bit `root` is set if an added token under that root starts with the byte.
    hidden_tokens: int  # Whether some added token can match where no shielded string does.

    # Characters: see `Characters`.
    flags: Int32s
    replacements: Int32s
    replacement_bytes: Int32s

    # The model: see `Tables`.
    edges: Int64s
    edge_shift: int
    first_nodes: Int32s
    node_values: Int32s
    node_count: int
    node_room: int
    merges: Int64s
    merge_shift: int
    merged: Int32s
    joins: Bytes
    premerged: Int32s
    fragment_ranks: Int32s
    spellings: Bytes
    alphabet: Int32s
    byte_tokens: Int32s
    node_scores: Floats
    unknown: int
    unknown_score: float
    tie_margin: float
    fuse_unknown: int
    whole_words_first: int
    continuation: int
    longest_word: int

    # Text: a padded copy of some rows, then, up to `top`, what is made from the chunk in hand.
    text: Bytes
    row_starts: Bytes  # Beside `text`: 1 where a row starts.
    origins: Int32s  # Beside `text`, with `details`: the character of its row that each byte came from.
    text_room: int
    top: int
    source_shift: int  # Added to a position in `text`, it gives the position in the caller's buffer.
    chunk: int
    shielded_until: int

    # The window of chunks in hand.
    borders: Int64s
    keys: Int64s
    key_masks: Int64s
    counts: Int64s
    one_row: Int64s  # The offsets and bounds of a single text.
    one_bounds: Int64s

    # The caches.
    front: Int64s
    memo_slots: Int64s
    memo: Int32s
    memo_top: int

    # The word in hand.
    symbols: Int32s
    starts: Int32s
    before: Int32s
    after: Int32s
    ranks: Int32s
    heap: Int64s
    best: Floats
    near_ties: int
    word_room: int

    # The output. `spans` and `words` exist only with `details`.
    details: int
    ids: Int32s
    spans: Int32s
    words: Int32s
    output_room: int
    count: int
    character: int
    word: int

    # The way back to Python.
    callback: int
    answered: int
    answer: Int32s
    answer_size: int
    doubts: int


Job._fields_ = [
    (name, ctypes.c_double if kind is float else ctypes.c_int64) for name, kind in Job.__annotations__.items()
]
