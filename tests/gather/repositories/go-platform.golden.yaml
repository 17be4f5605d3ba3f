# yaml-language-server: $schema=repo-context.schema.json
version: 1
commit: null
files: 13
excluded: []
flags:
  high: 1
  medium: 0
  low: 0
  first:
    - {severity: high, kind: privileged, text: "`payments` runs privileged.", file: deploy/payments.yaml, line: 12}
  data: context-data/flags.jsonl
repository:
  languages:
    status: ok
    count: 5
    first:
      - {name: Go, files: 3, lines: 6, source_lines: 5}
      - {name: YAML, files: 6, lines: 40, source_lines: 40}
      - {name: Dockerfile, files: 1, lines: 5, source_lines: 5}
      - {name: Protocol Buffers, files: 1, lines: 4, source_lines: 4}
      - {name: Make, files: 1, lines: 2, source_lines: 2}
    data: context-data/languages.jsonl
  frameworks: {status: ok, count: 0}
  workspaces: {status: ok, count: 0}
  toolchain:
    status: ok
    count: 2
    first:
      - {name: go, version: ">=1.22", file: go.mod, line: 3}
      - {name: go, version: null, file: go.mod}
    data: context-data/toolchain.jsonl
  commands:
    status: ok
    count: 1
    first: [{name: build, command: go build ./..., file: Makefile, line: 1}]
    data: context-data/commands.jsonl
  manifests:
    status: ok
    summary: {own: [{file: go.mod, name: example.com/payments, version: null, requires: 0}]}
    count: 1
    first:
      - {file: go.mod, ecosystem: Go, name: example.com/payments, engines: [{name: go, command: ">=1.22", line: 3}]}
    data: context-data/manifests.jsonl
  dependencies:
    status: ok
    summary: {lockfiles: [{file: go.mod, manager: go, packages: 1, production: 1}]}
    count: 2
    first:
      - {name: example.com/payments, version: "", file: go.mod, ecosystem: Go, manager: go, location: "", source: local, needs: [stdlib@1.22.0]}
      - {name: stdlib, version: "1.22.0", file: go.mod, ecosystem: Go, manager: go, location: stdlib@1.22.0, line: 3, direct: true, pinned_in: [go.mod]}
    data: context-data/dependencies.jsonl
  native_modules: {status: ok, count: 0}
  tests:
    status: ok
    summary: {frameworks: [], cases: 0}
    count: 1
    first: [{file: main_test.go, cases: null}]
    data: context-data/tests.jsonl
  ci: {status: ok, count: 0}
  deployment:
    status: ok
    count: 3
    first:
      - {file: chart/Chart.yaml, line: 1, tool: Helm, kind: chart, name: payments, version: "0.1.0"}
      - {file: chart/values.yaml, line: 1, tool: Helm, kind: values, image: "payments:1.0", replicas: "3"}
      - {file: deploy/payments.yaml, line: 10, tool: Kubernetes, kind: Deployment, name: payments, container: payments, image: "payments:1.0", replicas: "2", security: [{name: privileged, value: "true", line: 12}]}
    data: context-data/deployment.jsonl
code:
  definitions: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  imports: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  package_graph: {status: skipped, reason: "it needs imports, which was skipped"}
  generated:
    status: ok
    count: 1
    first: [{file: api/payments.pb.go, evidence: header, line: 1}]
    data: context-data/generated.jsonl
  dynamic: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  environment: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  scip:
    status: skipped
    reason: "there is no `index.scip`; make one with a SCIP indexer, or install scip-typescript and pass --deep"
  scip_typescript: {status: skipped, reason: it runs only with --deep}
  index_health:
    status: ok
    summary: {unparsed: [Go]}
    count: 5
    first:
      - {probe: imports, state: absent}
      - {probe: scip, state: absent}
      - {probe: coverage, state: absent}
      - {probe: documents, state: absent}
      - {probe: vulnerabilities, state: absent}
    data: context-data/index_health.jsonl
