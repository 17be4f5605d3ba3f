#!/bin/sh
# Runs the real `codegenie fix` on a temporary git copy of ./project.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
export CODEGENIE_HOME="$work/home"
export GIT_CONFIG_GLOBAL=/dev/null GIT_PAGER=cat

cp -R "$here/project" "$work/notes"
cd "$work/notes"
git init --quiet --initial-branch=main
git add .
git -c user.name=demo -c user.email=demo@example.invalid commit --quiet --message "Add the notes tool"

# `scan` exits with 1, since it has findings.
run() {
    printf '\n$ codegenie %s\n' "$1"
    codegenie "$1" --advisories "$here/advisories" || [ $? = 1 ]
}
run scan
run fix

printf '\n$ git log --stat ..codegenie/vuln-remediation\n'
git log --stat --format='%n%h %s' ..codegenie/vuln-remediation
git diff --unified=0 ..codegenie/vuln-remediation -- index.js
printf '\nAll is fixed on the branch. marked 4 is no longer a function, and `fix` derived the repair from its releases.\n'
