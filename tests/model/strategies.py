"""Hypothesis strategies for valid values, and for JSON."""

from hypothesis import strategies as st

from answerseal import Answer, Decision, Occurrence, Option, Question, Responder, ToolCall

# Few characters, so that near misses turn up; then any text; then text past CBOR's short heads.
texts = st.text("a\n\0é", max_size=2) | st.text(max_size=30) | st.text("aé", min_size=130)
names = texts.filter(bool)
indices = st.integers(0, 300) | st.integers(0, 2**32 - 1)


def json_values(integers=None):
    scalars = st.none() | st.booleans() | st.text(max_size=12)
    scalars |= st.floats(allow_nan=False, allow_infinity=False)
    scalars |= st.integers() if integers is None else integers
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner),
        max_leaves=12,
    )


arguments = st.dictionaries(st.text(max_size=4), json_values(), max_size=3)
occurrences = st.builds(
    Occurrence, tenant_id=texts, conversation_id=names, turn_id=names, call_id=names, index=indices
)
options = st.builds(Option, names, texts)
questions = st.builds(Question, names, key=texts, header=texts) | st.builds(
    Question,
    names,
    st.lists(options, min_size=2, max_size=4),
    key=texts,
    header=texts,
    multiple=st.booleans(),
    allow_text=st.booleans(),
    default=st.none() | st.integers(0, 1),
)
calls = st.builds(ToolCall, names, arguments)
responders = st.builds(Responder, names, texts, names, texts)
answers = st.one_of(
    st.sampled_from([Answer.decline(), Answer.time_out(), Answer.cancel()]),
    st.builds(Answer.write, names),
    st.builds(
        lambda chosen, text: Answer.select(*chosen, text=text),
        st.sets(st.integers(0, 99), min_size=1, max_size=5),
        st.none() | names,
    ),
)
decisions = st.one_of(
    st.builds(Decision.approve, args=st.none() | arguments, reason=texts),
    *(st.builds(make, texts) for make in (Decision.deny, Decision.abort, Decision.cancel)),
    st.just(Decision.time_out()),
)
