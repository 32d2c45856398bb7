"""Tell the docstring of a class from that of a function, with a bag of token embeddings in torch."""

import pyarrow.compute as pc
import torch
from docstrings import docstrings

from arrowset import Dataset, Tokenizer


def main() -> None:
    torch.manual_seed(0)
    rows = Dataset.from_generator(docstrings).filter(pc.utf8_length(pc.field("text")) > 20).drop_duplicates("text")
    splits = rows.class_encode_column("kind").train_test_split(0.2, stratify_by_column="kind", seed=0)
    tokenizer = Tokenizer.train(splits["train"], "wordpiece", vocab_size=2000, lowercase=True)
    splits = splits.tokenize(tokenizer, truncation=True, max_length=48).with_format("torch", ["input_ids", "kind"])

    model = torch.nn.EmbeddingBag(len(tokenizer), 2, mode="sum", padding_idx=tokenizer.pad_token_id)
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    padding = {"input_ids": tokenizer.pad_token_id}
    loader = splits["train"].loader(64, shuffle=True, seed=0, padding=padding)
    for epoch in range(4):
        loader.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch["input_ids"]), batch["kind"]).backward()
            optimizer.step()

    batches = splits["test"].loader(256, padding=padding)
    right = sum((model(batch["input_ids"]).argmax(1) == batch["kind"]).sum().item() for batch in batches)
    print(f"accuracy {right / len(splits['test']):.2f}")


if __name__ == "__main__":
    main()
