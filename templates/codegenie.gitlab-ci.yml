# Two jobs for GitLab CI: `codegenie-scan` in every pipeline, and `codegenie-fix` in scheduled ones.
# docs/ci.md lists their variables, and says what the runner needs.

.codegenie:
  stage: test
  needs: []
  image: node:22-bookworm
  cache:
    key: $CI_JOB_NAME_SLUG
    paths: [.codegenie-cache/]
    when: always
  artifacts:
    paths: [codegenie-report.md]
    when: always
  before_script:
    - |
      # GitLab caches only what is inside the checkout, and codegenie's own files must be outside it.
      folder=$CI_PROJECT_DIR.codegenie
      export CODEGENIE_HOME=$folder/home
      rm -rf "$folder"
      mkdir -p "$folder" .codegenie-cache
      mv .codegenie-cache "$CODEGENIE_HOME"
      {
        printf '%s\n' "${CODEGENIE_CONFIG:-}"
        # At the default of a day, a nightly run would keep last night's advisories.
        [[ ${CODEGENIE_CONFIG:-} == *advisories* ]] || printf '[advisories]\nmax_age_hours = 12\n'
        printf '[[forges]]\nkind = "gitlab"\nurl = "%s"\napi_url = "%s"\n' "$CI_SERVER_URL" "$CI_API_V4_URL"
      } > "$CODEGENIE_HOME/config.toml"
    - |
      refuse() { echo "$1" >&2; exit 2; }
      [[ $CODEGENIE_FAIL_IF_LEFT =~ ^(true|false)$ ]] || refuse "CODEGENIE_FAIL_IF_LEFT must be true or false."
      xargs --no-run-if-empty printf '%s\0' <<< "${CODEGENIE_ARGUMENTS:-}" > "$folder/arguments" ||
        refuse "CODEGENIE_ARGUMENTS has a quote that is not closed."
      mapfile -d '' -t flags < "$folder/arguments"
      packages=()
      if [ "$CODEGENIE_COMMAND" = fix ]; then
        [ -n "${GITLAB_TOKEN:-}" ] ||
          refuse "CI_JOB_TOKEN cannot open merge requests; set GITLAB_TOKEN to a token with the scope api."
        flags+=(--open-pr)
        command -v bwrap > /dev/null || packages+=(bubblewrap)
        # A runner may have cloned from another address than the server's.
        git remote set-url origin "$CI_PROJECT_URL.git"
      fi
    - |
      python3 -c 'import ensurepip' 2> /dev/null || packages+=(python3-venv)
      if [ ${#packages[@]} -gt 0 ]; then
        apt-get update -qq
        apt-get install -qq --yes "${packages[@]}"
      fi
      if ! codegenie=$(command -v codegenie); then
        [ -n "${CODEGENIE_SOURCE:-}" ] || refuse "Set CODEGENIE_SOURCE to your copy of codegenie, as git+URL@COMMIT."
        python3 -m venv "$folder/venv"
        "$folder/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "$CODEGENIE_SOURCE"
        codegenie=$folder/venv/bin/codegenie
      fi
  script:
    - |
      code=0
      "$codegenie" "$CODEGENIE_COMMAND" "${flags[@]}" --format markdown -- "${CODEGENIE_PATH:-.}" > "$folder/report.md" ||
        code=$?
      tee codegenie-report.md < "$folder/report.md"
      [ "$code:$CODEGENIE_FAIL_IF_LEFT" = 1:false ] || (exit "$code")
  after_script:
    - |
      # The store holds logs and patches, which may hold secrets.
      home=$CI_PROJECT_DIR.codegenie/home
      rm -f "$home"/cache/store-*
      mkdir -p .codegenie-cache
      for kept in "$home"/advisories-* "$home"/exploits-* "$home"/cache; do
        if [ -e "$kept" ]; then mv "$kept" .codegenie-cache/; fi
      done
      rm -rf "$CI_PROJECT_DIR.codegenie"

codegenie-scan:
  extends: .codegenie
  variables:
    CODEGENIE_COMMAND: scan
    CODEGENIE_FAIL_IF_LEFT: "true"

codegenie-fix:
  extends: .codegenie
  resource_group: codegenie-fix
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    CODEGENIE_COMMAND: fix
    CODEGENIE_FAIL_IF_LEFT: "false"
