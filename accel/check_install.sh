#!/bin/sh
# The accelerator installs from a git URL with one command, and is then used.
set -eu
checkout=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv git
git/bin/python -m pip install -q "git+file://$checkout" "git+file://$checkout#subdirectory=accel"
git/bin/answerseal --version | grep 'with answerseal-accel'
git/bin/answerseal vectors check "$checkout/vectors/v1"
