"""The feature classes, compared with those of `datasets`."""

import copy
import inspect
import json
import pickle

import pyarrow as pa
import pytest

from arrowset.schema import features as ours
from arrowset.schema.encode import encode_columns
from arrowset.schema.features import Array2D, ClassLabel, Features, List, Sequence, Value
from arrowset.schema.fields import adopt, export, feature_of, features_of, schema_of


def everything(lib):
    return lib.Features(
        number=lib.Value("int32"),
        alias=lib.Value("float"),
        named=lib.Value("utf8", id="kept"),
        stamp=lib.Value("timestamp[us, tz=UTC]"),
        money=lib.Value("decimal128(5, 2)"),
        label=lib.ClassLabel(names=["a", "b"]),
        counted=lib.ClassLabel(num_classes=2),
        pair=lib.List(lib.Value("int8"), length=2),
        large=lib.LargeList(lib.ClassLabel(names=["x"])),
        columns=lib.Sequence({"a": lib.Value("int8")}),
        rows=lib.List({"a": lib.Json(), "b": lib.List(lib.List(lib.Value("bool"), length=3))}),
        short=[lib.Value("int8")],
        matrix=lib.Array2D((None, 3), "float32"),
        inner={"cube": lib.Array3D((1, 2, 3), "int8"), "deeper": {"x": lib.Value("binary")}},
        four=lib.Array4D((1, 1, 1, 1), "int8"),
        five=lib.List(lib.Array5D((1, 1, 1, 1, 1), "int8")),
        raw=lib.Json(decode=False),
        both=lib.Translation(["fr", "en"]),
        some=lib.TranslationVariableLanguages(["fr", "en"]),
        image=lib.Image(),
        stored=lib.Image(mode="L", decode=False),
        sound=lib.Audio(16000, decode=False),
        empty={},
    )


def test_reprs_forms_and_equality_are_those_of_datasets(hf):
    mine, theirs = everything(ours), everything(hf)
    assert repr(mine) == repr(theirs)
    assert json.dumps(mine.to_dict()) == json.dumps(theirs.to_dict())
    assert mine._to_yaml_list() == theirs._to_yaml_list()
    assert mine.flatten() == theirs.flatten()
    assert mine.flatten(max_depth=2) == theirs.flatten(max_depth=2)
    assert mine == theirs
    assert theirs == mine
    assert pa.ipc.read_schema(mine.arrow_schema.serialize()).equals(theirs.arrow_schema)
    assert mine.arrow_schema.metadata == theirs.arrow_schema.metadata


def test_every_form_reads_back(hf):
    mine, theirs = everything(ours), everything(hf)
    for found in (
        Features(theirs),
        Features.from_dict(theirs.to_dict()),
        Features.from_arrow_schema(theirs.arrow_schema),
        Features.from_arrow_schema(mine.arrow_schema),
        features_of(schema_of(theirs)),
        features_of(adopt(export(schema_of(mine).empty_table())).schema),
        pickle.loads(pickle.dumps(mine)),
        mine.copy(),
    ):
        assert found == mine
        assert repr(found) == repr(mine)
    assert Features._from_yaml_list(mine._to_yaml_list()) == mine


@pytest.mark.parametrize("name", sorted(set(ours.__all__) - {"FeatureType", "Features", "Sequence"}))
def test_constructors_take_the_same_arguments(hf, name):
    def arguments(lib):
        return [(p.name, p.default) for p in inspect.signature(getattr(lib, name)).parameters.values()]

    assert arguments(ours) == arguments(hf)


def test_older_forms(hf):
    int8 = {"dtype": "int8", "id": None, "_type": "Value"}
    form = {"a": {"feature": {"x": int8}, "length": -1, "_type": "Sequence"}, "b": [int8], "_type": int8}
    assert Features.from_dict(form) == {
        "a": {"x": List(Value("int8"))},
        "b": List(Value("int8")),
        "_type": Value("int8"),
    }
    card = [
        {"name": "a", "sequence": [{"name": "x", "dtype": "int8"}]},
        {"name": "c", "sequence": {"sequence": "int8"}},
    ]
    assert Features._from_yaml_list(card) == hf.Features._from_yaml_list(card)
    assert isinstance(Sequence(Value("int8")), List)
    assert isinstance(List(Value("int8")), Sequence)


def test_stored_features_never_read_a_names_file(tmp_path):
    (tmp_path / "names").write_text("a\n\nb\n")
    assert ClassLabel(names_file=str(tmp_path / "names")).names == ["a", "b"]
    with pytest.raises(ValueError, match="needs one of"):
        Features.from_dict({"x": {"_type": "ClassLabel", "names_file": str(tmp_path / "names")}})


