import pytest

from answerseal import InvalidInputError, Responder, _rules_file
from answerseal.integrations import Gate, Rule
from answerseal.integrations.rules_file import load_rules
from answerseal.policy import Approver, Policy
from answerseal.signing import EdgeKey

ANN = Responder("slack", "T01", "U42")
RULES = """\
exempt = ["db_read*"]

[[approve]]
tools = ["db_*", "db_read_secrets"]
responders = [{ provider = "slack", scope = "T01", external_id = "U42" }]
allow_edits = true
timeout = 600

[[approve]]
tools = "db_drop"
policy = "policies/two.json"
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policies").mkdir()
    policy = Policy([Approver("ann", vouched=[(EdgeKey.generate().public_key(), ANN)])], 1)
    (tmp_path / "policies" / "two.json").write_text(policy.to_json())
    (tmp_path / "rules.toml").write_text(RULES)
    return tmp_path / "rules.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_table_gives_its_tools_a_rule(path, encoding):
    path.write_text(RULES, encoding, newline="\r\n")
    rule = Rule(responders=[ANN], allow_edits=True, timeout=600)
    assert load_rules(path) == {
        "db_read*": False,
        "db_*": rule,
        "db_read_secrets": rule,
        "db_drop": Rule(policy=Policy.load(path.parent / "policies" / "two.json")),
    }


@pytest.mark.parametrize(
    ("tool", "chosen"),
    {"db_write": True, "db_read_rows": False, "db_read_secrets": True, "ls": False}.items(),
)
def test_the_hooks_quick_choice_is_the_gates(path, office, tool, chosen):
    assert _rules_file.chooses(_rules_file.read(path), tool) is chosen
    assert Gate(office.worker, approve=load_rules(path)).covers(tool) is chosen


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs at least one"),
        ("[approve]\ntools = ['a']", r"\[\[approve\]\] table"),
        ("[[approve]]\ntools = [a]", "not valid TOML.*line 2"),
        ("[[approve]]\ntools = []", "at least one tool"),
        ("[[approve]]\ntools = [1]", r"approve\[0\].tools"),
        ("[[approve]]\ntools = 'a'\nresponder = []", "responder: is unknown"),
        ("[[approve]]\ntools = 'a'\nresponders = []", "nobody could reply"),
        ("[[approve]]\ntools = 'a'\nresponders = ['U42']", r"responders\[0\]"),
        ("[[approve]]\ntools = 'a'\nexempt = 'b'", "belongs above"),
        ("[[approve]]\ntools = 'a'\n[[approve]]\ntools = 'a'", "has a rule above"),
        ("exempt = 'a'\n[[approve]]\ntools = 'a'", "has a rule above"),
        ("[[approve]]\ntools = 'a'\nallow_edits = 'no'", "allow_edits"),
        ("[[approve]]\ntools = 'a'\ntimeout = '600'", "timeout: must be a number"),
        ("[[approve]]\ntools = 'a'\npolicy = 'absent.json'", "cannot read .*absent.json"),
    ],
)
def test_a_mistake_is_named_with_its_file(path, content, cause):
    path.write_text(content)
    with pytest.raises(InvalidInputError, match=f"rules.toml: .*{cause}"):
        load_rules(path)
