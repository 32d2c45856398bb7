"""A real `transformers.Trainer` takes the same steps on our dataset as on that of `datasets`."""

import random

import arrowset


def losses(library, wrap, folder):
    import transformers

    rng = random.Random(0)
    texts = [" ".join(rng.choices(["good", "bad", "plot", "film"], k=rng.randint(2, 9))) for _ in range(64)]
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    encode = wrap(tokenizer)
    dataset = library.Dataset.from_dict({"text": texts, "label": [int("good" in text) for text in texts]})
    dataset = dataset.shuffle(seed=1).map(lambda batch: encode(batch["text"]), batched=True)

    transformers.set_seed(0)
    config = transformers.DistilBertConfig(dim=8, hidden_dim=8, n_layers=1, n_heads=1)
    options = {"max_steps": 6, "logging_steps": 1, "learning_rate": 0.01, "save_strategy": "no", "use_cpu": True}
    trainer = transformers.Trainer(
        transformers.DistilBertForSequenceClassification(config),
        transformers.TrainingArguments(folder, report_to=[], disable_tqdm=True, **options),
        transformers.DataCollatorWithPadding(encode),
        train_dataset=dataset,
    )
    trainer.train()
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_losses_equal_those_with_datasets(hf, tmp_path):
    ours = losses(arrowset, arrowset.Tokenizer, tmp_path)
    assert len(set(ours)) == 6
    assert ours == losses(hf, lambda tokenizer: tokenizer, tmp_path)
