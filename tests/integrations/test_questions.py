import json

import pytest

from answerseal import Answer, Decision
from answerseal.integrations import TurnAbortedError
from tests.integrations.harness import ask, refund

WHERE = {"prompt": "Where?", "options": ["staging", "production"]}
WHICH = {"prompt": "Which?", "options": ["a", "b, c", "d"], "multiple": True, "allow_text": True}
WHY = {"prompt": "Why?", "options": None}


def row(prompt, status, selected=(), text=None):
    return {"prompt": prompt, "status": status, "selected": list(selected), "text": text}


def test_single_multiple_and_written_answers_reach_the_model(make, person):
    app = make([ask(WHERE, WHICH, WHY)], ask_question=True)
    paused = app.start()
    assert [at.index for at in paused.waiting] == [0, 1, 2]
    person.answer("Why?", Answer.write("Ça presse"))
    person.answer("Which?", Answer.select(0, 1, text="e"))
    paused = app.resume(paused.saved)
    assert paused.output is None
    person.answer("Where?", Answer.select(1))
    assert app.resume(paused.saved).output == "finished"
    assert json.loads(app.told[0])["answers"] == [
        row("Where?", "answered", ["production"]),
        row("Which?", "answered", ["a", "b, c"], "e"),
        row("Why?", "answered", text="Ça presse"),
    ]


def test_declined_and_timed_out_questions_say_so(make, person, clock):
    app = make([ask(WHERE, WHY)], approve=[], ask_question=True, timeout=60)
    paused = app.start()
    person.answer("Where?", Answer.decline())
    clock.now += 61
    person.plane.expire()
    app.resume(paused.saved)
    assert json.loads(app.told[0])["answers"] == [
        row("Where?", "declined"),
        row("Why?", "timed_out"),
    ]


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([], "questions: must not be empty"),
        ([WHY] * 33, "more than 32"),
        (["Why?"], "questions[0]: must be an object"),
        ([WHY, {"prompt": "Why?", "multiple": True}], "questions[1].multiple"),
        ([{"options": ["a"]}], "questions[0].prompt"),
        ([WHERE | {"default": 1}], "questions[0]: must be an object"),
    ],
)
def test_bad_questions_go_back_to_the_model(make, person, questions, cause):
    app = make([ask(*questions)], ask_question=True)
    assert app.start().output == "finished"
    assert cause in app.told[0]
    assert person.questions() == []


def test_a_resume_is_no_answer(make, person):
    app = make([ask(WHERE, call_id="call_1")], ask_question=True)
    app.resume_with_invented_approval(app.start().saved)
    assert app.told in ([], ["Not run: nobody has decided on this request."])
    assert len(person.questions()) == 1


def test_the_helper_waits_for_a_question_beside_an_approval(make, person):
    app = make([ask(WHERE), refund(100)], ask_question=True)
    with person.at_the_inbox(Answer.select(0)):
        assert app.run(wait=30).output == "finished"
    assert app.effects == [100]
    assert json.loads(app.told[0])["answers"] == [row("Where?", "answered", ["staging"])]


def test_an_abort_withdraws_the_turns_questions(make, person):
    app = make([ask(WHERE), refund(100)], ask_question=True)
    paused = app.start()
    person.decide(Decision.abort())
    with pytest.raises(TurnAbortedError):
        app.resume(paused.saved)
    assert person.questions() == []
