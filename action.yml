name: codegenie
description: Scans for vulnerable dependencies, or fixes them and opens pull requests that were proved in a sandbox.

inputs:
  command:
    description: "`scan`, or `fix` to open and update pull requests."
    default: scan
  path:
    description: The folder to work on.
    default: .
  arguments:
    description: More flags for the command. Quotes group words; nothing is expanded.
    default: ""
  config:
    description: The text of a config.toml.
    default: ""
  token:
    description: The token with which `fix` pushes and opens pull requests.
    default: ${{ github.token }}
  fail-if-left:
    description: Whether exit code 1 fails the job. By default it does for `scan`, and not for `fix`.
    default: ""
  upload-sarif:
    description: Whether `scan` also sends its findings to code scanning.
    default: "false"
  cache:
    description: Whether to keep advisories and downloads between runs.
    default: "true"

outputs:
  exit-code:
    description: The command's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  report:
    description: The path of the whole report, in Markdown.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: configure
      name: Configure
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        CONFIG: ${{ inputs.config }}
        FAIL_IF_LEFT: ${{ inputs.fail-if-left }}
        UPLOAD_SARIF: ${{ inputs.upload-sarif }}
        CACHE: ${{ inputs.cache }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        [[ $COMMAND =~ ^(scan|fix)$ ]] || refuse 'The input "command" must be scan or fix.'
        [[ $FAIL_IF_LEFT =~ ^(true|false)?$ ]] || refuse 'The input "fail-if-left" must be true or false.'
        [[ $UPLOAD_SARIF =~ ^(true|false)$ ]] || refuse 'The input "upload-sarif" must be true or false.'
        [[ $CACHE =~ ^(true|false)$ ]] || refuse 'The input "cache" must be true or false.'
        [[ $COMMAND-$UPLOAD_SARIF != fix-true ]] || refuse 'The input "upload-sarif" is only for scan.'
        folder=$RUNNER_TEMP/codegenie
        mkdir -p "$folder/home"
        xargs --no-run-if-empty printf '%s\0' <<< "$ARGUMENTS" > "$folder/arguments" ||
          refuse 'The input "arguments" has a quote that is not closed.'
        {
          printf '%s\n' "$CONFIG"
          # At the default of a day, a nightly run would keep last night's advisories.
          [[ $CONFIG == *advisories* ]] || printf '[advisories]\nmax_age_hours = 12\n'
          printf '[[forges]]\nkind = "github"\nurl = "%s"\napi_url = "%s"\n' "$GITHUB_SERVER_URL" "$GITHUB_API_URL"
          printf 'token_variable = "CODEGENIE_TOKEN"\n'
        } > "$folder/home/config.toml"
        prefix=codegenie-$COMMAND-$RUNNER_OS-$RUNNER_ARCH-
        printf 'cache-prefix=%s\ncache-key=%s\n' "$prefix" "$prefix$(date -u +%F)" >> "$GITHUB_OUTPUT"

    - id: install
      name: Install codegenie
      shell: bash
      run: |
        folder=$RUNNER_TEMP/codegenie
        python3 -m venv "$folder/venv"
        "$folder/venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "$GITHUB_ACTION_PATH"
        # Only the command goes on PATH, so that `python` stays the project's.
        mkdir -p "$folder/bin"
        ln -sf "$folder/venv/bin/codegenie" "$folder/bin/codegenie"
        echo "$folder/bin" >> "$GITHUB_PATH"

    - id: sandbox
      name: Set up the sandbox
      if: inputs.command == 'fix'
      shell: bash
      run: |
        if ! command -v bwrap > /dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -qq --yes bubblewrap
        fi
        # Ubuntu 24.04 gives user namespaces only to programs whose AppArmor profile allows them.
        if [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2> /dev/null)" = 1 ]; then
          printf 'abi <abi/4.0>,\nprofile bwrap /usr/bin/bwrap flags=(unconfined) {\n  userns,\n}\n' |
            sudo apparmor_parser --replace
        fi

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.configure.outputs.cache-key }}
        restore-keys: ${{ steps.configure.outputs.cache-prefix }}
        # The store holds logs and patches, which may hold secrets.
        path: |
          ${{ runner.temp }}/codegenie/home/advisories-*
          ${{ runner.temp }}/codegenie/home/exploits-*
          ${{ runner.temp }}/codegenie/home/cache/*
          !${{ runner.temp }}/codegenie/home/cache/store-*

    - id: run
      name: Run codegenie
      shell: bash
      env:
        CODEGENIE_HOME: ${{ runner.temp }}/codegenie/home
        CODEGENIE_TOKEN: ${{ inputs.token }}
        COMMAND: ${{ inputs.command }}
        FOLDER: ${{ inputs.path }}
        UPLOAD_SARIF: ${{ inputs.upload-sarif }}
      run: |
        folder=$RUNNER_TEMP/codegenie
        mapfile -d '' -t flags < "$folder/arguments"
        if [ "$COMMAND" = fix ]; then flags+=(--open-pr); else unset CODEGENIE_TOKEN; fi
        # What a repository's files and tests say must not be taken for commands to the runner.
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$pause"
        trap 'echo "::$pause::"' EXIT
        code=0
        codegenie "$COMMAND" "${flags[@]}" --format markdown -- "$FOLDER" 2>&1 > "$folder/report.md" || code=$?
        cat "$folder/report.md"
        # GitHub drops a summary of over 1 MiB.
        head -c 1000000 "$folder/report.md" >> "$GITHUB_STEP_SUMMARY"
        if [ "$(wc -c < "$folder/report.md")" -gt 1000000 ]; then
          printf '\n\nThe rest is in the log.\n' >> "$GITHUB_STEP_SUMMARY"
        fi
        printf 'exit-code=%s\nreport=%s\n' "$code" "$folder/report.md" >> "$GITHUB_OUTPUT"
        # An upload from a scan that could not finish would close the alerts that it missed.
        if [ "$UPLOAD_SARIF" = true ] && [ "$code" -le 1 ]; then
          codegenie scan "${flags[@]}" --format sarif -- "$FOLDER" 2>&1 > "$folder/all.sarif" || [ $? -eq 1 ]
          # Code scanning opens an alert even for a suppressed result.
          jq '.runs[].results |= map(select(.suppressions == []))' "$folder/all.sarif" > "$folder/codegenie.sarif"
          echo "sarif=$folder/codegenie.sarif" >> "$GITHUB_OUTPUT"
        fi

    - id: save
      if: inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.configure.outputs.cache-key }}
        path: |
          ${{ runner.temp }}/codegenie/home/advisories-*
          ${{ runner.temp }}/codegenie/home/exploits-*
          ${{ runner.temp }}/codegenie/home/cache/*
          !${{ runner.temp }}/codegenie/home/cache/store-*

    - id: upload
      if: steps.run.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.run.outputs.sarif }}
        category: codegenie

    - id: judge
      name: Judge
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.exit-code }}
        COMMAND: ${{ inputs.command }}
        FAIL_IF_LEFT: ${{ inputs.fail-if-left }}
      run: |
        case $CODE:$COMMAND:$FAIL_IF_LEFT in
          0:*) ;;
          1:*:false | 1:fix:) echo "::notice::Something is left to act on; see the job's summary." ;;
          *) echo "::error::codegenie $COMMAND exited with $CODE; see the job's summary and log."; exit "$CODE" ;;
        esac
