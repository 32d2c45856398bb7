"""Cut text into equal blocks for a language model, and resume the batches in the middle of an epoch."""

import json

from docstrings import docstrings

from arrowset import Dataset, Tokenizer


def main() -> None:
    rows = Dataset.from_generator(docstrings, gen_kwargs={"pattern": "[a-h]*.py"})
    tokenizer = Tokenizer.train(rows, "bpe", vocab_size=2000)
    tokens = rows.shuffle(seed=0).tokenize(tokenizer, return_attention_mask=False)
    blocks = tokens.pack(128, separator=tokenizer.eos_token_id, position_ids=True, drop_last=True).with_format("numpy")

    loader = blocks.loader(8, shuffle=True, seed=0)
    batches = iter(loader)
    next(batches)
    checkpoint = json.dumps(loader.state_dict())  # Save this beside the model's weights.

    resumed = blocks.loader(8, shuffle=True, seed=0)
    resumed.load_state_dict(json.loads(checkpoint))
    same = (next(iter(resumed))["input_ids"] == next(batches)["input_ids"]).all()
    print(f"{len(blocks)} blocks of {len(blocks[0]['input_ids'])} tokens; resumed at the same batch: {same}")


if __name__ == "__main__":
    main()
