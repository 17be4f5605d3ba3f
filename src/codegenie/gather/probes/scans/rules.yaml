# In ast-grep's format. A file is parsed only if it holds `metadata.needs`, an RE2 pattern.
# `metadata.also` names the other languages that a rule serves. After a change, run `make generated`.
id: js-eval
language: JavaScript
severity: warning
message: Text that is not a literal is run as code.
metadata: {also: [TypeScript, TSX], needs: '\beval\s*\(|\bnew\s+Function\s*\('}
rule:
  any:
    - {kind: call_expression, has: {field: function, regex: '^((window|globalThis|global|self)\.)?eval$'}}
    - {kind: new_expression, has: {field: constructor, regex: ^Function$}}
  has:
    field: arguments
    has:
      nthChild: {position: 1, reverse: true, ofRule: {not: {kind: comment}}}
      not:
        any:
          - kind: string
          - {kind: template_string, not: {has: {kind: template_substitution}}}
---
id: js-shell-from-string
language: JavaScript
severity: warning
message: A shell command is built from strings.
metadata: {also: [TypeScript, TSX], needs: child_process}
rule:
  kind: call_expression
  all:
    - has:
        field: function
        regex: '^((child_process|childProcess|cp|require\(.(node:)?child_process.\))\.)?exec(Sync|Async)?$'
    - has: {field: arguments, has: {nthChild: 1, matches: built}}
    - inside: {kind: program, regex: child_process, stopBy: end}
utils:
  built:
    any:
      - {kind: template_string, has: {kind: template_substitution}}
      - {kind: binary_expression, matches: sum}
  sum:
    all:
      - has: {field: operator, regex: '^\+$'}
      - has:
          any: [{kind: identifier}, {kind: member_expression}, {kind: call_expression}, {matches: built}]
---
id: js-tls-verification-off
language: JavaScript
severity: warning
message: TLS certificates are not verified.
metadata: {also: [TypeScript, TSX], needs: rejectUnauthorized|NODE_TLS_REJECT_UNAUTHORIZED}
rule:
  any:
    - kind: pair
      all:
        - has: {field: key, regex: '^["'']?rejectUnauthorized["'']?$'}
        - has: {field: value, regex: ^false$}
    - kind: assignment_expression
      regex: '(\.rejectUnauthorized\s*=\s*false|NODE_TLS_REJECT_UNAUTHORIZED\W{0,2}\s*=\s*["'']?0["'']?)$'
---
id: js-sql-from-string
language: JavaScript
severity: warning
message: An SQL statement is built from strings.
metadata:
  also: [TypeScript, TSX]
  needs: '\.(query|execute|exec|raw|prepare|run|all|get|\$\w+Unsafe)\s*(<[^(]*>)?\(\s*["''`]\s*(?i:select|insert|update|delete)\s'
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '\.(query|execute|exec|raw|prepare|run|all|get|\$\w+Unsafe)$'}
    - has:
        field: arguments
        kind: arguments
        has:
          nthChild: 1
          regex: '(?is)^["''`]\s*(select\s.*\sfrom\s|insert\s+into\s|update\s.*\sset\s|delete\s+from\s)'
          matches: built
utils:
  built:
    any:
      - {kind: template_string, has: {kind: template_substitution}}
      - kind: binary_expression
        has:
          any: [{kind: identifier}, {kind: member_expression}, {kind: call_expression}, {matches: built}]
---
id: js-weak-hash
language: JavaScript
severity: info
message: MD4, MD5 and SHA-1 do not resist collisions.
metadata: {also: [TypeScript, TSX], needs: 'createHash\s*\(\s*["''](?i:md4|md5|sha-?1)["'']'}
rule:
  kind: call_expression
  all:
    - has: {field: function, regex: '(^|\.)createHash$'}
    - has: {field: arguments, has: {nthChild: 1, kind: string, regex: '(?i)^.(md4|md5|sha-?1).$'}}
---
id: js-jwt-verification-off
language: JavaScript
severity: error
message: A JSON Web Token with no signature is accepted.
metadata: {also: [TypeScript, TSX], needs: 'algorithms["'']?\s*:\s*\[[^\]]*["'']none["'']'}
rule:
  kind: pair
  all:
    - has: {field: key, regex: '^["'']?algorithms["'']?$'}
    - has: {field: value, kind: array, has: {kind: string, regex: ^.none.$}}
    - inside: {kind: call_expression, stopBy: end, has: {field: function, regex: '(?i)verify|jwt'}}
---
id: py-eval
language: Python
severity: warning
message: Text that is not a literal is run as code.
metadata: {needs: '(^|[^.\w])(eval|exec)\s*\('}
rule:
  kind: call
  all:
    - has: {field: function, regex: ^(eval|exec)$}
    - has:
        field: arguments
        has:
          nthChild: {position: 1, ofRule: {not: {kind: comment}}}
          not: {kind: string, not: {has: {kind: interpolation}}}
