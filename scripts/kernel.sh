#!/bin/sh
# Usage: kernel.sh FOLDER PACKAGE. Unpacks the kernel that a Debian package stands for, and installs nothing.
set -eu
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
chmod 777 "$downloads" # apt downloads as a user of its own
cd "$downloads"
apt-get download -qq $(apt-cache depends "$2" | awk '/Depends: linux-image/ { print $2 }')
dpkg-deb --extract ./*.deb "$1"
