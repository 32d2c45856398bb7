"""Turn questions about long passages into overlapping windows, each labelled with the tokens of its answer."""

from docstrings import docstrings

from arrowset import Dataset, Tokenizer


def ask(row):
    """Ask for the longest word of a docstring, so that the answer's place is known."""
    answer = max(filter(str.isalpha, row["text"].split()), key=len)
    start = f" {row['text']} ".replace("\n", " ").index(f" {answer} ")
    return {"question": f"Which word about {row['name']} is the longest?", "answer": answer, "start": start}


def main() -> None:
    rows = Dataset.from_generator(docstrings, gen_kwargs={"pattern": "[a-d]*.py"})
    rows = rows.filter(lambda row: len(row["text"]) > 300).map(ask)
    tokenizer = Tokenizer.train(rows, "wordpiece", vocab_size=2000)

    def label(batch):
        windows = tokenizer(
            batch["question"],
            batch["text"],
            truncation="only_second",
            max_length=96,
            stride=24,
            padding="max_length",
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        sources, offsets = windows.pop("overflow_to_sample_mapping"), windows.pop("offset_mapping")
        windows["answer"] = [batch["answer"][source] for source in sources]
        windows["span"] = []
        for window, source in enumerate(sources):
            start = batch["start"][source]
            stop = start + len(batch["answer"][source])
            context = [at for at, part in enumerate(windows.sequence_ids(window)) if part == 1]
            inside = [at for at in context if start <= offsets[window][at][0] < stop]
            is_whole = inside and offsets[window][inside[0]][0] == start and offsets[window][inside[-1]][1] == stop
            windows["span"].append([inside[0], inside[-1] + 1] if is_whole else [0, 0])
        return windows

    windows = rows.map(label, batched=True, remove_columns=rows.column_names)
    answered = windows.filter(lambda row: row["span"] != [0, 0])
    right = sum(tokenizer.decode(row["input_ids"][slice(*row["span"])]) == row["answer"] for row in answered)
    print(
        f"{len(rows)} questions, {len(windows)} windows; spans that decode to the answer: {right / len(answered):.0%}"
    )


if __name__ == "__main__":
    main()
