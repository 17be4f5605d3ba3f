#!/bin/sh
# One project is adapted to marked 4 by hand, a second proves the recipe, and a third gets the repair from `fix`.
set -eu
top=$(cd "$(dirname "$0")/../.." && pwd)
cases=$top/bench/vuln-remediation/cases
advisories=$top/examples/notes/advisories
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
export CODEGENIE_HOME="$work/home"
export GIT_CONFIG_GLOBAL=/dev/null GIT_PAGER=cat
cd "$work"

commit() {
    git -C "$1" add .
    git -C "$1" -c user.name=demo -c user.email=demo@example.invalid commit --quiet --message "$2"
}
project() {
    cp -R "$2" "$1"
    git -C "$1" init --quiet --initial-branch=main
    commit "$1" "Add $1"
}
show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

project release-notes "$cases/npm-release-notes/input"
project help-articles "$cases/npm-help-articles/input"
project notes "$top/examples/notes/project"
cp -R "$advisories" advisories
git -C release-notes apply "$cases/npm-release-notes/expected/reference.patch"
commit release-notes "Upgrade marked"

show git -C release-notes show --format=%s --unified=0 HEAD -- '*.js'
show codegenie learn add release-notes HEAD
show codegenie learn run --repo help-articles --advisories advisories
show codegenie fix notes --package marked --advisories advisories
show git -C notes diff --unified=0 main codegenie/vuln-remediation -- index.js
printf '\n`make demo` holds this upgrade back. With the recipe, it passes the tests.\n'
