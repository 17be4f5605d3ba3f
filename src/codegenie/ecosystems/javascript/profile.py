"""What `gather` and the queries know about JavaScript and TypeScript."""

from codegenie.ecosystems.declared import Manifest
from codegenie.ecosystems.javascript import imported, modules
from codegenie.ecosystems.profile import LanguageProfile
from codegenie.repo.paths import COMPONENTS, JAVASCRIPT
from codegenie.text.textfile import TextFile

_FRAMEWORKS = {
    "server": "express fastify koa @hapi/hapi @nestjs/core hono restify connect polka @adonisjs/core sails "
    "@apollo/server apollo-server @trpc/server socket.io @grpc/grpc-js",
    "interface": "react vue svelte @angular/core solid-js preact lit ember-source next nuxt @sveltejs/kit astro "
    "gatsby @remix-run/react react-native expo electron @builder.io/qwik tailwindcss",
    "data": "prisma @prisma/client typeorm sequelize mongoose knex drizzle-orm kysely pg mysql2 mongodb redis ioredis",
    "jobs": "bull bullmq kafkajs amqplib @temporalio/worker",
    "command line": "commander yargs @oclif/core cac",
    "build": "typescript vite webpack rollup rolldown esbuild parcel @babel/core @swc/core tsup tsdown turbo nx "
    "lerna gulp grunt",
    "checks": "eslint prettier @biomejs/biome oxlint oxfmt stylelint standard xo",
}
_TEST_FRAMEWORKS = (
    "jest", "vitest", "mocha", "ava", "tap", "tape", "jasmine", "uvu", "qunit", "karma", "cypress", "@playwright/test",
)  # fmt: skip
# Each starts with its literal text, so that the search is quick.
_TEST_CASES = tuple(
    rf"{word}(?<![\w.$]{word})(?:\.(?:only|skip|each|for|concurrent|serial|skipIf|runIf)\b|\(\s*['\"`])".encode()
    for word in ("it", "test")
)
_BUILD_HELPERS = {
    "node-gyp-build", "node-gyp-build-optional-packages", "nan", "node-addon-api", "bindings", "prebuild-install",
    "node-pre-gyp", "@mapbox/node-pre-gyp", "cmake-js", "@neon-rs/load",
}  # fmt: skip


def _read_manifest(path: str, file: TextFile) -> Manifest:
    from codegenie.ecosystems.javascript.declared import read

    return read(path, file)


PROFILE = LanguageProfile(
    languages=(*JAVASCRIPT, *COMPONENTS),
    manifest_globs=("package.json",),
    read_manifest=_read_manifest,
    dependency_globs=(
        "{package-lock,npm-shrinkwrap}.json",
        "{yarn,bun}.lock",
        "pnpm-{lock,workspace}.yaml",
        ".yarnrc.yml",
    ),
    runtimes=("node", "bun", "deno"),
    managed_tools=("pnpm", "yarn"),
    version_files={".nvmrc": "node", ".node-version": "node", ".bun-version": "bun"},
    certificate_globs=(".npmrc", ".yarnrc", ".yarnrc.yml"),
    install_scripts=("preinstall", "install", "postinstall", "prepare"),
    install_folders={"package.json": "node_modules"},
    install_stamps=(".package-lock.json", ".modules.yaml", ".yarn-*"),
    syft_type="npm",
    frameworks=_FRAMEWORKS,
    test_frameworks=_TEST_FRAMEWORKS,
    test_cases=_TEST_CASES,
    test_signs={b"node:test'": "node:test", b'node:test"': "node:test", b"bun:test": "bun:test"},
    compiled_packages="argon2 bcrypt better-sqlite3 bufferutil canvas fsevents grpc isolated-vm libxmljs "
    "node-pty node-rdkafka node-sass oracledb pg-native re2 sharp sqlite3 utf-8-validate zeromq",
    build_helpers=_BUILD_HELPERS,
    platform_package=r"[-/](?:linux(?:musl)?|darwin|win32)-(?:x64|arm64|64)",
    native_settings=("gypfile", "napi"),
    native_endings=("binding.gyp", ".node"),
    workspace_manifest="package.json",
    workspace_lists=("pnpm-workspace.yaml", "lerna.json"),
    uses_workspace=modules.uses_workspace,
    unparsed_languages=("CoffeeScript",),
    import_resolver=modules.NodeResolver,
    imported_pins=imported.pins,
    names=imported.NodeNames(),
)
