"""From raw files to training batches: the API of Hugging Face `datasets`, many times faster."""
