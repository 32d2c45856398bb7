"""Text that came with the data, made safe to print."""


def harmless(text: str) -> str:
    """`text` with escapes in place of the characters that a terminal would act on, or that reorder or hide text."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
