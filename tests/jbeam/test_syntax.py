import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxbeam.errors import InputError
from jaxbeam.jbeam import read
from jaxbeam.jbeam.edit import Editor
from jaxbeam.jbeam.syntax import Array, Object, Source, parse, place, plain


def parsed(text):
    return parse(Source(text if isinstance(text, bytes) else text.encode(), "part.jbeam"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[,,1 2,,"a"{}1-2,]', [1, 2, "a", {}, 1, -2]),
        ("[+1 007 1. -.5 +.5 1e5 2.5E-3 -]", [1, 7, 1, -0.5, 0.5, 1e5, 2.5e-3, 0]),
        ("[Infinity -Infinity 1#INF00]", [math.inf, -math.inf, math.inf]),
        ("[true false null]", [True, False, None]),
        ('{a_1 = 1, "B": 2, 3: 4, "B": 5, c: 6, c: null}', {"a_1": 1, "B": 5, "3": 4}),
        ('"a": 1 // no braces\rb /* gap */ : /**/ 2 /* unclosed', {"a": 1, "b": 2}),
        ('{"a": 1}} anything "at all', {"a": 1}),
        (r'["\t\n\"\\\9\0\u00e9", "// /*"]', ['\t\n"\\\t\r\\u00e9', "// /*"]),
        ('["two\nlines"]', ["two\nlines"]),
        ('\ufeff{"a": 1}', {"a": 1}),
        (b'{"a": "30\xb0"} // \xe9', {"a": "30°"}),
        ("", {}),
    ],
)
def test_relaxed_syntax(text, expected):
    assert plain(parsed(text)) == expected


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ("{\n a: .5}", 2, 5, "0.5"),
        ("{\r\n\r\n a: NaN}", 3, 5, "NaN"),
        ("[\r0x10]", 2, 2, "x10"),
        ("{a: 'b'}", 1, 5, "double quotes"),
        ("[1 /* a\n /* b */]", 2, 2, "second /*"),
        ('{\n"a": [1, 2}', 2, 11, "The [ on line 2"),
        ('{"a": [\n', 2, 1, "The [ on line 1"),
        ('{"a" 1}', 1, 6, "colon"),
        ('["a]', 1, 2, "never ends"),
        ("[" * 100_000, 1, 65, "limit of 64"),
        ("{}".encode("utf-16"), 1, 1, "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_place_and_the_cause(text, line, column, cause):
    with pytest.raises(InputError) as caught:
        parsed(text)
    assert str(caught.value).startswith(f"part.jbeam:{line}:{column}: ")
    assert cause in caught.value.message


def test_values_keep_their_place():
    root = parsed('{\n  "rows": [\n    ["a", 12.5]]}')
    assert place(root["rows"][0], 1) == ("part.jbeam", 3, 11)


def test_read_gives_plain_data(tmp_path):
    (tmp_path / "a.pc").write_text('{"parts": {"slot": ["x"]}}')
    data = read(tmp_path / "a.pc")
    assert (type(data), type(data["parts"]["slot"])) == (dict, list)
    with pytest.raises(InputError, match=r"absent\.jbeam"):
        read(tmp_path / "absent.jbeam")


def test_third_party_files_read_and_survive_an_edit_that_changes_nothing(shared):
    paths = [path for path in (shared / "jbeam-samples").rglob("*") if path.suffix in (".jbeam", ".pc")]
    assert len(paths) > 80
    for path in paths:
        if "invalid_jbeam" in path.parts:
            with pytest.raises(InputError, match=r"\.jbeam:10:7"):
                read(path)
            continue
        source, editor = Source(path.read_bytes(), path.name), Editor()
        for container, key in leaves(parse(source)):
            if type(container[key]) in (int, float) and math.isfinite(container[key]):
                editor.set(container, key, float(container[key]))
        assert editor.edited(source).text.encode(errors="surrogateescape") == path.read_bytes()


NUMBERS = st.integers(-(10**9), 10**9) | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text('ab $|/*"\\\n\té{}[],:', max_size=6)
VALUES = st.recursive(
    NUMBERS | TEXTS | st.booleans(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=15,
)
DOCUMENTS = st.dictionaries(TEXTS, VALUES, min_size=1, max_size=3)
GAPS = [b"", b"", b" ", b",", b",,\r\n\t", b"\r", b'// "[ \xe9\n', b"/* } * / */"]


def untidy(value, random):
    def gap():
        return random.choice(GAPS)

    if isinstance(value, dict):
        colon = random.choice([b":", b"="])
        items = (untidy(k, random) + gap() + colon + gap() + untidy(v, random) for k, v in value.items())
        return b"{" + gap() + b"".join(item + gap() for item in items) + b"}"
    if isinstance(value, list):
        items = (
            b" " * (type(item) in (int, float) and repr(item)[0] != "-") + untidy(item, random)
            for item in value
        )
        return b"[" + gap() + b"".join(item + gap() for item in items) + b"]"
    return json.dumps(value, ensure_ascii=False).encode()


def leaves(container):
    for key in list(container) if isinstance(container, dict) else range(len(container)):
        if isinstance(container[key], Object | Array):
            yield from leaves(container[key])
        else:
            yield container, key


@given(DOCUMENTS, st.randoms(use_true_random=False))
def test_commas_comments_and_line_ends_never_change_the_data(document, random):
    assert plain(parsed(untidy(document, random))) == document


@given(DOCUMENTS, st.randoms(use_true_random=False), NUMBERS)
def test_edits_change_their_values_and_no_other_text(document, random, new):
    root, editor = parsed(untidy(document, random)), Editor()
    untouched, done = [], 0
    for container, key in leaves(root):
        if random.random() < 0.5:
            editor.set(container, key, new)
            container[key] = new
            untouched.append(root.source.text[done : container.spans[key][0]])
            done = container.spans[key][1]
    editor.set(root, "added", {"x": new})
    edited = editor.edited(root.source)
    assert plain(parse(edited)) == plain(root) | {"added": {"x": new}}
    offset = 0
    for text in untouched:
        offset = edited.text.index(text, offset) + len(text)


@given(DOCUMENTS, st.randoms(use_true_random=False), st.binary(max_size=3))
def test_damaged_text_parses_or_is_refused_with_a_line(document, random, junk):
    text = untidy(document, random)
    cut = random.randrange(len(text))
    try:
        assert isinstance(parsed(text[:cut] + junk + text[cut + 1 :]), Object | Array)
    except InputError as error:
        assert error.line >= 1
