"""From the arguments of `load_dataset` to the files of each split."""
