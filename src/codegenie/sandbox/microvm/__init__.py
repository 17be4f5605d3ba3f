"""Runs each job under a kernel of its own, in QEMU's microvm machine."""
