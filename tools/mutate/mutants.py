"""mutmut, taught to remove checks and to leave the wording of messages alone.

mutmut swaps operators and changes constants, but never deletes a `raise` or half of a condition.
This file extends its internals, so requirements/mutate.txt pins its exact version.
"""

import ast
import os
import resource
import sys
import textwrap
from collections import Counter

import libcst as cst
import libcst.matchers as m
from hypothesis import Phase, settings
from mutmut.__main__ import cli
from mutmut.mutation import file_mutation, mutators
from mutmut.runners.harness import PytestRunner
from mutmut.state import state

# The arguments that only make a message, by what is called. Codes and field names are mutated.
MESSAGE_ARGUMENTS = {
    "VerificationError": [1],
    "InvalidInputError": [1],
    "DeadRuleError": [1],
    "KeysUnavailableError": [0],
    "wrong_type": [1, 2],
    "_malformed": [0],
    "malformed": [0],
    "_unusable": [0],
    "refusal": [1],
    "_reserve": [3],
    "decode_base64": [1],
    "_check_length": [0],
    "_Fault": [0],
    "TypeError": [0],
    "ValueError": [0],
}
# Functions that only choose words, and those that run at import, which import_time.toml covers.
NOT_MUTATED = {"_cause", "describe", "__repr__"}
NOT_MUTATED |= {"_layout", "layout", "one_of", "_decision", "hides_its_fields"}


def drop_statement(node):
    if isinstance(node, cst.Raise) or isinstance(node.value, cst.Call):
        yield cst.Pass()


def drop_branch(node):
    if not m.matches(node.body, m.IndentedBlock([m.SimpleStatementLine([m.Raise()])])):
        yield node.with_changes(test=cst.Name("False"))


def drop_operand(node):
    for kept in (node.left, node.right):
        yield kept.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def drop_bound(node):
    if len(node.comparisons) > 1:
        first, *rest = node.comparisons
        yield node.with_changes(comparisons=node.comparisons[:-1])
        yield node.with_changes(left=first.comparator, comparisons=rest)


def drop_argument_check(node):
    """`fields.text("name", name, limit)` becomes `name`."""
    check = m.Attribute(m.Name("fields"), ~m.Name("wrong_type") & ~m.Name("now"))
    if m.matches(node.func, check):
        yield node.args[min(1, len(node.args) - 1)].value


class _WithoutWording(ast.NodeTransformer):
    def visit_Call(self, node):
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        for position in MESSAGE_ARGUMENTS.get(name, ()):
            if position < len(node.args):
                node.args[position] = ast.Constant("")
        return self.generic_visit(node)

    def visit_Assign(self, node):
        if getattr(node.targets[0], "id", None) in ("problem", "found", "article"):
            node.value = ast.Constant("")
        return self.generic_visit(node)

    def visit_Return(self, node):
        # A sentence, such as the reason why an answer does not fit.
        if isinstance(node.value, ast.Constant) and " " in str(node.value.value):
            node.value = ast.Constant("a sentence")
        return self.generic_visit(node)


def _logic(function):
    source = textwrap.dedent(cst.Module([function]).code)
    return ast.dump(_WithoutWording().visit(ast.parse(source)))


def _create_mutations(*arguments, create=file_mutation.create_mutations):
    module, mutations, *ignored = create(*arguments)
    kept, seen = [], set()
    for mutation in mutations:
        function = mutation.contained_by_top_level_function
        if not isinstance(function, cst.FunctionDef) or function.name.value in NOT_MUTATED:
            continue
        if id(function) not in seen:
            seen |= {id(function), _logic(function)}
        logic = _logic(function.deep_replace(mutation.original_node, mutation.mutated_node))
        if logic not in seen:
            seen.add(logic)
            kept.append(mutation)
    return module, kept, *ignored


def _run_tests(self, *, mutant_name, tests, run=PytestRunner.run_tests):
    """Name test functions, not their cases: pytest escapes a case's id anew at each collection."""
    seconds = Counter()
    for test in tests:
        seconds[test.partition("[")[0]] += state().duration_by_test[test]
    return run(self, mutant_name=mutant_name, tests=sorted(seconds, key=seconds.get))


def pytest_runtest_makereport(call):
    """A test that ran out of memory has failed, and pytest would have none left to say so."""
    if call.excinfo and call.excinfo.type is MemoryError:
        os._exit(1)


PytestRunner.run_tests = _run_tests
file_mutation.create_mutations = _create_mutations
mutators.mutation_operators += [
    (cst.Raise, "keyword", drop_statement),
    (cst.Expr, "keyword", drop_statement),
    (cst.If, "keyword", drop_branch),
    (cst.BooleanOperation, "operator", drop_operand),
    (cst.Comparison, "operator", drop_bound),
    (cst.Call, "argument.removal", drop_argument_check),
]

if __name__ == "__main__":
    # A mutant that removes a size limit must run out of its own memory, not the machine's.
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    sys.setrecursionlimit(3000)  # mutmut puts two more frames around every call
    settings.register_profile(
        "mutate", derandomize=True, deadline=None, max_examples=10, phases=[Phase.generate]
    )
    cli()
