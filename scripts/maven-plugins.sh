#!/bin/sh
# Usage: maven-plugins.sh FOLDER PLUGIN. Fills a local repository with what the tests' Maven builds need.
set -eu
cd "$(dirname "$0")/.."
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cp tests/support/maven-plugins.xml "$project/pom.xml"
# Surefire downloads its provider for JUnit only when there is a test to run.
mkdir -p "$project/src/test/java"
echo 'public class ATest { @org.junit.Test public void runs() {} }' > "$project/src/test/java/ATest.java"
mvn --batch-mode --quiet --file "$project/pom.xml" -Dmaven.repo.local="$1" "$2:tree" test
