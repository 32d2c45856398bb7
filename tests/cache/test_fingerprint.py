import collections
import dataclasses
import enum
import functools
import os
import re
import socket
import types

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arrowset.cache.fingerprint import UnhashableError, fingerprint, survey
from arrowset.table.view import View
from tests.scripts import run, write


def defined(source, name="f"):
    namespace = {"__name__": "__main__", "functools": functools, "dataclasses": dataclasses, "enum": enum}
    exec(source, namespace)
    return namespace[name]


def module(source):
    made = types.ModuleType("helpers")
    exec(source, vars(made))
    return made


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.0, -0.0, 1.0]) | st.text("ab", max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=6,
)


@given(VALUES, VALUES)
def test_values_hash_alike_only_if_they_are_alike(first, second):
    assert (fingerprint(eval(repr(first))) == fingerprint(eval(repr(second)))) == (repr(first) == repr(second))


def test_no_two_of_these_hash_alike():
    values = [
        *(1, True, 1.0, "1", b"1", bytearray(b"1"), [1], (1,), {1}, frozenset({1}), {1: 1}, [[1]], [[], 1], range(1)),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, {1: [2], 3: []}, {1: [], 3: [2]}, collections.Counter("a")),
        *(collections.defaultdict(list), collections.defaultdict(set), collections.deque([1]), collections.deque([2])),
        *(re.compile("a"), re.compile("a", re.I), re.compile("b"), re.compile("a").match, re.compile("b").match),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, "int64"), np.arange(4)[::2], np.arange(2), np.float32(1)),
        *(np.array(["a"], object), np.array(["b"], object), np.ma.array([1], mask=[0]), np.ma.array([1], mask=[1])),
        *(np.array([1], "M8[s]"), np.array([1], "M8[ms]"), np.zeros(0), np.array(0.0)),
        *(np.random.default_rng(0), np.random.default_rng(1), np.sin, np.cos, len, abs, str.upper, str.lower),
        *(pc.field("a") > 1, pc.field("a") > 2, pa.array([1]), pa.array([2]), pa.int8(), pa.int16()),
        *(View.from_table(pa.table({"a": [1]})), View.from_table(pa.table({"a": [2]}))),
        *(functools.partial(int, base=2), functools.partial(int, base=3), os, re),
    ]
    assert len({fingerprint(value) for value in values}) == len(values)


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return @",
        "N = @\ndef f(): return N",
        "def f(n=@): return n",
        "def f(*, n=@): return n",
        "def g(): return @\ndef f(): return [g() for _ in 'a']",
        "f = (lambda n: lambda: n)(@)",
        "def f(): return f.n\nf.n = @",
        "class A:\n n = @\nclass B(A): pass\ndef f(): return B.n",
        "class A:\n def __call__(self): return self.m()\n def m(self): return @\nf = A()",
        "class A:\n @property\n def n(self): return @\nf = A()",
        "class A:\n @staticmethod\n def n(): return @\nf = A",
        "class A:\n __slots__ = ['n']\n def m(self): pass\na = A(); a.n = @; f = a.m",
        "@dataclasses.dataclass\nclass A:\n n: int = @\n o: object = object()\nf = A",
        "class E(enum.Enum):\n A = [@]\nf = E.A",
        "@functools.lru_cache\ndef g(): return @\ndef f(): return g()",
        "D = [@]\ng = functools.cache(lambda: D.pop())\ng()\ndef f(): return g()",
        "D = [@]\ng = functools.lru_cache(lambda: D.pop())\ng()\ndef f(): return g()",
        "import contextlib\n@contextlib.contextmanager\ndef f(): yield @",
        "@functools.singledispatch\ndef f(x): pass\nf.register(int, lambda x: @)",
        "def g(): return @\ndef f(name): return globals()[name]()",
        "import sys\ndef g(): return @\ndef f(name): return getattr(sys.modules[__name__], name)()",
        "def f(n): return g(n)\ndef g(n): return f(n) + @",
        "class A: pass\nf = A(); f.peers = {f, (@, f)}",
    ],
)
def test_a_change_anywhere_in_reach_shows(source):
    first, again, second = (fingerprint(defined(re.sub(r"@(?!\w)", digit, source))) for digit in "112")
    assert first == again != second


def test_code_may_move_and_what_it_does_not_name_may_change():
    assert fingerprint(defined("M = 1\ndef f(): return 1")) == fingerprint(
        defined("M = 2\n\n# note\ndef f(): return 1")
    )


def test_a_module_counts_by_the_members_that_are_named():
    def using(helpers):
        return fingerprint(lambda: helpers.g())

    def passing(helpers):
        return fingerprint(lambda name: getattr(helpers, name))

    one, other, edited = (module(f"N = {n}\nM = {m}\ndef g(): return N") for n, m in [(1, 1), (1, 2), (2, 1)])
    assert using(one) == using(other) != using(edited)
    assert passing(one) != passing(other)


