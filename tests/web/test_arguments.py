"""Laying arguments out, editing them and comparing them, with no server."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from answerseal import InvalidInputError, ToolCall
from answerseal._wire import edit_schema
from answerseal.web import _edits, _layout
from answerseal.web._pages import Pages
from answerseal.web._site import Site
from tests.support.servers import hosted
from tests.web.world import Page

PAGES = Pages(Site.parse("https://ok.example"), lambda: 0)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def drawn(args):
    node = _layout.lay_out_call(ToolCall("tool", args))
    return Page(PAGES.render("difference", changes=[_edits.Change("", None, node)]))


def compared(before, after):
    changes = _edits.difference(ToolCall("tool", before), ToolCall("tool", after))
    return Page(PAGES.render("difference", changes=changes)).text


def test_numbers_are_exact_and_text_cannot_pass_for_one():
    html = drawn({"a": 2**53 + 1, "b": 10**400 + 1, "c": 0.1, "d": "7", "e": None}).html
    for literal in 2**53 + 1, 10**400 + 1, 0.1, "null":
        assert f'class="literal" dir="ltr">{literal}<' in html
    assert 'class="text">7<' in html


def test_text_of_several_lines_is_shown_as_lines():
    html = drawn({"body": "one\n\n  three\n"}).html
    assert "".join(f"<li><bdi>{line}</bdi></li>" for line in ("one", "", "  three", "")) in html


def test_hidden_characters_become_marks_that_typed_text_cannot_imitate():
    page = drawn({"to\u200b\n": "a\u202eb\r\tc\U000e0041", "fake": "<mark>U+202E</mark>"})
    assert "toU+200BLFaU+202EbCRtabcU+E0041" in page.text.replace(" ", "")
    assert [tag for tag, _ in page.elements].count("mark") == 6


def test_a_call_within_the_limit_is_shown_whole_however_it_is_shaped():
    deep = "bottom"
    for _ in range(50):
        deep = {"k": [deep]}
    args = {"deep": deep, "long": "x" * 50_000 + "end", "many": list(range(3000))}
    assert not _layout.is_cut(_layout.lay_out_call(ToolCall("tool", args)))
    text = drawn(args).text
    assert all(words in text for words in ("bottom", "xend", "2999"))


@pytest.mark.parametrize(
    "large",
    ["x" * 200_000, "\n" * 200_000, [0] * 100_000, {"k" * 200_000: 1}, [[[[[[0] * 100_000]]]]]],
    ids=["text", "lines", "items", "name", "deep"],
)
def test_a_large_value_is_cut_with_a_mark_and_hides_no_other(large):
    args = {"a": large, "z": "the payee"}
    page, call = drawn(args), ToolCall("tool", args)
    assert "not shown" in page.text
    assert "the payee" in page.text
    assert len(page.html) < 200_000
    assert _layout.is_cut(_layout.lay_out_call(call))
    assert json.loads(_layout.whole_text(call)) == args


@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_a_form_that_nobody_touched_gives_back_the_same_call(args):
    call = ToolCall("tool", args)
    fields = _edits.form_fields(call, None)
    typed = [field.text.replace("\r", "\n") for field in fields]  # As a text box would.
    assert _edits.edited_call(call, fields, typed, "") == call


@given(VALUES, VALUES)
def test_a_difference_is_empty_only_for_equal_calls(before, after):
    calls = ToolCall("tool", {"a": before}), ToolCall("tool", {"a": after})
    assert bool(_edits.difference(*calls)) == (calls[0] != calls[1])


def test_a_difference_names_each_change_by_its_path():
    before = {"flag": 1, "gone": 0, "items": [{"n": 1}, {"n": 2}], "a.b": None}
    after = {"flag": True, "items": [{"n": 1}, {"n": 3}], "a.b": "null"}
    expected = '["a.b"] Wasnull Nownull flag Was1 Nowtrue gone Removed0 items[1].n Was2 Now3'
    assert compared(before, after) == expected
    lines = compared({"body": "a\nb"}, {"body": "a\nc"})
    assert lines == "body Same line:a −Removed line:b +Added line:c"


def test_arguments_can_be_left_out_and_added_but_not_given_twice():
    call = ToolCall("tool", {"a": 1, "b": "x"})
    fields = _edits.form_fields(call, {"properties": {"a": {}, "c": {"type": "string"}}})
    edited = _edits.edited_call(call, fields, [None, "", "5"], '{"d": 9007199254740993}')
    assert edited.args == {"b": "", "c": "5", "d": 2**53 + 1}
    for typed, others, cause in [
        (["1", "x", None], '{"a": 2}', "a: is given twice"),
        (["1", "x", None], "[1]", "must be a JSON object"),
        (["", "x", None], "", "^a: "),
        (["NaN", "x", None], "", "^a: "),
        (["1"], "", "not those of this call"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            _edits.edited_call(call, fields, typed, others)


def test_a_reference_in_a_schema_is_never_fetched():
    fetched = []

    async def source(scope, receive, send):
        fetched.append(scope["path"])
        await JSONResponse({})(scope, receive, send)

    with hosted(source) as url:
        [objection] = edit_schema.objections({"$ref": f"{url}/schema.json"}, "{}")
    assert "outside itself" in objection
    assert not fetched


def test_a_schema_that_is_broken_or_endless_lets_no_edit_pass(monkeypatch):
    assert "is not valid" in edit_schema.objections({"type": "whole"}, "{}")[0]
    monkeypatch.setattr(edit_schema, "SECONDS", 1.0)
    endless = {"properties": {"a": {"pattern": "^(a+)+$"}}}
    assert "takes too long" in edit_schema.objections(endless, json.dumps({"a": "a" * 64 + "!"}))[0]


def test_a_schema_with_a_misspelt_rule_lets_no_edit_pass():
    [objection] = edit_schema.objections({"additionalProperties": "false"}, '{"a":1}')
    assert "is not valid" in objection


def test_an_emoji_selector_is_marked_wherever_it_makes_no_emoji():
    text = drawn({"to": "ann\ufe0f", "mood": "\u2764\ufe0f\ufe0f"}).text
    assert "annU+FE0F" in text
    assert "\u2764\ufe0fU+FE0F" in text


def test_a_long_name_is_not_repeated_for_every_change_under_it():
    name = "k" * 10_000
    text = compared({name: [0] * 100}, {name: [1] * 100})
    assert text.count(name) == 1
    assert text.count("0") == text.count("1") == 100
