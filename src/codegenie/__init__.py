"""codegenie is a command-line tool. Every module is internal: see docs/compatibility.md."""

__version__ = "0.1.0"
