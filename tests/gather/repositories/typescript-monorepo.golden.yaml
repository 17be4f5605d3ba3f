# yaml-language-server: $schema=repo-context.schema.json
version: 1
commit: null
files: 16
excluded: []
flags:
  high: 0
  medium: 0
  low: 1
  first:
    - {severity: low, kind: convention, text: "The convention `has-readme` fails: no file matches.", file: .codegenie/conventions.yaml, line: 2}
  data: context-data/flags.jsonl
repository:
  languages:
    status: ok
    count: 6
    first:
      - {name: TSX, files: 2, lines: 10, source_lines: 10, parsed: true}
      - {name: TypeScript, files: 4, lines: 12, source_lines: 9, parsed: true}
      - {name: JSON, files: 5, lines: 8, source_lines: 8}
      - {name: Markdown, files: 1, lines: 5, source_lines: 5}
      - {name: YAML, files: 2, lines: 4, source_lines: 4}
      - {name: GraphQL, files: 1, lines: 3, source_lines: 3}
    data: context-data/languages.jsonl
  frameworks:
    status: ok
    count: 2
    first:
      - {name: typescript, purpose: build, spec: "^5.0.0", kind: dev, file: package.json, line: 1}
      - {name: react, purpose: interface, spec: "^18.0.0", kind: prod, file: packages/web/package.json, line: 1}
    data: context-data/frameworks.jsonl
  workspaces:
    status: ok
    count: 2
    first:
      - {folder: packages/core, name: "@acme/core", ecosystem: npm, file: pnpm-workspace.yaml, line: 1}
      - {folder: packages/web, name: "@acme/web", ecosystem: npm, file: pnpm-workspace.yaml, line: 1, private: true}
    data: context-data/workspaces.jsonl
  toolchain:
    status: ok
    count: 2
    first:
      - {name: node, version: "22", file: ".nvmrc", line: 1}
      - {name: pnpm, version: "9.1.0", file: package.json, line: 1}
    data: context-data/toolchain.jsonl
  commands:
    status: ok
    count: 1
    first: [{name: build, command: tsc -b, file: package.json, line: 1}]
    data: context-data/commands.jsonl
  manifests:
    status: ok
    summary:
      own:
        - {file: package.json, name: null, version: null, requires: 2}
        - {file: packages/core/package.json, name: "@acme/core", version: "0.1.0", requires: 0}
        - {file: packages/web/package.json, name: "@acme/web", version: null, requires: 2}
    count: 3
    first:
      - {file: package.json, ecosystem: npm, private: true, engines: [{name: pnpm, command: "9.1.0", line: 1}], scripts: [{name: build, command: tsc -b, line: 1}], requires: [{name: typescript, spec: "^5.0.0", kind: dev, line: 1}, {name: vitest, spec: "^2.0.0", kind: dev, line: 1}], loading: {}}
      - {file: packages/core/package.json, ecosystem: npm, name: "@acme/core", version: "0.1.0", loading: {exports: {".": ./src/index.ts}}}
      - {file: packages/web/package.json, ecosystem: npm, name: "@acme/web", private: true, requires: [{name: "@acme/core", spec: "workspace:*", kind: prod, line: 1}, {name: react, spec: "^18.0.0", kind: prod, line: 1}], loading: {}}
    data: context-data/manifests.jsonl
  dependencies:
    status: ok
    summary: {lockfiles: []}
    count: 0
    gaps:
      count: 2
      first:
        - {file: package.json, reason: "it has no lockfile, so its versions are unknown; run `npm install --package-lock-only` and commit the result, or, if it is a workspace, run codegenie at the workspace root", level: unchecked}
        - {file: packages/web/package.json, reason: "it has no lockfile, so its versions are unknown; run `npm install --package-lock-only` and commit the result, or, if it is a workspace, run codegenie at the workspace root", level: unchecked}
      data: context-data/gaps.jsonl
  native_modules:
    status: ok
    count: 0
    gaps:
      count: 2
      first:
        - {file: package.json, reason: "it has no lockfile, so its versions are unknown; run `npm install --package-lock-only` and commit the result, or, if it is a workspace, run codegenie at the workspace root", level: unchecked}
        - {file: packages/web/package.json, reason: "it has no lockfile, so its versions are unknown; run `npm install --package-lock-only` and commit the result, or, if it is a workspace, run codegenie at the workspace root", level: unchecked}
      data: context-data/gaps.jsonl
  tests:
    status: ok
    summary: {frameworks: [{name: vitest, file: package.json, line: 1}], cases: 1}
    count: 1
    first: [{file: packages/core/src/money.test.ts, cases: 1}]
    data: context-data/tests.jsonl
  ci: {status: ok, count: 0}
  deployment: {status: ok, count: 0}