def test_large_nested_data_counts_by_every_value_and_by_what_it_shares():
    def records(last=0):
        return [{"id": n, "tags": [("a", n)]} for n in range(99)] + [{"id": 99, "tags": [("a", last)]}]

    assert fingerprint(records()) == fingerprint(records())
    lasts = [0, 0.0, False, "0", b"0", None, [0], {0}, np.zeros(1), np.zeros(1, np.int64)]
    assert len({fingerprint(records(last)) for last in lasts}) == len(lasts)
    data, shared = records(), records()
    shared[1]["tags"] = shared[0]["tags"]
    data[1]["tags"] = list(data[0]["tags"])
    assert fingerprint(data) != fingerprint(shared)
    assert fingerprint((data, data[5])) != fingerprint((data, dict(data[5])))
    assert fingerprint((data[5], data)) != fingerprint((dict(data[5]), data))
    assert survey(records("table.parquet")).paths == {"table.parquet"}


def test_long_chains_do_not_exhaust_the_stack():
    def chain(end):
        return functools.reduce(lambda inner, _: [inner], range(5000), end)

    assert fingerprint(chain(1)) != fingerprint(chain(2))


def test_an_object_may_say_what_stands_for_it():
    class Client:
        def __init__(self, model):
            self.model, self.stream = model, iter(lambda: 0, 1)

        def __fingerprint__(self):
            return self.model

    assert fingerprint(Client("a")) == fingerprint(Client("a")) != fingerprint(Client("b"))


def test_what_cannot_be_hashed_is_named():
    with socket.socket() as connection:
        client = types.SimpleNamespace(connection=connection)
        with pytest.raises(UnhashableError, match=r"socket\.socket object in client -> connection"):
            fingerprint(lambda: client)


def test_every_process_agrees(tmp_path):
    write(tmp_path / "helpers.py", "WORDS = {'x', 'y', ('z', 1), None}\ndef known(word): return word in WORDS")
    script = write(
        tmp_path / "main.py",
        """
        import dataclasses, logging, re, sys, threading, typing
        import numpy as np
        from arrowset.cache.fingerprint import fingerprint

        @dataclasses.dataclass(frozen=True)
        class Pair:
            a: str
            b: typing.Optional[list[int]] = None

        STOP = frozenset("the of and a to in".split())
        PAIRS = {Pair("a"), Pair("b"), Pair("c")}
        PATTERN, TABLE = re.compile("a+"), np.arange(6).reshape(2, 3).T
        LOCK, LOGGER = threading.Lock(), logging.getLogger("a")

        def f(word):
            import click
            from helpers import known
            print(file=sys.stderr)
            return word in {"p", "q", "r"}, known(word), STOP, PAIRS, PATTERN, TABLE, LOCK, LOGGER

        if sys.argv[1] == "used":
            f("p")
        print(fingerprint(f))
        """,
    )
    fresh, used = (
        run(script, how, env=os.environ | {"PYTHONHASHSEED": seed}) for how, seed in [("new", "1"), ("used", "2")]
    )
    assert fresh == used


def test_a_package_counts_by_its_version(tmp_path):
    site = tmp_path / "vendor"
    write(site / "thing" / "__init__.py", "import threading, socket\nOPEN = socket.socket()\ndef g(): return OPEN")
    metadata = write(site / "other_name-1.0.dist-info" / "RECORD", "thing/__init__.py,,\n").parent
    script = write(
        tmp_path / "main.py",
        """
        import sys
        sys.path.append("vendor")
        from arrowset.cache.fingerprint import fingerprint

        def lazily():
            import thing

        before = fingerprint(lazily)
        from thing import g
        assert fingerprint(lazily) == before
        print(before, fingerprint(lambda: g()))
        """,
    )
    old = run(script).split()
    metadata.rename(site / "other_name-1.1.dist-info")
    assert not set(old) & set(run(script).split())


def test_torch_modules_count_by_their_weights():
    import torch

    def model(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Dropout()).to(torch.bfloat16)

    used = model(0)
    used(torch.ones(2, dtype=torch.bfloat16))
    assert fingerprint(used) == fingerprint(model(0))
    assert len({fingerprint(each) for each in (used, model(1), model(0).eval())}) == 3
    grid = torch.arange(4).reshape(2, 2)
    assert len({fingerprint(each) for each in (grid, grid.T, grid[0, 0], grid[:1, 1], grid[:0])}) == 5


def test_using_a_tokenizer_does_not_change_it():
    from transformers import AutoTokenizer

    used, fresh = (AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased") for _ in range(2))
    used(["a b c " * 300, "d"])
    used(["a b c", "d"], truncation=True, padding="max_length", max_length=8)
    assert fingerprint(used) == fingerprint(fresh)
    assert fingerprint(used.backend_tokenizer) != fingerprint(fresh.backend_tokenizer)
    seen = {fingerprint(used)}
    for change in (lambda: used.add_tokens(["zzz"]), lambda: setattr(used, "padding_side", "left")):
        change()
        assert fingerprint(used) not in seen
        seen.add(fingerprint(used))
