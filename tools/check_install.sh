#!/bin/sh
# The base install, from a wheel and from git, works away from the checkout and with no extras.
set -eu
checkout=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

for source in git wheel; do
    "${PYTHON:-python3}" -m venv "$source"
    if [ "$source" = git ]; then
        git/bin/python -m pip install -q "git+file://$checkout"
    else
        wheel/bin/python -m pip wheel -q --no-deps -w dist "git+file://$checkout"
        wheel/bin/python -m pip install -q dist/*.whl
    fi
    "$source/bin/answerseal" demo >/dev/null
    "$source/bin/answerseal" --help >/dev/null
    "$source/bin/python" -m answerseal vectors check "$checkout/vectors/v1"
    "$source/bin/python" -c 'import answerseal.service, importlib.resources as r
assert r.files("answerseal").joinpath("py.typed").is_file()'
    "$source/bin/answerseal" rules init claude-code >rules.toml
    "$source/bin/answerseal" rules check rules.toml >/dev/null
    # A command whose extra is missing says which one.
    "$source/bin/answerseal" serve 2>&1 | grep -q '\[server\] extra'
    echo "installed from $source: ok"
done

# From an empty home folder to a first approval, in real browsers, with only the [local] extra.
wheel/bin/python -m pip install -q "$(echo dist/*.whl)[local]"
cd "$checkout"
ANSWERSEAL_TEST_PYTHON="$work/wheel/bin/python" .venv/bin/python -m pytest -q tests/local -k first_approval
