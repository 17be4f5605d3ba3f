version: 1
description: The vulnerable packages, what brings them in, the code that uses them, and how to test a change.
budget: {files: 30, tokens: 16000}
must_read:
  - {fact: vulnerabilities, limit: 0}
  - {fact: dependencies, limit: 0}
  - {fact: exceptions, limit: 0}
  - {fact: toolchain, limit: 0}
  - {fact: tests, limit: 0}
should_read:
  - fact: vulnerabilities
    where: {ignored: false}
    fields: [id, severity, package, version, fixed_in, dev, file, summary]
    limit: 60
  - {fact: exceptions, where: {state: active}, limit: 20}
  - {fact: exceptions, where: {state: no-expiry}, limit: 20}
  - {query: consumers, from: vulnerabilities.package, where: {ignored: false}, limit: 40}
  - {query: importers, from: vulnerabilities.package, where: {ignored: false}, limit: 40}
  - {query: tests, from: vulnerabilities.package, where: {ignored: false}, limit: 20}
  - {fact: commands, fields: [name, command, file], limit: 8}
  - {glob: "*", from: seeds}
  - {query: tests, from: seeds, limit: 10}
may_read:
  - {glob: [/package.json, /pyproject.toml, /Pipfile, "/requirements*.{in,txt}", /pnpm-workspace.yaml], limit: 4}
  - {glob: [/AGENTS.md, /CLAUDE.md, /.github/copilot-instructions.md], limit: 1}
  - {query: docs, target: dependency upgrade vulnerability pinned, limit: 5}
  - {fact: native_modules, limit: 10}
  - {fact: owners, fields: [pattern, owners], limit: 10}
  - {fact: ci, fields: [name, runtimes, file], limit: 10}
