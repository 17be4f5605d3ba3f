version: 1
description: The images, how they start, and all that needs a shell, a system package or a certificate at run time.
budget: {files: 30, tokens: 16000}
must_read:
  - {fact: dockerfiles, limit: 0}
  - {fact: entrypoints, limit: 0}
  - {fact: shell_use, limit: 0}
  - {fact: native_modules, limit: 0}
  - {fact: exceptions, limit: 0}
  - {fact: toolchain, limit: 0}
should_read:
  - {glob: "*", from: dockerfiles.file, limit: 8}
  - {fact: entrypoints, limit: 15}
  - {fact: shell_use, limit: 30}
  - {fact: subprocesses, limit: 25}
  - {fact: native_modules, limit: 15}
  - {fact: certificates, limit: 10}
  - {fact: exceptions, where: {state: active}, limit: 20}
  - {fact: exceptions, where: {state: no-expiry}, limit: 20}
  - {glob: "*", from: shell_use.command, where: {where: shell script}, limit: 5}
  - {glob: ["*entrypoint*.sh", /start.sh, /boot.sh, /run.sh, .dockerignore], limit: 5}
  - {glob: "*", from: seeds}
may_read:
  - {fact: deployment, fields: [file, line, kind, name, image, ports, commands, security], limit: 15}
  - {fact: container_flags, limit: 15}
  - {fact: signals, limit: 10}
  - {fact: environment, limit: 20}
  - {glob: [/package.json, /pyproject.toml, /requirements.txt]}
  - {glob: [/AGENTS.md, /CLAUDE.md, /.github/copilot-instructions.md], limit: 1}
  - {query: docs, target: docker container distroless chainguard, limit: 5}
