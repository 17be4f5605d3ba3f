// Preloaded into each Node process of a test run. Records the folder of every package whose code is compiled.
// Files that are only read, as by a linter or jest's crawler, do not count.
'use strict';
const fs = require('fs');
const Module = require('module');
const url = require('url');
const vm = require('vm');
const { settings, record } = require('./events.cjs');

const PACKAGE = /^(.*\/node_modules\/(?:\.store\/[^/]+\/package|(?:@[^/]+\/)?[^/.][^/]*))\//;
const TEST = /(^|\/)(tests?|specs?|__tests__|e2e|features)\/|(^|[/._-])(tests?|specs?)[._-][^/]*$/i;
const SETTINGS = /(^|\/)\.|[.-](config|conf)\.|rc\.[cm]?js$|(^|\/)(gulpfile|gruntfile)|\.json$/i;

const main = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : process.argv[1] || '';
const seen = new Set();
let inProject = process._eval !== undefined; // the project's own code is running, and not just a tool
let onPackage;
let lines;

function once(kind, file) {
  if (seen.has(kind + file)) return false;
  seen.add(kind + file);
  record(kind, file);
  return true;
}

function refuse(path) {
  once('threw', '');
  throw new Error(path + ' was made to throw, to see whether the tests notice');
}

function loaded(file) {
  const text = String(file);
  const path = text.startsWith('file:///') && url.fileURLToPath ? url.fileURLToPath(text) : text;
  const folder = PACKAGE.exec(path);
  lines.before(path, !folder && path.startsWith(settings.top + '/') && !SETTINGS.test(path.slice(settings.top.length + 1)));
  if (folder) {
    if (once('package', folder[1])) onPackage(folder[1]);
    if (inProject && settings.throwing.includes(folder[1])) refuse(path);
  } else if (path.startsWith(settings.top + '/') && !path.includes('/node_modules/')) {
    const name = path.slice(settings.top.length + 1);
    if (SETTINGS.test(name)) return;
    const isFirst = !inProject && path.replace(/(\/index)?\.\w+$/, '') === main.replace(/(\/index)?\.\w+$/, '');
    inProject = true;
    once('project', '');
    if (isFirst) seen.add('main' + path);
    if (seen.has('main' + path) || TEST.test(name)) return;
    once('source', '');
    if (settings.source_throws) refuse(path);
  }
}

function watch(owner, name, fileOf) {
  if (!owner || typeof owner[name] !== 'function') return;
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, args) => (loaded(fileOf(args)), Reflect.apply(target, self, args)),
    construct: (target, args, as) => (loaded(fileOf(args)), Reflect.construct(target, args, as)),
  });
}

function watchLoading() {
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
  } else if (parseInt(process.versions.node, 10) >= 12) {
    const byLoader = () => /internal\/modules\/esm\//.test(new Error().stack);
    watch(fs.promises, 'readFile', ([file]) => file instanceof url.URL && byLoader() && file);
    watch(fs, 'openSync', ([file]) => file instanceof url.URL && byLoader() && file);
  }
}

if (settings && !settings.managers.some((folder) => main.startsWith(folder + '/'))) {
  if (settings.skip.includes(main) && !/\/node_modules\//.test(main)) process.exit(0);
  record('process', fs.existsSync('.') ? process.cwd() : '');
  onPackage = require('./runners.cjs').attach(main);
  lines = require('./lines.cjs');
  watchLoading();
}
