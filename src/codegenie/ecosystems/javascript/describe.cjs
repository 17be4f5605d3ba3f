// Usage: node describe.cjs '{"folders": [...], "symbols": [[MODULE, NAME, ...], ...]}'
// Prints a line for each symbol that it can tell about. A package is looked for from each folder in turn.
// It must run on Node 8.
'use strict';
const fs = require('fs');
const Module = require('module');
const path = require('path');
const { pathToFileURL } = require('url');
const { spawnSync } = require('child_process');

const ABSENT = ['MODULE_NOT_FOUND', 'ERR_PACKAGE_PATH_NOT_EXPORTED', 'ERR_MODULE_NOT_FOUND'];
// What a package leaves in place of a removed function.
const ONLY_THROWS = /^[^{]*\{\s*throw\b[^{}]*(\$\{[^{}]*\}[^{}]*)*\}$/;
const request = JSON.parse(process.argv[2]);

// Before Node 12, `import()` is a syntax error, and there is no createRequire.
const importing = (url) => eval('import(url)');
const createRequire = Module.createRequire || ((file) => Object.assign((name) => require(name), {
  resolve: (name) => require.resolve(name, { paths: [path.dirname(file)] }),
}));

// A package that offers only `import` is hidden from require's resolver.
function imported(name, folder) {
  const code = 'console.log(import.meta.resolve(process.argv[1]))';
  const run = spawnSync(process.execPath, ['--input-type=module', '-e', code, name], { cwd: folder, encoding: 'utf8' });
  const url = run.status === 0 && run.stdout.trim();
  return url && fs.existsSync(new URL(url)) ? url : null;
}

async function load(name) {
  for (const folder of request.folders) {
    const inside = createRequire(path.resolve(folder, 'x.js'));
    let file;
    try {
      file = inside.resolve(name);
    } catch (error) {
      if (!ABSENT.includes(error.code)) throw error;
      const url = error.code === 'ERR_PACKAGE_PATH_NOT_EXPORTED' && imported(name, folder);
      if (url) return importing(url);
      continue;
    }
    try {
      return { default: inside(file), commonjs: true };
    } catch (error) {
      if (!/^ERR_REQUIRE_(ESM|ASYNC)/.test(error.code)) throw error;
      return importing(pathToFileURL(file).href);
    }
  }
  return undefined;
}

async function describe([name, ...steps]) {
  const module = await load(name);
  let value = module && module.commonjs ? module.default : module;
  for (const step of steps) {
    if (value === undefined || value === null) return { exists: false };
    value = step === 'default' && value.default === undefined && module.commonjs ? value : value[step];
  }
  const source = typeof value === 'function' ? Function.prototype.toString.call(value) : '';
  if (value === undefined || ONLY_THROWS.test(source)) return { exists: false };
  return {
    exists: true,
    shape: source ? source.split(/\{\s*$|\{\s|=>/m)[0].trim().slice(0, 200) : typeof value,
    members: Object(value) === value ? Object.keys(value).filter((key) => !key.startsWith('_')).slice(0, 1000) : [],
    deprecated: /deprecat/i.test(source.slice(0, 600)),
  };
}

(async () => {
  for (const [at, symbol] of request.symbols.entries()) {
    const found = await describe(symbol).catch((error) => ({ error: String(error).slice(0, 200) }));
    await new Promise((done) => process.stdout.write(`\nDESCRIBED ${at} ${JSON.stringify(found)}\n`, done));
  }
  process.exit(0);
})();
