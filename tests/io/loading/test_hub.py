import logging

import pytest

import arrowset
from arrowset import Dataset, DatasetDict, load_dataset
from arrowset.errors import ArgumentError, DatasetNotFoundError, RemoteError
from tests.io.loading.test_local import WITH_CARD, csv


def labelled(library, *labels):
    features = library.Features(label=library.ClassLabel(names=["no", "yes"]), ids=library.List(library.Value("int32")))
    return library.Dataset.from_dict({"label": labels, "ids": [[label] for label in labels]}, features=features)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"name": "en"}, {"name": "en", "split": "train[1:]"}, {"data_files": "de/*.csv"}, {"revision": "v1"}],
)
def test_a_repository_loads_as_in_datasets(hf, hub, same, arguments):
    hub.publish("me/set", {"train.jsonl": '{"n": 1}\n', "test.jsonl": '{"n": 2}\n'}, ref="v1")
    hub.publish("me/set", WITH_CARD)
    same(load_dataset("me/set", **arguments), hf.load_dataset("me/set", **arguments))


def test_names_and_streams_download_no_data(hub, tmp_path):
    hub.publish("me/set", WITH_CARD)
    assert arrowset.get_dataset_config_names("me/set") == ["en", "de"]
    assert arrowset.get_dataset_split_names("me/set", "de") == ["test"]
    stream = load_dataset("me/set", "en", split="train", streaming=True)
    assert stream.features["label"].names == ["neg", "pos"] and not hub.count("GET", ".csv")
    assert list(stream) == [{"n": 1, "label": 1}, {"n": 2, "label": 0}]
    assert not list(tmp_path.rglob("*.csv"))


def test_a_new_commit_is_seen_and_an_old_one_costs_one_request(hub):
    hub.publish("me/set", {"a.csv": csv(1)})
    first = load_dataset("me/set", split="train")
    hub.requests.clear()
    assert load_dataset("me/set", split="train").cache_files == first.cache_files and len(hub.requests) == 1
    hub.publish("me/set", {"a.csv": csv(2)})
    assert load_dataset("me/set", split="train")[:] == {"n": [2]}
    assert load_dataset("csv", data_files="hf://datasets/me/set/*.csv", split="train")[:] == {"n": [2]}


def test_a_copy_that_was_cut_short_is_fetched_again(hub, tmp_path):
    hub.publish("me/set", {"a.csv": csv(1, 2)})
    load_dataset("me/set")
    next((tmp_path / "hub").rglob("a.csv")).write_text(csv(1))
    assert load_dataset("me/set", split="train")[:] == {"n": [1, 2]}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_dropped_connection_is_retried(hub, streaming):
    hub.publish("me/set", {"a.csv": csv(*range(1000))})
    hub.drops, hub.failures = 1, 2
    assert [row["n"] for row in load_dataset("me/set", split="train", streaming=streaming)] == list(range(1000))
    assert hub.drops == 0


def test_the_cache_serves_offline(hub, monkeypatch):
    hub.publish("me/set", WITH_CARD)
    rows = list(load_dataset("me/set", "en", split="train"))
    hub.failures = 99
    with pytest.warns(UserWarning, match="cached commit"):
        assert list(load_dataset("me/set", "en", split="train")) == rows
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub.requests.clear()
    assert list(load_dataset("me/set", "en", split="train", streaming=True)) == rows
    for arguments in [("me/set", "de"), ("me/other",)]:
        with pytest.raises(ConnectionError, match="offline"):
            load_dataset(*arguments)
    assert not hub.requests


def test_a_private_repository_needs_its_token_which_is_kept_nowhere(hub, caplog, cache_dir, tmp_path):
    caplog.set_level(logging.DEBUG)
    hub.publish("me/secret", {"a.csv": csv(1)}, private=True)
    with pytest.raises(DatasetNotFoundError, match="token="):
        load_dataset("me/secret")
    load_dataset("me/secret", token=hub.token).save_to_disk(tmp_path / "saved")
    url = f"{hub.url}/datasets/me/secret/resolve/main/a.csv"
    assert load_dataset("csv", data_files=url, token=hub.token, split="train")[:] == {"n": [1]}
    stream = load_dataset("me/secret", token=hub.token, split="train", streaming=True)
    assert list(stream) == [{"n": 1}]
    stored = b"".join(path.read_bytes() for root in (cache_dir, tmp_path) for path in root.rglob("*") if path.is_file())
    assert hub.token not in f"{caplog.text}{stored}{stream}{stream.state_dict()}"


def test_scripts_and_missing_revisions_are_refused(hub):
    hub.publish("me/old", {"old.py": "raise SystemExit", "a.csv": csv(1)})
    with pytest.raises(RuntimeError, match="loading script"):
        load_dataset("me/old")
    with pytest.raises(DatasetNotFoundError, match="no revision 'v9'"):
        load_dataset("me/old", revision="v9")
    assert not hub.count("GET", "old.py")


