"""The one door for starting a process: `box` for repository code, `host` for trusted tools."""
