"""Text to token ids, from Arrow to Arrow, with no knowledge of datasets.

`plan` settles the options of a call, `texts` makes its input Arrow, `engine` gives the tokens of each text, `layout`
arranges them in rows with special tokens and padding, and `ragged` hands a column out as Arrow, lists or a tensor.
`Tokenizer` holds a `pipeline` from one of the `sources`, and small inputs take the shortcuts `single` and `short`.
"""