@pytest.mark.parametrize("ours_pushes", [True, False])
def test_each_library_loads_what_the_other_pushed(hf, hub, ours_pushes):
    writer, reader = (arrowset, hf) if ours_pushes else (hf, arrowset)
    splits = writer.DatasetDict(train=labelled(writer, 0, 1, 1), test=labelled(writer, 1))
    splits.push_to_hub("me/new", token=hub.token, num_shards={"train": 2, "test": 1})
    labelled(writer, 0).push_to_hub("me/new", split="extra", token=hub.token)
    writer.Dataset.from_dict({"x": ["a"]}).push_to_hub("me/new", "other", token=hub.token)
    loaded = reader.load_dataset("me/new")
    assert {split: rows[:]["label"] for split, rows in loaded.items()} == {
        "train": [0, 1, 1],
        "test": [1],
        "extra": [0],
    }
    assert loaded["train"].features == labelled(reader, 0).features
    assert reader.load_dataset("me/new", "other")["train"][:] == {"x": ["a"]}


def test_a_push_is_one_commit_that_replaces_only_its_own_shards(hub):
    hub.publish("me/set", {"README.md": "---\nlicense: mit\n---\n# Mine\n", "data/notes.md": "x"})
    DatasetDict(train=labelled(arrowset, 0, 1), old=labelled(arrowset, 1)).push_to_hub(
        "me/set", token=hub.token, num_shards={"train": 2}
    )
    commit = DatasetDict(train=labelled(arrowset, 1)).push_to_hub("me/set", token=hub.token)
    repository = hub.repositories["me/set"]
    assert len(repository.commits) == 3 and commit.oid == repository.refs["main"]
    assert set(repository.files) == {"README.md", "data/notes.md", "data/train-00000-of-00001.parquet"}
    assert repository.files["README.md"].startswith(b"---\nlicense: mit\n")
    assert repository.files["README.md"].endswith(b"---\n# Mine\n")


def test_a_push_keeps_the_data_of_a_repository_without_a_card(hf, hub):
    hub.publish("me/set", {"train.parquet": b"", "notes.txt": "x"})
    labelled(arrowset, 1).push_to_hub("me/set", "new", token=hub.token)
    assert arrowset.get_dataset_config_names("me/set") == hf.get_dataset_config_names("me/set") == ["default", "new"]


def test_a_push_never_mixes_formats_in_one_config(hub):
    hub.publish("me/plain", {"requirements.txt": "x"})
    labelled(arrowset, 1).push_to_hub("me/plain", split="test", token=hub.token)
    assert list(load_dataset("me/plain")) == ["test"]
    hub.publish("me/set", WITH_CARD)
    with pytest.raises(ArgumentError, match="not Parquet"):
        labelled(arrowset, 1).push_to_hub("me/set", "de", token=hub.token)


def test_a_push_that_loses_a_race_keeps_the_winners_split(hub):
    hub.before_commit = lambda: labelled(arrowset, 0).push_to_hub("me/set", split="test", token=hub.token)
    labelled(arrowset, 1).push_to_hub("me/set", token=hub.token)
    assert {split: rows[0]["label"] for split, rows in load_dataset("me/set").items()} == {"test": 0, "train": 1}


def test_branches_pull_requests_privacy_and_defaults(hub):
    labelled(arrowset, 0).push_to_hub("set", "a", private=True, token=hub.token)
    labelled(arrowset, 1).push_to_hub("me/set", "a", revision="dev", token=hub.token)
    assert labelled(arrowset, 1).push_to_hub("me/set", "b", True, create_pr=True, token=hub.token).pr_num == 1
    loaded = [
        load_dataset("me/set", revision=ref, token=hub.token, split="train") for ref in (None, "dev", "refs/pr/1")
    ]
    assert [(each.info.config_name, each[0]["label"]) for each in loaded] == [("a", 0), ("a", 1), ("b", 1)]
    assert hub.repositories["me/set"].private


def test_a_refused_push_changes_nothing(hub):
    labelled(arrowset, 0).push_to_hub("me/set", token=hub.token)
    hub.requests.clear()
    with pytest.raises(ArgumentError, match="features"):
        Dataset.from_dict({"x": [1]}).push_to_hub("me/set", split="test", token=hub.token)
    assert not hub.count("PUT", "")
    with pytest.raises(RemoteError, match="refused") as caught:
        labelled(arrowset, 1).push_to_hub("me/set", token="hf_wrongToken")
    assert "hf_wrongToken" not in str(caught.getrepr(style="native")).replace('token="hf_wrongToken"', "")
    assert len(hub.repositories["me/set"].commits) == 2
