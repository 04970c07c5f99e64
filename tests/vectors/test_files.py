"""Reading vector files: strict about members, easy about how the file was saved."""

import copy
import json

import pytest

from answerseal import InvalidInputError
from answerseal.vectors import check
from tests.vectors.support import VECTORS, cases, write


@pytest.fixture
def case():
    return copy.deepcopy(cases("valid")[0])


@pytest.mark.parametrize(
    "place",
    [
        (),
        ("input",),
        ("input", "occurrence"),
        ("input", "question"),
        ("input", "question", "options", 0),
        ("expect",),
        ("expect", "result"),
        ("trace",),
    ],
)
def test_an_unknown_member_is_refused_at_every_level(tmp_path, case, place):
    holder = case
    for step in place:
        holder = holder[step]
    holder["surprise"] = 1
    with pytest.raises(InvalidInputError, match=r'cases\[0\].*unknown member "surprise"'):
        check(write(tmp_path / "a.json", [case]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"operation": "verify_more"}, "operation: must be one of"),
        ({"operation": []}, "operation: must be one of"),
        ({"id": 1}, "id: must be text"),
        ({"expect": {}}, 'either "result" or "code"'),
        ({"expect": {"code": "bad"}}, "code: must be one of"),
        ({"expect": {"result": {}}}, 'lacks the member "kid"'),
        ({"input": []}, "must be an object"),
        ({"id": {"$runs": [["x", 10**12]]}}, "expands past"),
        ({"id": {"$runs": [["", 10**12]]}}, "is not"),
        ({"trace": {"mac": float("nan")}}, "has NaN"),
        ({"trace": {"mac": 2**53 + 1}}, "cannot hold exactly"),
        ({"id": {"$runs": [["x", True]]}}, "is not"),
        ({"id": {"$runs": [["x", 1]], "more": 1}}, "is not"),
        ({"id": json.loads("[" * 20 + "]" * 20)}, "nested more than"),
    ],
)
def test_a_bad_case_is_refused_with_its_cause(tmp_path, case, change, cause):
    with pytest.raises(InvalidInputError, match=cause):
        check(write(tmp_path / "a.json", [case | change]))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"surprise": 1}, "unknown member"),
        ({"schema": "answerseal-vectors-2"}, "is no vector file"),
        ({"cases": {}}, "must be a list"),
        ({"cases": []}, "holds no vectors"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, case, members, cause):
    with pytest.raises(InvalidInputError, match=cause):
        check(write(tmp_path / "a.json", [case], **members))


def test_an_id_may_not_repeat_across_files(tmp_path, case):
    write(tmp_path / "a.json", [case])
    write(tmp_path / "b.json", [case])
    with pytest.raises(InvalidInputError, match=r"b\.json.*repeats the id"):
        check(tmp_path)


def test_an_empty_or_absent_folder_is_no_pass(tmp_path):
    with pytest.raises(InvalidInputError, match="holds no vectors"):
        check(tmp_path)
    with pytest.raises(InvalidInputError, match="No such file"):
        check(tmp_path / "absent")
    (tmp_path / "a.json").touch()
    with pytest.raises(InvalidInputError, match=r"a\.json: is empty"):
        check(tmp_path)


@pytest.mark.parametrize("junk", [None, -1, -0.5, "x", [], [1], {}])
def test_junk_in_any_input_fails_the_case_or_the_file_and_nothing_else(tmp_path, junk):
    samples = {each["operation"]: each for each in reversed(cases()) if "trace" in each}
    for sample in samples.values():
        for name, value in sample["input"].items():
            if junk == value:
                continue
            spoiled = sample | {"input": sample["input"] | {name: junk}}
            try:
                passed = check(write(tmp_path / "a.json", [spoiled])).passed
            except InvalidInputError:
                passed = 0
            assert not passed, (sample["operation"], name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_reads_the_same(tmp_path, encoding):
    document = json.loads((VECTORS / "values.json").read_bytes(), parse_int=float)
    text = json.dumps(document, indent="\t", sort_keys=True, ensure_ascii=False)
    (tmp_path / "VALUES.JSON").write_text(text, encoding=encoding, newline="\r\n")
    (tmp_path / "._VALUES.JSON").write_bytes(b"\0\5\26\7")
    (tmp_path / "README.md").write_text("Copied from answerseal.")
    assert check(tmp_path) == check(VECTORS / "values.json")