---
id: py-shell-from-string
language: Python
severity: warning
message: A shell command is built from strings.
metadata: {needs: 'os\.(system|popen)|subprocess\.get(status)?output|shell\s*=\s*True'}
rule:
  kind: call
  any:
    - has: {field: function, regex: '^(os\.(system|popen)|subprocess\.get(status)?output)$'}
    - has: {field: arguments, has: {kind: keyword_argument, regex: '^shell\s*=\s*True$'}}
  has: {field: arguments, has: {nthChild: 1, matches: built}}
utils:
  built:
    any:
      - {kind: string, has: {kind: interpolation}}
      - {kind: concatenated_string, has: {matches: built}}
      - {kind: call, has: {field: function, regex: '["'']\.format$'}}
      - {kind: binary_operator, has: {any: [{kind: identifier}, {kind: attribute}, {kind: call}, {kind: subscript}, {kind: tuple}, {matches: built}]}}
---
id: py-tls-verification-off
language: Python
severity: warning
message: TLS certificates are not verified.
metadata: {needs: 'verify\s*=\s*False|_create_unverified_context|CERT_NONE'}
rule:
  any:
    - kind: keyword_argument
      regex: '^verify\s*=\s*False$'
      inside:
        kind: argument_list
        inside:
          kind: call
          has: {field: function, regex: '(^|\.)(get|post|put|patch|delete|head|options|request|stream|(Async)?Client)$'}
    - {kind: attribute, regex: '^ssl\._create_unverified_context$'}
    - {kind: assignment, regex: '\.verify_mode\s*=\s*(ssl\.)?CERT_NONE$'}
---
id: py-unsafe-yaml
language: Python
severity: warning
message: YAML is read with a loader that can build any object.
metadata: {needs: 'yaml\.(unsafe_)?load'}
rule:
  kind: call
  any:
    - has: {field: function, regex: '^yaml\.unsafe_load(_all)?$'}
    - all:
        - has: {field: function, regex: '^yaml\.load(_all)?$'}
        - has: {field: arguments, has: {regex: '^(Loader\s*=\s*)?(yaml\.)?C?(Unsafe)?Loader$'}}
    # ruamel.yaml has a safe `load` of one argument, on an object that is often named `yaml`.
    - all:
        - has: {field: function, regex: '^yaml\.load(_all)?$'}
        - not: {has: {field: arguments, has: {nthChild: 2}}}
        - inside: {kind: module, stopBy: end, not: {regex: ruamel}}
---
id: py-pickle-load
language: Python
severity: warning
message: Loading a pickle runs whatever code it holds.
metadata: {needs: '(ickle|dill)\.load'}
rule:
  kind: call
  has: {field: function, regex: '^(c?[pP]ickle|_pickle|cloudpickle|dill)\.loads?$'}
---
id: py-sql-from-string
language: Python
severity: warning
message: An SQL statement is built from strings.
metadata: {needs: '(execute(many|script)?|raw|read_sql(_query)?|text)\(\s*[fFrR]*["'']+\s*(?i:select|insert|update|delete)\s'}
rule:
  kind: call
  all:
    - has: {field: function, regex: '(^|\.)(execute(many|script)?|raw|read_sql(_query)?|text)$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          regex: '(?is)^[fr]*["'']+\s*(select\s.*\bfrom\s|insert\s+into\s|update\s.*\bset\s|delete\s+from\s)'
          matches: built
utils:
  built:
    any:
      - {kind: string, has: {kind: interpolation}}
      - {kind: concatenated_string, has: {matches: built}}
      - {kind: call, has: {field: function, regex: '["'']\.format$'}}
      - {kind: binary_operator, has: {any: [{kind: identifier}, {kind: attribute}, {kind: call}, {kind: subscript}, {kind: tuple}, {matches: built}]}}
---
id: py-weak-hash
language: Python
severity: info
message: MD5 and SHA-1 do not resist collisions.
metadata: {needs: 'hashlib\.(md5|sha1)'}
rule:
  kind: call
  has: {field: function, regex: '^hashlib\.(md5|sha1)$'}
  not: {has: {field: arguments, has: {kind: keyword_argument, regex: '^usedforsecurity\s*=\s*False$'}}}
---
id: py-jwt-verification-off
language: Python
severity: warning
message: A JSON Web Token is decoded without checking its signature.
metadata: {needs: 'jwt\.decode'}
rule:
  kind: call
  all:
    - has: {field: function, regex: 'jwt\.decode$'}
    - has:
        field: arguments
        has: {kind: keyword_argument, regex: '^verify\s*=\s*False$|verify_signature["'']?\s*[:=]\s*False'}
---
id: py-debug-server
language: Python
severity: warning
message: A server is started in debug mode, which can let a visitor run code.
metadata: {needs: '(debug|use_debugger)\s*=\s*True'}
rule:
  kind: call
  all:
    - has: {field: function, regex: '(?i)(app|application|server|socketio)\.run$|(^|\.)run_simple$'}
    - has: {field: arguments, has: {kind: keyword_argument, regex: '^(debug|use_debugger)\s*=\s*True$'}}