code:
  definitions:
    status: ok
    summary: {in_source: {function: 2, class: 1, interface: 1, method: 1, variable: 1}}
    count: 6
    first:
      - {file: packages/core/src/money.ts, line: 1, end_line: 5, name: Money, kind: class, exported: true}
      - {file: packages/core/src/money.ts, line: 2, end_line: 4, name: Money.add, kind: method}
      - {file: packages/core/src/schema.gen.ts, line: 2, end_line: 2, name: Order, kind: interface, exported: true}
      - {file: packages/web/src/App.tsx, line: 5, end_line: 5, name: Cart, kind: variable}
      - {file: packages/web/src/App.tsx, line: 6, end_line: 8, name: App, kind: function, exported: true}
      - {file: packages/web/src/Cart.tsx, line: 2, end_line: 2, name: default, kind: function, exported: true}
    data: context-data/definitions.jsonl
  imports:
    status: ok
    freshness: {kind: Fresh}
    summary:
      to: {file: 5, package: 3, unresolved: 1}
      most_imported:
        packages/core/src/index.ts: 1
        packages/core/src/money.ts: 1
        packages/core/src/schema.gen.ts: 1
        packages/web/src/Cart.tsx: 1
    count: 9
    first:
      - {file: packages/core/src/index.ts, line: 1, specifier: ./money.js, kind: static, to: file, target: packages/core/src/money.ts}
      - {file: packages/core/src/index.ts, line: 2, specifier: ./schema.gen, kind: type, to: file, target: packages/core/src/schema.gen.ts}
      - {file: packages/web/src/App.tsx, line: 1, specifier: "@acme/core", kind: static, to: file, target: packages/core/src/index.ts, package: "@acme/core", workspace: packages/core}
      - {file: packages/web/src/App.tsx, line: 2, specifier: dayjs, kind: static, to: package, package: dayjs, undeclared: true}
      - {file: packages/web/src/App.tsx, line: 3, specifier: react, kind: static, to: package, package: react}
      - {file: packages/web/src/App.tsx, line: 5, specifier: "@web/Cart", kind: dynamic, to: file, target: packages/web/src/Cart.tsx}
      - {file: packages/web/src/Cart.tsx, line: 1, specifier: ./missing.css, kind: static, to: unresolved}
      - {file: packages/core/src/money.test.ts, line: 1, specifier: vitest, kind: static, to: package, package: vitest}
      - {file: packages/core/src/money.test.ts, line: 2, specifier: ./money, kind: static, to: file, target: packages/core/src/money.ts}
    data: context-data/imports.jsonl
  package_graph:
    status: ok
    count: 6
    first:
      - {folder: ".", package: typescript, ecosystem: npm, file: package.json, line: 1, declared: dev, imports: 0, source_imports: 0}
      - {folder: ".", package: vitest, ecosystem: npm, file: package.json, line: 1, declared: dev, imports: 0, source_imports: 0}
      - {folder: packages/core, package: vitest, ecosystem: npm, file: packages/core/src/money.test.ts, line: 1, declared: null, imports: 1, source_imports: 0}
      - {folder: packages/web, package: "@acme/core", ecosystem: npm, file: packages/web/package.json, line: 1, declared: prod, imports: 1, source_imports: 1, workspace: packages/core}
      - {folder: packages/web, package: dayjs, ecosystem: npm, file: packages/web/src/App.tsx, line: 2, declared: null, imports: 1, source_imports: 1}
      - {folder: packages/web, package: react, ecosystem: npm, file: packages/web/package.json, line: 1, declared: prod, imports: 1, source_imports: 1}
    data: context-data/package_graph.jsonl
  generated:
    status: ok
    count: 1
    first: [{file: packages/core/src/schema.gen.ts, evidence: header, line: 1}]
    data: context-data/generated.jsonl
  dynamic: {status: ok, count: 0}
  environment:
    status: ok
    summary: {in_source: [VITE_API]}
    count: 1
    first: [{file: packages/web/src/App.tsx, line: 7, name: VITE_API}]
    data: context-data/environment.jsonl
  scip:
    status: skipped
    reason: "there is no `index.scip`; make one with a SCIP indexer, or install scip-typescript and pass --deep"
  scip_typescript: {status: skipped, reason: it runs only with --deep}
  index_health:
    status: ok
    summary: {unparsed: []}
    count: 5
    first:
      - {probe: imports, state: fresh, freshness: {kind: Fresh}}
      - {probe: scip, state: absent}
      - {probe: coverage, state: absent}
      - {probe: documents, state: fresh, freshness: {kind: Fresh}}
      - {probe: vulnerabilities, state: absent}
    data: context-data/index_health.jsonl
