"""Laying arguments out, editing them and comparing them, with no server."""

import enum
import json
from typing import Literal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from answerseal import InvalidInputError, ToolCall
from answerseal._wire import edit_schema, legible
from answerseal.web import _edits, _form, _layout, _marks
from answerseal.web._lines import compare
from answerseal.web._pages import Templates
from answerseal.web._problems import ProblemError
from answerseal.web._site import Site
from tests.support.servers import hosted
from tests.web.world import Page

PAGES = Templates(Site.parse("https://ok.example"), lambda: 0)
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
    ["x" * 600_000, "\n" * 200_000, [0] * 100_000, {"k" * 600_000: 1}, [[[[[[0] * 100_000]]]]]],
    ids=["text", "lines", "items", "name", "deep"],
)
def test_a_large_value_is_cut_with_a_mark_and_hides_no_other(large):
    args = {"a": large, "z": "the payee"}
    page, call = drawn(args), ToolCall("tool", args)
    assert "not shown" in page.text
    assert "the payee" in page.text
    assert len(page.html) < 200_000
    assert _layout.is_cut(_layout.lay_out_call(call))
    assert len(_layout.whole_text(call)) > len(call.args_json) / 2
    assert '"z": "the payee"' in _layout.whole_text(call).replace('":"', '": "')


@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_a_form_that_nobody_touched_gives_back_the_same_call(args):
    call = ToolCall("tool", args)
    fields = _form.form_fields(call, None)
    typed = [field.text.replace("\r", "\n") for field in fields]  # As a text box would.
    assert _form.edited_call(call, fields, typed, "") == call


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
    assert lines == "body 1 1 Same line:a 2 −Removed line:b 2 +Added line:c"


def test_arguments_can_be_left_out_and_added_but_not_given_twice():
    call = ToolCall("tool", {"a": 1, "b": "x"})
    fields = _form.form_fields(call, {"properties": {"a": {}, "c": {"type": "string"}}})
    edited = _form.edited_call(call, fields, [None, "", "5"], '{"d": 9007199254740993}')
    assert edited.args == {"b": "", "c": "5", "d": 2**53 + 1}
    for typed, others, cause in [
        (["1", "x", None], '{"a": 2}', "given twice"),
        (["1", "x", None], "[1]", "Write a JSON object"),
        (["", "x", None], "", "Write a number in digits"),
        (["NaN", "x", None], "", "Write a number in digits"),
    ]:
        with pytest.raises(ProblemError, match=cause):
            _form.edited_call(call, fields, typed, others)
    with pytest.raises(InvalidInputError, match="not those of this call"):
        _form.edited_call(call, fields, ["1"], "")


class Currency(enum.StrEnum):
    EUR, USD = "EUR", "USD"


class Payment(pydantic.BaseModel):
    amount: int = pydantic.Field(ge=1, le=5000)
    currency: Currency
    urgent: bool = False
    rate: float | None = None
    memo: str | None = None
    note: str = ""
    speed: Literal["slow", "fast"] | None = None


PAYMENT = ToolCall("pay", {"amount": 10, "currency": "EUR", "memo": None, "rate": 0.5})


def paid(**typed):
    fields = _form.form_fields(PAYMENT, Payment.model_json_schema())
    return _form.edited_call(PAYMENT, fields, [typed.get(f.name, f.text) for f in fields], "").args


def test_the_controls_follow_the_schema():
    fields = {f.name: f for f in _form.form_fields(PAYMENT, Payment.model_json_schema())}
    assert {name: field.control for name, field in fields.items()} == {
        **dict.fromkeys(["currency", "urgent", "speed"], "choice"),
        **{"amount": "integer", "rate": "number", "memo": "text", "note": "text"},
    }
    assert fields["amount"].hint == "a whole number, at least 1, at most 5000"
    assert [text for text, _ in fields["speed"].choices] == ['"slow"', '"fast"', "null"]
    assert [name for name, field in fields.items() if field.may_omit] == ["memo", "rate"]
    assert [name for name, field in fields.items() if field.may_null and field.text] == ["rate"]


def test_what_is_typed_becomes_the_schemas_type_and_an_empty_box_adds_nothing():
    assert paid() == PAYMENT.args
    changes = {"amount": " 1000 ", "currency": '"USD"', "urgent": "true", "memo": "42 words"}
    expected = {"amount": 1000, "currency": "USD", "urgent": True, "memo": "42 words", "rate": None}
    assert paid(**changes, rate=False) == expected
    assert "rate" not in paid(rate=None)


@pytest.mark.parametrize("typed", ["1,000", "$50", "1 000", "", "1.5", "007", "\u0661"])
def test_a_number_that_is_not_plain_is_refused_in_plain_words(typed):
    with pytest.raises(ProblemError, match="Write a whole number"):
        paid(amount=typed)


