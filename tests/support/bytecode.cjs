// Runs a package manager's own, unchanged code from V8's bytecode, as Python runs Poetry from .pyc files.
// bytecode.py copies this into the manager's folder, and records the bytecode by running it with RECORD_BYTECODE set.
// Node loads any other file as usual, and V8 compiles the source if the bytecode is another release's.
'use strict';
const fs = require('fs');
const Module = require('module');
const path = require('path');
const v8 = require('v8');
const vm = require('vm');
const { isMainThread, threadId } = require('worker_threads');

const root = __dirname + path.sep;
const file = `${root}bytecode${isMainThread ? '' : '-worker'}.bin`;
const recording = Boolean(process.env.RECORD_BYTECODE);
const { code, sources, resolved } = fs.existsSync(file)
  ? v8.deserialize(fs.readFileSync(file))
  : { code: new Map(), sources: new Map(), resolved: new Map() };
const SMALL = 1 << 18;
const scripts = new Map();
const own = (filename) => (filename && filename.startsWith(root) ? filename.slice(root.length) : undefined);

// A script that is restored from bytecode cannot call import(). The word also occurs in comments about types.
const imports = (source) => /(?<![\w.$]|@type \{.*)import\(/.test(source);

function compile(source, filename, ...rest) {
  const name = own(filename);
  if (!code.has(name) && (!recording || rest[0] === 'module' || imports(source))) {
    return Module.prototype._compile.call(this, source, filename, ...rest);
  }
  const text = Module.wrap(source.replace(/^#!/, '//'));
  if (recording && !sources.has(name)) keep(name, text);
  return run(this, name, text);
}

// In an encoding that V8 takes as it is. A bundle is quicker to read from a file of its own.
function keep(name, text) {
  const encoding = /[^\0-\xff]/.test(text) ? 'utf16le' : 'latin1';
  const bytes = Buffer.from(text, encoding);
  if (text.length >= SMALL) fs.writeFileSync(`${root}${name}.text`, bytes);
  sources.set(name, { encoding, bytes: text.length < SMALL ? bytes : undefined });
}

function kept(name) {
  const { encoding, bytes } = sources.get(name);
  return (bytes || fs.readFileSync(`${root}${name}.text`)).toString(encoding);
}

function run(module, name, text) {
  const filename = root + name;
  const script = new vm.Script(text, { filename, cachedData: code.get(name) });
  if (recording) scripts.set(name, script);
  const required = (id) => {
    const found = resolved.get(`${name}\0${id}`);
    return sources.has(found) ? restore(found, module) : module.require(id);
  };
  Object.assign(required, { main: require.main, cache: require.cache, extensions: require.extensions });
  Object.defineProperty(required, 'resolve', { get: () => Module.createRequire(filename).resolve });
  const { exports } = module;
  return script.runInThisContext().call(exports, exports, required, module, filename, path.dirname(filename));
}

// What `require` does, without looking for the file, reading it, or reading the package.json above it.
function restore(name, parent) {
  const filename = root + name;
  if (require.cache[filename]) return require.cache[filename].exports;
  const module = (require.cache[filename] = new Module(filename, parent));
  module.filename = filename;
  Object.defineProperty(module, 'paths', { get: () => Module._nodeModulePaths(module.path) });
  try {
    run(module, name, kept(name));
    module.loaded = true;
  } finally {
    if (!module.loaded) delete require.cache[filename];
  }
  return module.exports;
}

const { load } = Module.prototype;
Module.prototype.load = function (filename) {
  if (own(filename)) this._compile = compile;
  return load.call(this, filename);
};

// npm loads some 500 files, so where each was found is recorded too.
const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, parent, isMain, options) {
  const from = !options && parent && own(parent.filename);
  const key = `${from}\0${request}`;
  if (from && resolved.has(key)) return root + resolved.get(key);
  const found = resolve.apply(this, arguments);
  if (from && recording && own(found)) resolved.set(key, own(found));
  return found;
};

if (recording) {
  process.on('exit', () => {
    for (const [name, script] of scripts) code.set(name, script.createCachedData());
    const partial = `${file}.${process.pid}.${threadId}`;
    fs.writeFileSync(partial, v8.serialize({ code, sources, resolved }));
    fs.renameSync(partial, file);
  });
}

module.exports = (main) => {
  const name = own(main.filename);
  if (sources.has(name)) return run(main, name, kept(name));
  return compile.call(main, fs.readFileSync(`${main.filename}.source`, 'utf8'), main.filename);
};
