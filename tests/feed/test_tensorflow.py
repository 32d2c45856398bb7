import numpy as np
import pytest
import tensorflow as tf

import arrowset
from arrowset.errors import CastError
from arrowset.run.pool import stop_idle_workers

DATA = {
    "x": [[k, k + 0.5] for k in range(23)],
    "label": [k % 2 for k in range(23)],
    "flag": [k > 5 for k in range(23)],
    "text": [f"é {k}" for k in range(23)],
    "ids": [[k] * (1 + k % 4) for k in range(23)],
}


def pad(rows, value):
    width = max(len(row["ids"]) for row in rows)
    ids = [np.pad(row["ids"], (0, width - len(row["ids"])), constant_values=value) for row in rows]
    return {"ids": np.array(ids), "labels": np.array([row["label"] for row in rows])}


def elements(dataset):
    return [tf.nest.map_structure(lambda tensor: np.asarray(tensor.numpy()).tolist(), element) for element in dataset]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4, "columns": ["x", "flag", "text"]},
        {"batch_size": 4, "columns": "x", "label_cols": "label", "drop_remainder": True, "prefetch": False},
        {"batch_size": 1, "columns": ["ids", "x"], "label_cols": ["label", "flag"]},
        {"batch_size": 100, "columns": "text"},
        {"columns": "x", "label_cols": "text"},
        {"batch_size": 5, "columns": "ids", "label_cols": "label", "collate_fn": pad, "collate_fn_args": {"value": -1}},
    ],
)
def test_equals_datasets(hf, options):
    ours, theirs = (library.Dataset.from_dict(DATA).to_tf_dataset(**options) for library in (arrowset, hf))
    assert ours.element_spec == theirs.element_spec
    assert elements(ours) == elements(theirs)
    assert len(ours) == len(elements(ours))


def test_shuffling_gives_every_row_once_in_a_new_order_that_the_seed_fixes():
    def two_epochs():
        tf.random.set_seed(0)
        dataset = arrowset.Dataset.from_dict({"id": np.arange(1001)}).to_tf_dataset(8, "id", shuffle=True)
        return [np.concatenate(list(dataset)).tolist() for _ in range(2)]

    first, second = two_epochs()
    assert sorted(first) == sorted(second) == list(range(1001))
    assert first != second
    assert two_epochs() == [first, second]


def test_transforms_and_workers():
    dataset = arrowset.Dataset.from_dict(DATA).with_transform(lambda batch: {"size": list(map(len, batch["ids"]))})
    assert elements(dataset.to_tf_dataset(20, "size", num_workers=1)) == [[1, 2, 3, 4] * 5, [1, 2, 3]]
    stop_idle_workers()


def test_keras_fit():
    x = np.random.default_rng(0).normal(size=(250, 3))
    dataset = arrowset.Dataset.from_dict({"x": x, "y": x @ [1, -2, 3]})
    model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    model.fit(dataset.to_tf_dataset(16, "x", shuffle=True, label_cols="y"), epochs=3, verbose=0, shuffle=False)
    assert model.get_weights()[0][:, 0].tolist() == pytest.approx([1, -2, 3], abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_cols": "label"}, "needs columns"),
        ({"columns": ["x", "x"]}, "twice"),
        ({"columns": "size"}, "'size' is not in the dataset. Its columns are: 'x', 'label', 'flag'"),
        ({"num_workers": -1}, "num_workers"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        arrowset.Dataset.from_dict(DATA).to_tf_dataset(2, **options)


def test_data_that_forms_no_tensor_is_an_error():
    with pytest.raises(CastError, match="'point'"):
        arrowset.Dataset.from_dict({"point": [{"x": 1}]}).to_tf_dataset(2)
    with pytest.raises(tf.errors.OpError, match="'ids' does not form a tensor"):
        list(arrowset.Dataset.from_dict(DATA).to_tf_dataset(2, "ids"))
    with pytest.raises(tf.errors.OpError, match="Remove its nulls"):
        list(arrowset.Dataset.from_dict({"n": [1] * 5000 + [None]}).to_tf_dataset(2))