@given(VALUES, VALUES)
def test_no_schema_breaks_the_form(rule, value):
    call = ToolCall("tool", {"a": value})
    for key in "type", "enum", "const", "anyOf", "$ref", "minimum", "format":
        schema = {"properties": {"a": {key: rule}, "b": {"$ref": "#/properties/b"}, "c": rule}}
        fields = _form.form_fields(call, schema | {"required": rule})
        assert _form.edited_call(call, fields, [field.text for field in fields], "") == call


def test_a_file_with_tabs_and_crlf_is_read_and_edited_as_text():
    call = ToolCall("Write", {"content": "if a:\r\n\tb\r\n", "path": "a.py"})
    page = drawn(call.args)
    assert "mark" not in [tag for tag, _ in page.elements]
    assert "Each line ends in CR LF" in page.text
    assert page.text.index("path") < page.text.index("content")
    fields = _form.form_fields(call, None)
    assert [field.text for field in fields] == ["a.py", "if a:\n\tb\n"]
    edited = _form.edited_call(call, fields, ["a.py", "if a:\n\tc\n"], "")
    assert edited.args["content"] == "if a:\r\n\tc\r\n"
    assert "aCR" in drawn({"mixed": "a\r\nb\nc"}).text
    assert "aCR" in compared({"t": "a\nb"}, {"t": "a\r\nb"})


def test_a_file_of_2200_lines_is_whole_and_can_be_edited():
    content = "".join(f"    total = total + {n}  # {'x' * 50}\n" for n in range(2200))
    call = ToolCall("Write", {"content": content})
    assert not _layout.is_cut(_layout.lay_out_call(call))
    assert _form.form_fields(call, None)[0].text == content
    assert "\n    2200:     total = total + 2199" in _layout.whole_text(call)


def test_one_changed_line_among_many_that_repeat_is_all_that_is_shown():
    lines = ["}", "", "return x"] * 100
    changed = [*lines[:149], "return y", *lines[150:]]
    runs = compare("\n".join(lines), "\n".join(changed)).runs
    assert [(len(run.lines), run.folded) for run in runs if run.lines] == [
        *[(146, True), (3, False), (2, False), (3, False), (147, True)]
    ]
    assert runs[3].lines == [("-", 150, None, "return x"), ("+", None, 150, "return y")]


@given(*[st.lists(st.sampled_from(["a", "b", "", "a\r"]), min_size=1, max_size=30)] * 2)
def test_a_difference_holds_both_texts_whole(old, new):
    found = compare("\n".join(old), "\n".join(new))
    lines, end = [line for run in found.runs for line in run.lines], "\r\n"[not found.is_crlf :]
    assert end.join(line.text for line in lines if line.sign != "+") == "\n".join(old)
    assert end.join(line.text for line in lines if line.sign != "-") == "\n".join(new)
    assert all(line.sign == " " for run in found.runs if run.folded for line in run.lines)


def test_a_replacement_is_read_as_a_difference_with_white_space_drawn():
    edit = {"new_string": "a\nb", "old_string": "a \nb", "file_path": "x", "replace_all": False}
    for args in edit, {"edits": [edit]}:
        page = drawn(args)
        assert page.text.index("replace_all") < page.text.index("old_string → new_string")
        assert "1 −Removed line:a 1 +Added line:a 2 2 Same line:b" in page.text
        assert page.html.count('class="trailing"') == 1
    assert "7" in drawn(edit | {"old_string → new_string": 7}).text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("https://p\u0430ypal.com/x", ["p\\u0430ypal.com"]),
        ("\u0430\u0440\u0440.com", ["\\u0430\\u0440\\u0440.com"]),
        ("g\u03bf\u0585gle \U0001d5ba1b", ["g\\u03bf\\u0585gle", "\\ud835\\uddba1b"]),
        ("\u0435-trade.com \u0430@b.io", ["\\u0435-trade.com", "\\u0430@b.io"]),
        ("Привет, world. IT-отдел, café, 東京Tower, 5µm, Ελλάδα", []),
        ('"a\\nПривет"', []),
    ],
)
def test_a_word_that_mixes_scripts_is_marked(text, words):
    assert legible.mixed_words(text) == words
    assert drawn({"a": text}).text.count("mixed scripts") == len(words)


def test_prose_reads_as_prose_and_arguments_stay_strict():
    kept = "Oui\u00a0? Non\u202f! می\u200cخواهم 👨\u200d👩\u200d👧 1\ufe0f\u20e3 ❤\ufe0f"
    kept += "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    assert legible.prose(kept) == _marks.prose(kept) == kept
    assert "OuiU+00A0?" in drawn({"a": kept}).text
    for hidden in "pay\u200cpal", "a\u202eb", "👍\U000e0041", "a\u200d👍", "<\u200b>":
        assert legible.prose(hidden) != hidden
        assert "<mark" in _marks.prose(hidden)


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


def test_only_a_tool_that_checks_the_old_text_has_lines_folded_away():
    text = "\n".join(map(str, range(20)))
    args = {"old_content": text, "new_content": text + "\nok"}
    for name, folds in ("Edit", True), ("write_file", False):
        [(_, difference)] = _layout.lay_out_call(ToolCall(name, args)).rows
        assert any(run.folded for run in difference.runs) == folds