def test_a_feature_that_we_lack_opens_undecoded_and_is_saved_again(hf):
    theirs = hf.Features(clip=hf.Video(seek_mode="approximate"), pages=hf.List(hf.Pdf()))
    row = {"clip": {"bytes": b"x", "path": None}, "pages": [{"bytes": None, "path": "a.pdf"}]}
    table = adopt(pa.Table.from_pylist([row], theirs.arrow_schema))
    mine = features_of(table.schema)
    assert mine.decode_example(row) == row
    assert hf.Features.from_arrow_schema(export(table).schema) == theirs
    assert mine._to_yaml_list() == theirs._to_yaml_list()
    assert Features._from_yaml_list(theirs._to_yaml_list()) == mine == Features(theirs)


def test_class_labels():
    label = ClassLabel(names=["bad", "good"])
    assert (label.str2int("good"), label.str2int(["bad", " good", "-1"]), label.num_classes) == (1, [0, 1, -1], 2)
    assert (label.int2str(0), label.int2str([1, 0])) == ("bad", ["good", "bad"])
    for call in (lambda: label.str2int("ugly"), lambda: label.int2str(-1), lambda: label.encode_example(2)):
        with pytest.raises(ValueError, match="'bad', 'good'"):
            call()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Value("int"),
        lambda: ClassLabel(names=["a", "a"]),
        lambda: ClassLabel(3, ["a"]),
        lambda: Array2D((1, None), "int8"),
        lambda: Array2D((1,), "int8"),
    ],
)
def test_bad_arguments(make):
    with pytest.raises(ValueError, match=r"Choose from|repeat|names|shape"):
        make()


def test_encoding_and_decoding_examples(hf):
    row = {"label": "b", "number": "3", "rows": [{"a": {"k": 1}}], "some": {"fr": ["b", "a"], "en": "c"}, "image": "x"}
    mine, theirs = everything(ours), everything(hf)
    assert mine.encode_example(row) == theirs.encode_example(row)
    mine = Features(rows=mine["rows"])
    encoded = mine.encode_batch({"rows": [[{"a": "7"}], None]})
    decoded = {"rows": [[{"a": "7", "b": None}], None]}
    assert mine.decode_batch(encoded) == decoded
    assert encode_columns(encoded, declared=schema_of(mine)).to_pydict() == encoded


def test_a_copy_is_deep():
    features = Features(label=ClassLabel(names=["a"]))
    schema = schema_of(features)
    for other in (features.copy(), copy.deepcopy(features), features_of(schema)):
        other["label"].names.append("b")
    assert features["label"].names == feature_of(schema.field(0)).names == ["a"]


def test_reordering():
    int8 = Value("int8")
    features = Features(a=List({"x": int8, "y": int8}), b=int8)
    model = Features(b=int8, a=List({"y": int8, "x": int8}))
    assert repr(features.reorder_fields_as(model)) == repr(model)
    with pytest.raises(ValueError, match="other fields"):
        features.reorder_fields_as(Features(b=int8))


def test_adopting_foreign_encodings():
    strict = pa.list_(pa.field("element", pa.dictionary(pa.int8(), pa.string()), nullable=False))
    table = pa.table(
        {
            "words": pa.array([["x"], None, ["a", "b"]], strict),
            "map": pa.array([[], None, [("k", 1)]], pa.map_(pa.string(), pa.int8())),
            "view": pa.array([[0], None, [1]], pa.list_view(pa.int8())),
            "json": pa.StructArray.from_arrays([pa.array(["0", None, "7"], pa.json_())], ["j"]),
        }
    ).slice(1)
    adopted = adopt(table)
    adopted.validate(full=True)
    assert adopted.to_pylist()[1] == {
        "words": ["a", "b"],
        "map": [{"key": "k", "value": 1}],
        "view": [1],
        "json": {"j": "7"},
    }
    assert features_of(adopted.schema)["json"] == {"j": ours.Json()}
    assert adopt(adopted) is adopted


def test_metadata_that_no_longer_fits_is_ignored():
    schema = Features(label=ClassLabel(names=["a"])).arrow_schema
    table = pa.table({"label": ["a"]}, metadata=schema.metadata)
    assert features_of(adopt(table).schema) == {"label": Value("string")}


def test_flattening_never_merges_two_columns():
    with pytest.raises(ValueError, match=r"'a\.b'"):
        Features({"a": {"b": Value("int8")}, "a.b": Value("int8")}).flatten()
