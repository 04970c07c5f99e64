import os
import signal

import pytest
from hypothesis import settings

from answerseal import Occurrence, Question, ToolCall, Verifier
from answerseal.signing import Keyring, Signer
from tests.support import Clock

pytest_plugins = ["tests.support.stores", "tests.support.site"]

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("thorough", deadline=None, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# No test reads the developer's own settings, or reports to a tracing service.
for name in [name for name in os.environ if name.startswith("ANSWERSEAL_")]:
    if not name.startswith(("ANSWERSEAL_TEST_", "ANSWERSEAL_ACCEL")):
        del os.environ[name]
os.environ["ANSWERSEAL_HOME"] = os.path.join(os.devnull, "none")
os.environ.update(
    LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1"
)

# A shell starts a background job with Ctrl-C ignored. The commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def keyring():
    return Keyring.generate()


@pytest.fixture
def signer(keyring, clock):
    return Signer(keyring, clock=clock)


@pytest.fixture
def verifier(keyring, clock):
    return Verifier(keyring.public_keys(), clock=clock)


@pytest.fixture
def at():
    return Occurrence(conversation_id="c1", turn_id="t3", call_id="call_9", index=0)


@pytest.fixture
def question():
    return Question("Deploy where?", options=["staging", "production"])


@pytest.fixture
def call():
    return ToolCall("refund", {"amount": 100})
