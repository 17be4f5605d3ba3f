// Usage: node load.cjs FOLDER... Loads the package in each folder, and prints `FAILED FOLDER` with the indented
// error for each that fails. It must run on Node 6.
//
// Some Nodes take most of a second to start, so packages share a process for as long as none of them has changed
// what the next would find. A failure counts only if the package was the first in its process.
'use strict';
const { spawnSync } = require('child_process');
const fs = require('fs');
const Module = require('module');
const path = require('path');
const url = require('url');

const version = process.versions.node.split('.').map(Number);
const hasImport = version[0] > 13 || (version[0] === 12 && version[1] >= 20);
const PROGRESS = 3; // the descriptor that gets a byte for each package that has loaded

// `require` and `import` as a file in the folder has them, so that the package can be asked for by its own name.
function loadersIn(folder) {
  const file = path.join(folder, '[load].cjs');
  const inside = new Module(file, module);
  inside.filename = file;
  inside.paths = Module._nodeModulePaths(folder);
  inside._compile(`exports.require = require; ${hasImport ? 'exports.import = (name) => import(name);' : ''}`, file);
  return inside.exports;
}

function loadPackage(folder) {
  const inside = loadersIn(folder);
  const manifest = inside.require(`${folder}/package.json`);
  const exported = hasImport && manifest.exports;
  function resolved(entry) {
    try { return [inside.require.resolve(entry)]; } catch (error) { return []; }
  }
  function entries() {
    const subpaths = Object.keys(exported || {}).filter((key) => key.startsWith('./') && exported[key]);
    if (subpaths.length && !exported['.']) {
      return subpaths.filter((key) => !/[*]|[.](json|css)$|[/]$/.test(key)).slice(0, 10).map((key) => manifest.name + key.slice(1));
    }
    return exported ? [manifest.name] : resolved(`${folder}/`);
  }
  // Under Plug'n'Play the folder lies in an archive, and only require's resolver can start from there.
  const located = (entry) => (process.versions.pnp ? resolved(entry) : [entry]);
  function load(entry) {
    const isFile = entry.startsWith('/');
    if (!hasImport || (isFile && manifest.type !== 'module' && !entry.endsWith('.mjs'))) return inside.require(entry);
    return inside.import(isFile ? url.pathToFileURL(entry).href : entry);
  }
  if (!process.versions.pnp) process.chdir(folder);
  return Promise.all([].concat(...entries().map(located)).filter((entry) => !entry.endsWith('.json')).map(load));
}

// What a polyfill or a compiler's hook would change. Getters are left out, since Node defines many globals on first use.
function sharedState() {
  const own = (object) => Object.getOwnPropertyNames(object).map((name) => Object.getOwnPropertyDescriptor(object, name).value);
  const builtIn = [Object, Array, String, Number, Symbol, Promise, RegExp, Function, Map, Set, Buffer, Math, Reflect];
  const members = [].concat(...builtIn.map((each) => [each, each.prototype || {}])).map((each) => Object.getOwnPropertyNames(each).length);
  const loader = [Module._load, Module._resolveFilename, Module.wrap, ...own(Module.prototype), ...own(Module._extensions)];
  const globals = Object.getOwnPropertyNames(global).filter((name) => !name.startsWith('__'));
  return [globals.length, global.Promise, ...members, ...loader];
}

function loadInTurn(folders) {
  const exit = process.exit.bind(process);
  const write = fs.writeSync;
  const before = sharedState();
  function next(at) {
    const now = sharedState();
    if (at === folders.length || now.length !== before.length || now.some((value, n) => value !== before[n])) exit(0);
    return loadPackage(folders[at]).then(() => write(PROGRESS, '.')).then(() => next(at + 1));
  }
  Promise.resolve(0).then(next).catch((error) => {
    write(2, `${(error && error.stack) || error}\n`);
    exit(1);
  });
}

function report(folders) {
  while (folders.length) {
    const run = spawnSync(process.execPath, [__filename], {
      input: JSON.stringify(folders.map((folder) => path.resolve(folder))),
      encoding: 'utf8',
      timeout: 30000,
      killSignal: 'SIGKILL',
      stdio: ['pipe', 'ignore', 'pipe', 'pipe'],
    });
    const loaded = run.output ? run.output[PROGRESS].length : 0;
    if (!loaded && run.status !== 0) {
      const error = (run.stderr || String(run.error)).split('\n').filter((line) => line.trim()).map((line) => line.slice(0, 300)).slice(0, 6);
      console.log([`FAILED ${folders[0]}`, ...error].join('\n  '));
    }
    folders = folders.slice(loaded || 1);
  }
}

if (process.argv.length > 2) report(process.argv.slice(2).filter((folder) => fs.existsSync(path.join(folder, 'package.json'))));
else loadInTurn(JSON.parse(fs.readFileSync(0, 'utf8') || '[]'));
