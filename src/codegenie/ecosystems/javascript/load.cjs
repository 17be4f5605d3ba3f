// Usage: node load.cjs FOLDER... Loads the package in each folder, each in a process of its own,
// and prints `FAILED FOLDER` with the indented error for each that fails.
'use strict';
const { spawnSync } = require('child_process');
const fs = require('fs');
const path = require('path');

// Runs with the package's folder as its working directory, so the package can import itself by name.
const LOAD = `
  const folder = process.argv.pop();
  const inside = require('module').createRequire(folder + '/');
  const manifest = inside('./package.json');
  const { pathToFileURL } = require('url');
  function entries() {
    const { exports, name } = manifest;
    const subpaths = Object.keys(exports || {}).filter((key) => key.startsWith('./') && exports[key]);
    if (subpaths.length && !exports['.']) {
      return subpaths.filter((key) => !/[*]|[.](json|css)$|[/]$/.test(key)).slice(0, 10).map((key) => name + key.slice(1));
    }
    if (exports) return [name];
    try { return [pathToFileURL(inside.resolve('./')).href]; } catch { return []; }
  }
  // Under Plug'n'Play the folder lies in an archive, and only require's resolver can start from there.
  function located(entry) {
    if (!process.versions.pnp || entry.startsWith('file:')) return [entry];
    try { return [pathToFileURL(inside.resolve(entry)).href]; } catch { return []; }
  }
  function load(entry) {
    const commonjs = process.versions.pnp && manifest.type !== 'module' && !entry.endsWith('.mjs');
    return commonjs ? inside(require('url').fileURLToPath(entry)) : import(entry);
  }
  const loading = Promise.all(entries().flatMap(located).filter((entry) => !entry.endsWith('.json')).map(load));
  loading.then(() => process.exit(0), (error) => { console.error(String(error && error.stack || error)); process.exit(1); });
`;

for (const folder of process.argv.slice(2)) {
  if (!fs.existsSync(path.join(folder, 'package.json'))) continue;
  const run = spawnSync(process.execPath, ['--input-type=commonjs', '-e', LOAD, path.resolve(folder)], {
    cwd: process.versions.pnp ? '.' : folder,
    encoding: 'utf8',
    timeout: 30000,
    killSignal: 'SIGKILL',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (run.status !== 0) {
    const error = (run.stderr || String(run.error)).split('\n').slice(0, 6);
    console.log([`FAILED ${folder}`, ...error].join('\n  '));
  }
}
