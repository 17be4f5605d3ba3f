#!/bin/sh
# csv-parse 4 has another name for an option, and nothing in its releases says which. One project is adapted by hand,
# a second proves the recipe, and a third gets the repair from `fix`.
set -eu
top=$(cd "$(dirname "$0")/../.." && pwd)
cases=$top/bench/vuln-remediation/cases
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

project meter-readings "$cases/npm-meter-readings/input"
project exam-scores "$cases/npm-exam-scores/input"
project expenses "$top/examples/learn/project"
mkdir advisories
cp "$top/bench/vuln-remediation/advisories/GHSA-582f-p4pg-xc74.json" advisories
git -C meter-readings apply "$cases/npm-meter-readings/expected/reference.patch"
commit meter-readings "Upgrade csv-parse"

show codegenie fix expenses --advisories advisories || [ $? = 1 ]
show git -C meter-readings show --format=%s --unified=0 HEAD -- '*.js'
show codegenie learn add meter-readings HEAD
show codegenie learn run --repo exam-scores --advisories advisories
show codegenie fix expenses --advisories advisories
show git -C expenses diff --unified=0 main codegenie/vuln-remediation -- index.js
printf '\nThe first `fix` could derive no repair, and held the upgrade back. With the recipe, it passes the tests.\n'
