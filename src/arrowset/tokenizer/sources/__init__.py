"""Where a tokenizer comes from: a folder or the Hub, another library's object, or training."""
