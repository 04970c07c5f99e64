import asyncio
import inspect

import pytest

from answerseal import dialer


class Driven:
    """An async dialer behind a blocking one's methods."""

    def __init__(self, inner, runner):
        self.inner, self.runner = inner, runner

    def __getattr__(self, name):
        method = getattr(self.inner, "aclose" if name == "close" else name)

        async def step(stream):
            return await anext(stream)

        def call(*args, **kwargs):
            made = method(*args, **kwargs)
            if inspect.isasyncgen(made):
                return iter(lambda: self.runner.run(step(made)), None)
            return self.runner.run(made)

        return call


@pytest.fixture(params=["", "Async"])
def dial(request, site, verifier):
    opened = []
    with asyncio.Runner() as runner:

        def make(kind, url=None, **options):
            checks = {} if kind == "Log" else {"verifier": verifier}
            options = {"bearer": site.bearer, **checks} | options
            made = getattr(dialer, f"{request.param}{kind}Dialer")(
                site.url if url is None else url, **options
            )
            opened.append(Driven(made, runner) if request.param else made)
            return opened[-1]

        yield make
        for made in opened:
            made.close()