runtime:
  dockerfiles:
    status: ok
    count: 2
    first:
      - {file: Containerfile, line: 3, index: 1, base: "gcr.io/distroless/static:nonroot", final: true, shipped: true, image: gcr.io/distroless/static, tag: nonroot, entrypoint: {form: exec, words: [/payments], line: 5}, copies: [{line: 4, sources: [/payments], target: /payments, stage: 0}]}
      - {file: Containerfile, line: 1, index: 0, base: "golang:1.22", name: build, image: golang, tag: "1.22", runs: [{line: 2, shell: true, programs: [go]}]}
    data: context-data/dockerfiles.jsonl
  entrypoints:
    status: ok
    count: 1
    first:
      - {file: Containerfile, line: 5, kind: image, command: /payments, form: exec, runs: /payments, pid1: program}
    data: context-data/entrypoints.jsonl
  signals: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  shell_use:
    status: ok
    count: 1
    first: [{file: Containerfile, line: 2, when: build stage, where: RUN, command: go}]
    data: context-data/shell_use.jsonl
  subprocesses: {status: skipped, reason: "there is no JavaScript, TypeScript or Python file"}
  certificates: {status: ok, count: 0}
  sbom:
    status: ok
    count: 1
    first: [{purl: "pkg:golang/stdlib@1.22.0", file: go.mod}]
    data: context-data/sbom.jsonl
    attachments: [context-data/sbom.cdx.json]
  vulnerabilities:
    status: skipped
    reason: "there is no advisory data for these packages; run `codegenie advisories sync` or `import`"
  trace: {status: skipped, reason: it runs only with --deep}
  syft: {status: skipped, reason: it runs only with --deep}
  image_sbom: {status: skipped, reason: it runs only with --deep}
  grype: {status: skipped, reason: it runs only with --deep}
organisation:
  instructions: {status: ok, count: 0}
  skills: {status: ok, count: 0}
  decisions: {status: ok, count: 0}
  conventions: {status: ok, count: 0}
  policies: {status: ok, count: 0}
  exceptions: {status: ok, count: 0}
  notes: {status: ok, count: 0}
  documents: {status: ok, freshness: {kind: Fresh}, summary: {files: {}, passages: {}}, count: 0}
operations:
  owners: {status: ok, count: 0}
  topology:
    status: ok
    count: 3
    first:
      - {file: catalog-info.yaml, line: 3, source: Backstage, kind: Component, name: payments, owner: team-money, edges: [{kind: dependsOn, to: "resource:ledger-db", line: 4}]}
      - {file: deploy/payments.yaml, line: 16, source: Kubernetes, kind: Service, name: payments, edges: [{kind: selects, to: Deployment/payments, line: 16}]}
      - {file: deploy/payments.yaml, line: 3, source: Kubernetes, kind: Deployment, name: payments}
    data: context-data/topology.jsonl
  contracts:
    status: ok
    count: 2
    first:
      - {file: api/openapi.yaml, line: 1, format: OpenAPI, name: Payments, version: "1", format_version: "3.0.3", operations: [{action: POST, name: /charges, line: 5, id: charge}]}
      - {file: api/payments.proto, line: 2, format: Protocol Buffers, name: Payments, operations: [{action: rpc, name: Charge, line: 3, signature: "(ChargeRequest) returns (Receipt)"}]}
    data: context-data/contracts.jsonl
  slos:
    status: ok
    count: 1
    first:
      - {file: slo.yaml, line: 7, slo: availability, api_version: openslo/v1, service: payments, target: 0.999, window: "28d", rolling: true}
    data: context-data/slos.jsonl
scans:
  secrets: {status: ok, count: 0}
  patterns: {status: ok, summary: {rules: 15, matches: {}}, count: 0}
  container_flags:
    status: ok
    count: 1
    first:
      - {file: deploy/payments.yaml, line: 12, kind: privileged, text: "`payments` runs privileged."}
    data: context-data/container_flags.jsonl
  coverage:
    status: skipped
    reason: "there is no coverage report; run the tests with c8, nyc, jest or coverage.py first"
  semgrep: {status: skipped, reason: it runs only with --deep}
  gitleaks: {status: skipped, reason: it runs only with --deep}
