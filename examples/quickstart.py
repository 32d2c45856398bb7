"""The main job without a download: a CSV of real text, a tokenizer trained on it, `arrowset prepare`, and batches."""

import subprocess
import sys
import tempfile

from docstrings import docstrings

from arrowset import Dataset, Tokenizer, load_from_disk


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = Dataset.from_list(list(docstrings()))
        rows.to_csv(f"{folder}/docstrings.csv")
        Tokenizer.train(rows, "bpe", vocab_size=4000).save(f"{folder}/tokenizer")

        command = ["arrowset", "prepare", "docstrings.csv", "--tokenizer", "tokenizer", "--out", "tokens"]
        print("$", *command, flush=True)
        subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True)

        tokens = load_from_disk(f"{folder}/tokens").with_format("numpy", ["input_ids", "attention_mask"])
        loader = tokens.loader(32, shuffle=True, seed=0, padding=True)
        print(f"{len(loader)} shuffled batches; the first has the shape {next(iter(loader))['input_ids'].shape}")


if __name__ == "__main__":
    main()
