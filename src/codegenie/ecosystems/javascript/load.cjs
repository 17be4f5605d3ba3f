// Usage: node load.cjs FOLDER... Loads the package in each folder, each in a process of its own,
// and prints `FAILED FOLDER` with the indented error for each that fails.
// It must run on Node 6.
'use strict';
const { spawnSync } = require('child_process');
const fs = require('fs');
const path = require('path');

// Runs with the package's folder as its working directory, so the package can import itself by name.
const LOAD = `
  const folder = process.argv.pop();
  const createRequire = require('module').createRequire;
  const inside = createRequire ? createRequire(folder + '/') : require;
  const manifest = inside(folder + '/package.json');
  const url = require('url');
  const version = process.versions.node.split('.').map(Number);
  const hasImport = version[0] > 13 || (version[0] === 12 && version[1] >= 20);
  function resolved(entry) {
    try { return [inside.resolve(entry)]; } catch (error) { return []; }
  }
  function entries() {
    const exports = hasImport && manifest.exports;
    const subpaths = Object.keys(exports || {}).filter((key) => key.startsWith('./') && exports[key]);
    if (subpaths.length && !exports['.']) {
      return subpaths.filter((key) => !/[*]|[.](json|css)$|[/]$/.test(key)).slice(0, 10).map((key) => manifest.name + key.slice(1));
    }
    return exports ? [manifest.name] : resolved(folder + '/');
  }
  // Under Plug'n'Play the folder lies in an archive, and only require's resolver can start from there.
  const located = (entry) => (process.versions.pnp ? resolved(entry) : [entry]);
  function load(entry) {
    const commonjs = process.versions.pnp && manifest.type !== 'module' && !entry.endsWith('.mjs');
    if (commonjs || !hasImport) return inside(entry);
    const target = entry.startsWith('/') ? url.pathToFileURL(entry).href : entry;
    return eval('import(target)');
  }
  const files = () => [].concat(...entries().map(located)).filter((entry) => !entry.endsWith('.json'));
  const loading = Promise.resolve().then(() => Promise.all(files().map(load)));
  loading.then(() => process.exit(0), (error) => { console.error(String(error && error.stack || error)); process.exit(1); });
`;
const flags = parseInt(process.versions.node, 10) > 12 ? ['--input-type=commonjs'] : [];

for (const folder of process.argv.slice(2)) {
  if (!fs.existsSync(path.join(folder, 'package.json'))) continue;
  const run = spawnSync(process.execPath, [...flags, '-e', LOAD, path.resolve(folder)], {
    cwd: process.versions.pnp ? '.' : folder,
    encoding: 'utf8',
    timeout: 30000,
    killSignal: 'SIGKILL',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (run.status !== 0) {
    const error = (run.stderr || String(run.error)).split('\n').filter((line) => line.trim()).map((line) => line.slice(0, 300)).slice(0, 6);
    console.log([`FAILED ${folder}`, ...error].join('\n  '));
  }
}
