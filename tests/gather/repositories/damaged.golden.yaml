# yaml-language-server: $schema=repo-context.schema.json
version: 1
commit: null
files: 11
excluded: []
flags:
  high: 0
  medium: 0
  low: 0
  first: []
repository:
  languages:
    status: ok
    count: 5
    first:
      - {name: JavaScript, files: 1, lines: 2, source_lines: 2, parsed: true}
      - {name: Python, files: 1, lines: 2, source_lines: 2, parsed: true}
      - {name: YAML, files: 3, lines: 3, source_lines: 3}
      - {name: Dockerfile, files: 1, lines: 2, source_lines: 2}
      - {name: JSON, files: 2, lines: 2, source_lines: 2}
    data: context-data/languages.jsonl
  frameworks: {status: ok, count: 0}
  workspaces: {status: ok, count: 0}
  toolchain: {status: ok, count: 0}
  commands: {status: ok, count: 0}
  manifests:
    status: ok
    summary: {own: []}
    count: 0
    gaps:
      count: 1
      first:
        - {file: package.json, reason: "it is not valid JSON (Expecting property name enclosed in double quotes: line 2 column 1 (char 35)); repair or restore it and run again", level: unreadable}
      data: context-data/gaps.jsonl
  dependencies:
    status: ok
    summary: {lockfiles: []}
    count: 0
    gaps:
      count: 1
      first:
        - {file: yarn.lock, reason: "yarn.lock has merge markers at line 1; resolve them and run again", level: unreadable}
      data: context-data/gaps.jsonl
  native_modules:
    status: ok
    count: 0
    gaps:
      count: 1
      first:
        - {file: yarn.lock, reason: "yarn.lock has merge markers at line 1; resolve them and run again", level: unreadable}
      data: context-data/gaps.jsonl
  tests: {status: ok, summary: {frameworks: [], cases: 0}, count: 0}
  ci: {status: ok, count: 0}
  deployment:
    status: ok
    count: 0
    gaps:
      count: 1
      first:
        - {file: compose.yaml, reason: "it is not valid YAML (did not find expected ',' or ']' at line 2); repair or restore it and run again", level: unchecked}
      data: context-data/gaps.jsonl
code:
  definitions:
    status: ok
    summary: {in_source: {function: 1}}
    count: 1
    first: [{file: old.py, line: 2, end_line: 2, name: f, kind: function, exported: true}]
    data: context-data/definitions.jsonl
    gaps:
      count: 2
      first:
        - {file: old.py, reason: "the grammar does not accept line 2, so facts near it may be missing"}
        - {file: "broken.js/é [x] *y*.js", reason: "the grammar does not accept line 2, so facts near it may be missing"}
      data: context-data/gaps.jsonl
  imports:
    status: ok
    freshness: {kind: Stale, reason: {kind: CoverageGap, count: 1, files: [tsconfig.json]}}
    summary: {to: {package: 1, unresolved: 1}, most_imported: {}}
    count: 2
    first:
      - {file: old.py, line: 1, specifier: urllib2, kind: static, to: package, package: urllib2, undeclared: true}
      - {file: "broken.js/é [x] *y*.js", line: 1, specifier: ./missing, kind: static, to: unresolved}
    data: context-data/imports.jsonl
    gaps:
      count: 1
      first:
        - {file: tsconfig.json, reason: "it is not valid JSON (Expecting value: line 2 column 1 (char 13)); repair or restore it and run again", level: unchecked}
      data: context-data/gaps.jsonl
  package_graph:
    status: ok
    count: 1
    first:
      - {folder: ".", package: urllib2, ecosystem: PyPI, file: old.py, line: 1, declared: null, imports: 1, source_imports: 1}
    data: context-data/package_graph.jsonl
  generated:
    status: ok
    count: 1
    first: [{file: yarn.lock, evidence: name}]
    data: context-data/generated.jsonl
  dynamic: {status: ok, count: 0}
  environment: {status: ok, summary: {in_source: []}, count: 0}
  scip:
    status: ok
    freshness:
      kind: Stale
      reason:
        kind: IndexerError
        message: "`index.scip` is of no use: it is cut short, or is not a SCIP index; make it again"
    summary: {files: 0, definitions: 0, references: 0}
    count: 0
  scip_typescript: {status: skipped, reason: it runs only with --deep}
  index_health:
    status: ok
    summary: {unparsed: []}
    count: 5
    first:
      - {probe: imports, state: stale, freshness: {kind: Stale, reason: {kind: CoverageGap, count: 1, files: [tsconfig.json]}}}
      - {probe: scip, state: stale, freshness: {kind: Stale, reason: {kind: IndexerError, message: "`index.scip` is of no use: it is cut short, or is not a SCIP index; make it again"}}}
      - {probe: coverage, state: stale, freshness: {kind: Stale, reason: {kind: IndexerError, message: "`lcov.info` is of no use: its line 2 is not lcov; run the tests again"}}}
      - {probe: documents, state: absent}
      - {probe: vulnerabilities, state: absent}
    data: context-data/index_health.jsonl
runtime:
  dockerfiles:
    status: ok
    count: 0
    gaps:
      count: 1
      first:
        - {file: Dockerfile, reason: "its FROM at line 2 is not `FROM image [AS name]`; correct it", level: unchecked}
      data: context-data/gaps.jsonl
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
  instructions: {status: ok, count: 0}
  skills: {status: ok, count: 0}
  decisions: {status: ok, count: 0}
  conventions:
    status: ok
    count: 0
    gaps:
      count: 1
      first:
        - {file: .codegenie/conventions.yaml, reason: "it has version 2 and this codegenie reads version 1; upgrade codegenie or correct the number", level: unreadable}
      data: context-data/gaps.jsonl
  policies: {status: ok, count: 0}
  exceptions: {status: ok, count: 0}
  notes: {status: ok, count: 0}
  documents: {status: ok, freshness: {kind: Fresh}, summary: {files: {}, passages: {}}, count: 0}
operations:
  owners: {status: ok, count: 0}
  topology:
    status: ok
    count: 0
    gaps:
      count: 1
      first:
        - {file: compose.yaml, reason: "it is not valid YAML (did not find expected ',' or ']' at line 2); repair or restore it and run again", level: unchecked}
      data: context-data/gaps.jsonl
  contracts: {status: ok, count: 0}
  slos: {status: ok, count: 0}
scans:
  secrets: {status: ok, count: 0}
  patterns: {status: ok, summary: {rules: 15, matches: {}}, count: 0}
  container_flags:
    status: ok
    count: 0
    gaps:
      count: 2
      first:
        - {file: Dockerfile, reason: "its FROM at line 2 is not `FROM image [AS name]`; correct it", level: unchecked}
        - {file: compose.yaml, reason: "it is not valid YAML (did not find expected ',' or ']' at line 2); repair or restore it and run again", level: unchecked}
      data: context-data/gaps.jsonl
  coverage:
    status: ok
    freshness:
      kind: Stale
      reason:
        kind: IndexerError
        message: "`lcov.info` is of no use: its line 2 is not lcov; run the tests again"
    count: 0
  semgrep: {status: skipped, reason: it runs only with --deep}
  gitleaks: {status: skipped, reason: it runs only with --deep}
