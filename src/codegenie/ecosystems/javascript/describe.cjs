// Usage: node describe.cjs REQUEST. Prints a line about each symbol that `uses/api.py` asks about.
// It must run on Node 8.
'use strict';
const fs = require('fs');
const Module = require('module');
const path = require('path');
const { fileURLToPath, pathToFileURL } = require('url');
const { spawnSync } = require('child_process');

const ABSENT = ['MODULE_NOT_FOUND', 'ERR_PACKAGE_PATH_NOT_EXPORTED', 'ERR_MODULE_NOT_FOUND'];
// What a package leaves in place of a removed function.
const ONLY_THROWS = /^[^{]*\{\s*throw\b[^{}]*(\$\{[^{}]*\}[^{}]*)*\}$/;
const CUES = /deprecat|instead|renamed|favou?r|replaced|moved/i;
const USUAL = [String, Array, Promise, Map, Number, Date, RegExp, Function, Buffer, require('stream').Duplex, require('http').ServerResponse];
// As a member of something that is named like options, or in the pattern of an object.
const READS_AN_OPTION = /([Oo]pt|[Cc]onf|[Ss]etting|[Pp]aram|[Aa]rg|[Pp]rop)\w*\??\.WORD\b|\{([^{};]{0,999},)?\s*WORD\s*([,=:][^{};]{0,999})?\}\s*(=[^=>]|\)\s*(\{|=>))/.source;
const EITHER_OPTION = /\b(\w+)\.\w+\s*(?:\|\||\?\?)\s*\1\.\w+/g;
const OF_PLAIN_VALUES = /^(then|catch|finally|map|forEach|push|join)$/;
const MOST_SUBPATHS = 60;
const request = JSON.parse(process.argv.pop());
const { exit, stdout } = process;

// Before Node 12, `import()` is a syntax error, and there is no createRequire.
const importing = (url) => eval('import(url)');
const createRequire = Module.createRequire || ((file) => Object.assign((name) => require(name), {
  resolve: (name) => require.resolve(name, { paths: [path.dirname(file)] }),
}));
const manifestIn = (folder) => (fs.existsSync(`${folder}/package.json`) ? JSON.parse(fs.readFileSync(`${folder}/package.json`, 'utf8').trim()) : {});
const packageOf = (name) => name.split('/').slice(0, name.startsWith('@') ? 2 : 1).join('/');
const loose = (name) => name.replace(/[-_.]/g, '').toLowerCase();
const firstLine = (error) => String((error && error.message) || error).split('\n')[0].replace(/ (in|from|imported from) \/.*/, '').slice(0, 300);

function remembering(find) {
  const known = new Map();
  return (...args) => (known.has(String(args)) ? known : known.set(String(args), find(...args))).get(String(args));
}

// `import` may reach other files than `require` does.
const imported = remembering((name, folder) => {
  const code = 'console.log(import.meta.resolve(process.argv[1]))';
  const run = spawnSync(process.execPath, ['--input-type=module', '-e', code, name], { cwd: folder, encoding: 'utf8' });
  const url = run.status === 0 && run.stdout.trim();
  return url && url.startsWith('file:') && fs.existsSync(fileURLToPath(url)) ? url : null;
});

// Gives `{ value, file }`, with `native` for what `import` gave and `esmOnly` if `require` cannot load it.
async function load(name, folders, form) {
  let problem = null;
  for (const folder of folders) {
    const native = form === 'module' || (form === 'import' && manifestIn(folder).type === 'module');
    const byImport = async (url, esmOnly) => ({ value: await importing(url), file: fileURLToPath(url), native: true, esmOnly });
    const inside = createRequire(path.resolve(folder, 'x.js'));
    let file;
    try {
      file = inside.resolve(name);
    } catch (error) {
      if (!ABSENT.includes(error.code)) throw error;
      problem = error;
      if (error.code === 'ERR_PACKAGE_PATH_NOT_EXPORTED' && imported(name, folder)) return byImport(imported(name, folder), !native);
      continue;
    }
    if (!/\.([cm]?js|json|node)$|\/[^/.]*$/.test(file)) return { value: {}, file }; // a bundler loads it
    if (native && !file.endsWith('.json') && imported(name, folder)) return byImport(imported(name, folder), false);
    try {
      return { value: inside(file), file };
    } catch (error) {
      if (!/^ERR_REQUIRE_(ESM|ASYNC)/.test(error.code)) throw error;
      return byImport(pathToFileURL(file).href, !native);
    }
  }
  return { absent: firstLine(problem) };
}

function folderOf(name, folders) {
  const places = [].concat(...folders.map((folder) => Module._nodeModulePaths(path.resolve(folder))));
  const found = places.map((place) => path.join(place, name)).find((place) => fs.existsSync(`${place}/package.json`));
  return found && fs.realpathSync(found);
}

const filesOf = remembering((folder) => [].concat(...fs.readdirSync(folder).map((name) => {
  const file = path.join(folder, name);
  if (fs.lstatSync(file).isDirectory()) return /^(node_modules|tests?|__tests__|docs?|examples?)$/.test(name) ? [] : filesOf(file);
  return /\.([cm]?js|json|node)$/.test(name) && name !== 'package.json' ? [file] : [];
})));
const codeOf = remembering((file) => fs.readFileSync(file, 'latin1').replace(/^\s*(\/\*[^]*?\*\/|\/\/.*)/gm, ''));

// Two options are one if the code has each of them only in `options.one || options.other`.
const synonyms = remembering((folder) => {
  const code = filesOf(folder).map(codeOf).join('\n');
  const pairs = (code.match(EITHER_OPTION) || []).map((text) => text.match(/\.\w+/g).map((each) => each.slice(1)));
  const isOnlyThere = (pair) => pair.every((word) => code.match(new RegExp(`\\b${word}\\b`, 'g')).length === pairs.filter((each) => String(each) === String(pair)).length);
  return [].concat(...pairs.filter(isOnlyThere).map(([one, other]) => [[one, other], [other, one]]));
});

// Which of the words the package's own code defines or reads, and which it or anything that it has loaded has at all.
function words(name, folders, asked) {
  const folder = folderOf(packageOf(name), folders);
  if (!folder) return {};
  const has = (files, pattern) => files.some((file) => fs.existsSync(file) && new RegExp(pattern).test(codeOf(file)));
  const near = [...filesOf(folder), ...Object.keys(require.cache).filter((file) => file !== __filename)];
  const escaped = (word) => word.replace(/[$]/g, '[$]');
  return {
    synonyms: request.detail ? synonyms(folder).filter(([word]) => asked.includes(word)) : [],
    own_words: asked.filter((word) => !OF_PLAIN_VALUES.test(word) && !(word in String.prototype) && has(filesOf(folder), `[.'"]${escaped(word)}\\b|\\b${escaped(word)}\\s*[:(]`)),
    options: asked.filter((word) => has(filesOf(folder), READS_AN_OPTION.replace(/WORD/g, () => escaped(word)))),
    words: asked.filter((word) => USUAL.some((kind) => word in kind.prototype) || has(near, `\\b${escaped(word)}\\b`)),
  };
}

function membersOf(value) {
  if (Object(value) !== value) return [];
  return Object.getOwnPropertyNames(value).filter((key) => !/^_|^(length|name|prototype|arguments|caller|constructor)$/.test(key)).slice(0, 1000);
}

// The modules that a package offers, by the names that import them.
function subpaths(name, folders) {
  const folder = folderOf(name, folders);
  const exported = Object.keys((folder && manifestIn(folder).exports) || {}).filter((key) => /^\.\/[^*]*[^*/]$/.test(key));
  const files = folder && !exported.length ? filesOf(folder).map((file) => `./${path.relative(folder, file)}`) : [];
  return [...exported, ...files].filter((key) => !key.endsWith('.json')).map((key) => name + key.slice(1).replace(/(\/index)?\.js$/, ''));
}

// The modules with the same last name as a missing one or, for a missing member, those that have a member so named.
async function namesakes([name, ...steps], folders, form) {
  const last = loose(steps.length ? steps[steps.length - 1] : path.basename(name).replace(/\.[cm]?js$/, ''));
  const all = subpaths(packageOf(name), folders);
  const found = all.filter((each) => loose(path.basename(each)) === last).map((each) => [each]);
  const isListed = Boolean(manifestIn(folderOf(packageOf(name), folders)).exports); // other files may be programs
  for (const each of [packageOf(name), ...(isListed ? all.slice(0, MOST_SUBPATHS) : [])]) {
    const { value } = await load(each, folders, form).catch(() => ({}));
    found.push(...membersOf(value).filter((key) => loose(key) === last).map((key) => [each, key]));
  }
  return found;
}

// Other addresses of the same function or object: beside it, and in the package's main module.
async function aliases([name, ...steps], holder, value, folders, form) {
  if (Object(value) !== value) return [];
  const main = (await load(packageOf(name), folders, form).catch(() => ({}))).value;
  const keys = (owner) => membersOf(owner).filter((key) => (Object.getOwnPropertyDescriptor(owner, key).value || owner[key]) === value);
  const beside = steps.length ? keys(holder).map((key) => [name, ...steps.slice(0, -1), key]) : [];
  return [...beside, ...keys(main).map((key) => [packageOf(name), key]), ...(main === value ? [[packageOf(name)]] : [])];
}

// What a function's code, or the comment above it, says of its end.
function adviceOn(name, folders, word, source) {
  const folder = folderOf(packageOf(name), folders);
  const above = new RegExp(`/\\*\\*((?:(?!\\*/)[^]){0,600}deprecat(?:(?!\\*/)[^]){0,600})\\*/\\s*[\\w$. ]*\\b${word.replace(/[$]/g, '[$]')}\\s*[(=:]`, 'i');
  const texts = folder ? filesOf(folder).map((file) => fs.readFileSync(file, 'latin1')).filter((text) => text.includes(word) && /deprecat/i.test(text)) : [];
  const comments = texts.map((text) => above.exec(text)).filter(Boolean).map((found) => found[1].replace(/\s*\n\s*\*?/g, ' '));
  return [...source.split('\n').slice(0, 12).filter((line) => CUES.test(line)), ...comments].map((text) => text.trim().slice(0, 600)).slice(0, 8);
}

// A function that throws what it is given does its job.
function isStub(source) {
  if (!ONLY_THROWS.test(source)) return false;
  const [head, body] = [source.slice(0, source.indexOf('{')), source.slice(source.indexOf('{')).replace(/'[^']*'|"[^"]*"|`[^`]*`/g, (text) => (text.match(/\$\{.*?\}/g) || []).join())];
  const parameters = head.replace(/^[^(]*\(/, '').match(/\w+/g) || [];
  return !parameters.some((name) => new RegExp(`\\b${name}\\b`).test(body));
}

function thrownBy(stub) {
  try {
    return String(stub());
  } catch (error) {
    return firstLine(error);
  }
}

async function describe({ steps: all, folders, form }) {
  const [name, ...steps] = all;
  const isStatic = !steps.some((step) => /^[({]/.test(step));
  const module = await load(name, folders, form);
  async function absent(at, error) {
    if (!isStatic) return {}; // a value may get members that its class does not show
    return { exists: false, missing_at: at, error, namesakes: request.detail ? await namesakes(all, folders, form) : [] };
  }
  if (module.absent) return absent(0, module.absent);
  let [holder, value] = [undefined, module.value];
  for (const [at, step] of steps.entries()) {
    // A compiler's `import` gives a CommonJS module as the default, unless that was compiled from an ES module itself.
    const mayBeWhole = !form || (form === 'import' && !value.__esModule);
    const isWhole = step === 'default' && at === 0 && !module.native && mayBeWhole && value.default === undefined;
    if (step.startsWith('{')) return {};
    [holder, value] = [value, isWhole ? value : value[step === '()' ? 'prototype' : step]];
    if (value === undefined || (value === null && at < steps.length - 1)) return absent(at + 1, '');
  }
  const source = typeof value === 'function' ? Function.prototype.toString.call(value) : '';
  if (isStub(source) && isStatic && !source.startsWith('class')) return absent(steps.length, thrownBy(value));
  const found = {
    exists: true,
    kind: source ? (/^class\b/.test(source) ? 'class' : 'function') : steps.length ? 'value' : 'module',
    shape: source ? source.split(/\{\s*$|\{\s|=>/m)[0].trim().slice(0, 200) : typeof value,
    esm_only: Boolean(module.esmOnly),
  };
  return !request.detail ? found : Object.assign(found, {
    members: membersOf(value),
    name: source ? String(value.name) : '',
    same: isStatic ? await aliases(all, holder, value, folders, form) : [],
    advice: steps.length ? adviceOn(name, folders, steps[steps.length - 1], source) : [],
    deprecated: /deprecat/i.test(source.slice(0, 600)),
  });
}

(async () => {
  process.on('uncaughtException', () => {}); // what a package starts as it loads says nothing of its exports
  for (const [at, question] of request.questions.entries()) {
    const found = await describe(question).catch((error) => ({ error: `${error && error.name}: ${firstLine(error)}` }));
    if (question.words.length) Object.assign(found, words(question.steps[0], question.folders, question.words));
    await new Promise((done) => stdout.write(`\nDESCRIBED ${at} ${JSON.stringify(found)}\n`, done));
  }
  exit(0);
})();
