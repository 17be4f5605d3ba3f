#!/bin/sh
set -eu
sed "s/TENANT/${TENANT:-demo}/" site.template > /tmp/site
exec "$@"