runtime:
  dockerfiles: {status: ok, count: 0}
  entrypoints: {status: ok, count: 0}
  signals: {status: ok, count: 0}
  shell_use: {status: ok, count: 0}
  subprocesses: {status: ok, count: 0}
  certificates: {status: ok, count: 0}
  sbom: {status: skipped, reason: no lockfile was read}
  vulnerabilities: {status: skipped, reason: no lockfile was read}
  trace: {status: skipped, reason: it runs only with --deep}
  syft: {status: skipped, reason: it runs only with --deep}
  image_sbom: {status: skipped, reason: it runs only with --deep}
  grype: {status: skipped, reason: it runs only with --deep}
organisation:
  instructions:
    status: ok
    count: 1
    first:
      - {file: AGENTS.md, agent: any, scope: ".", bytes: 56, lines: 5, headings: [Working here, Tests]}
    data: context-data/instructions.jsonl
  skills: {status: ok, count: 0}
  decisions: {status: ok, count: 0}
  conventions:
    status: ok
    count: 2
    first:
      - {id: has-readme, result: fail, kind: must-exist, file: .codegenie/conventions.yaml, line: 2}
      - {id: no-console, result: pass, kind: must-not-contain, file: .codegenie/conventions.yaml, line: 3, checked: 4}
    data: context-data/conventions.jsonl
  policies: {status: ok, count: 0}
  exceptions: {status: ok, count: 0}
  notes: {status: ok, count: 0}
  documents:
    status: ok
    freshness: {kind: Fresh}
    summary: {files: {instructions: 1}, passages: {instructions: 2}}
    count: 2
    data: context-data/documents.jsonl
    attachments: [context-data/documents.db]
operations:
  owners: {status: ok, count: 0}
  topology: {status: ok, count: 0}
  contracts:
    status: ok
    count: 1
    first:
      - {file: schema.graphql, line: 1, format: GraphQL, operations: [{action: query, name: order, line: 2}]}
    data: context-data/contracts.jsonl
  slos: {status: ok, count: 0}
scans:
  secrets: {status: ok, count: 0}
  patterns: {status: ok, summary: {rules: 15, matches: {}}, count: 0}
  container_flags: {status: ok, count: 0}
  coverage:
    status: skipped
    reason: "there is no coverage report; run the tests with c8, nyc, jest or coverage.py first"
  semgrep: {status: skipped, reason: it runs only with --deep}
  gitleaks: {status: skipped, reason: it runs only with --deep}
