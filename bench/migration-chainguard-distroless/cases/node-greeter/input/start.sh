#!/bin/sh
set -e
export MARK="!"
echo "Starting"
exec node app.js "$@"
