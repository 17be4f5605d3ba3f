// Preloaded into each Node process of a test run. Appends to $CODEGENIE_LOADED the folder of every
// package whose code is compiled. Files that are only read, as by a linter or jest's crawler, do not count.
'use strict';
const fs = require('fs');
const Module = require('module');
const { fileURLToPath } = require('url');
const vm = require('vm');

const { CODEGENIE_LOADED: log, CODEGENIE_MANAGERS: managers = '' } = process.env;
const { openSync, writeSync, closeSync, realpathSync } = fs; // tests may mock these later
const seen = new Set();

function record(line) {
  if (seen.has(line)) return;
  seen.add(line);
  try {
    const descriptor = openSync(log, 'a');
    writeSync(descriptor, line + '\n');
    closeSync(descriptor);
  } catch {
    // Watching must never fail a test. The package then counts as not loaded, which is the cautious answer.
  }
}

function loaded(file) {
  const text = String(file);
  if (!text.includes('/node_modules/')) return;
  const path = text.startsWith('file:///') ? fileURLToPath(text) : text;
  const folder = /^(.*\/node_modules\/(?:\.store\/[^/]+\/package|(?:@[^/]+\/)?[^/.][^/]*))\//.exec(path);
  if (folder) record(folder[1]);
}

function watch(owner, name, fileOf) {
  if (typeof owner[name] !== 'function') return;
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, args) => (loaded(fileOf(args)), Reflect.apply(target, self, args)),
    construct: (target, args, as) => (loaded(fileOf(args)), Reflect.construct(target, args, as)),
  });
}

function isManager() {
  const main = process.argv[1] || '';
  return fs.existsSync(main) && managers.split('\n').some((folder) => realpathSync(main).startsWith(folder + '/'));
}

if (log && !isManager()) {
  record('.'); // this process was watched
  const named = (options) => (options && (options.filename || options.identifier)) || options;
  watch(Module.prototype, 'load', (args) => args[0]);
  watch(Module.prototype, '_compile', (args) => args[1]);
  for (const name of ['Script', 'SourceTextModule', 'runInThisContext']) watch(vm, name, (args) => named(args[1]));
  for (const name of ['compileFunction', 'runInContext', 'runInNewContext']) watch(vm, name, (args) => named(args[2]));

  // ES modules do not pass through any of those.
  if (Module.registerHooks) {
    Module.registerHooks({
      resolve(specifier, context, next) {
        const result = next(specifier, context);
        if ([...(context.conditions || [])].includes('import')) loaded(result.url);
        return result;
      },
    });
  } else {
    const byLoader = () => /node:internal\/modules\/esm\//.test(new Error().stack);
    watch(fs.promises, 'readFile', ([file]) => file instanceof URL && byLoader() && file);
    watch(fs, 'openSync', ([file]) => file instanceof URL && byLoader() && file);
  }
}
