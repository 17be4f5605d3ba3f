// Records each test's outcome from jest, mocha, node:test, vitest and the runners that print TAP.
// A runner is also kept from stopping at its first failure, since a test that already failed would hide the rest.
'use strict';
const EventEmitter = require('events');
const Module = require('module');
const { settings, record, claim, describe, expectEnd, expectMore } = require('./events.cjs');

const JEST_RESULTS = /\/(@jest\/test-result\/build\/index|jest-cli\/build\/test_?result_?helpers)\.js$/i;
const JEST_ORDER = /\/(@jest\/test-sequencer\/build\/index|jest-cli\/build\/test_?sequencer)\.js$/i;
const PRINTS_TAP = /\/node_modules\/(tape|fresh-tape|tap|libtap|@tapjs\/core|zora|ava)$/;
const STARTS_TAP_FILES = /\/node_modules\/(tap|@tapjs\/run)\//;

function watchJest() {
  const argv = process.argv.slice();
  let waiting = 0;
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    const result = load.apply(this, arguments);
    if (JEST_RESULTS.test(file)) {
      const { addResult } = this.exports;
      const { __esModule } = this.exports;
      this.exports = Object.assign({ __esModule }, this.exports, {
        addResult(all, one) {
          if (claim()) recordJestFile(one);
          if (claim() && --waiting === 0) expectEnd();
          return addResult(all, one);
        },
      });
    } else if (JEST_ORDER.test(file)) {
      const { prototype } = this.exports.default || this.exports;
      const { sort } = prototype;
      prototype.sort = function (tests) {
        process.argv = argv; // jest has read our arguments by now, and tests in its process must not
        if (!claim()) return sort.call(this, tests);
        const kept = tests.filter((test) => !settings.skip.includes(test.path));
        if (!process.argv.includes('--listTests')) kept.forEach((test) => record('file', test.path));
        waiting += kept.length;
        expectMore();
        return sort.call(this, kept);
      };
    }
    return result;
  };
}

function recordJestFile(result) {
  const file = result.testFilePath;
  record('loaded', file);
  if (result.testExecError) record('unloaded', file, '', describe(result.failureMessage || result.testExecError));
  for (const test of result.testResults) {
    const outcome = test.status === 'passed' || test.status === 'failed' ? test.status : 'skipped';
    const name = [...test.ancestorTitles, test.title].join(' > ');
    record(outcome, file, name, outcome === 'failed' && describe(test.failureMessages[0]));
  }
}

// Mocha's module format and file names vary by release, but its runner has always been an emitter of these events.
function watchMocha() {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (event) {
    const isRunner = event === 'start' && this.suite && typeof this.suite.eachTest === 'function';
    if (isRunner && claim()) recordMocha(this);
    return emit.apply(this, arguments);
  };
}

function recordMocha(runner) {
  const prune = (suite) => {
    suite._bail = false;
    suite.tests = suite.tests.filter((test) => !settings.skip.includes(test.file));
    suite.suites.forEach(prune);
  };
  prune(runner.suite);
  record('shared');
  const isChosen = (test) => !runner._grep || runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
  const names = new Map(); // a test may change its title as it runs
  const key = (test) => test._retriedTest || test;
  runner.suite.eachTest((test) => {
    names.set(test, test.fullTitle());
    if (isChosen(test)) record('planned', test.file, test.fullTitle());
  });
  const note = (outcome) => (test, error) => {
    const file = test.file || (test.parent && test.parent.file);
    record(outcome, file, names.get(key(test)) || test.fullTitle(), outcome === 'failed' && describe(error));
  };
  expectMore();
  runner.on('pass', note('passed')).on('fail', note('failed')).on('pending', note('skipped')).on('end', expectEnd);
}

// node:test offers no way in that leaves the command's own reporters alone, but its stream is an emitter too.
function watchNodeTest(main) {
  const { init } = EventEmitter;
  EventEmitter.init = function () {
    const result = init.apply(this, arguments);
    if (this.constructor && this.constructor.name === 'TestsStream' && claim()) recordNodeTest(this, main);
    return result;
  };
}

function recordNodeTest(stream, main) {
  const on = (event, listener) => EventEmitter.prototype.on.call(stream, event, listener);
  record('runner');
  const titles = [];
  const errors = new Map();
  let depth = 0; // of the test that ended last
  let childFailed = false;
  const fileOf = (test) => String(test.file || main).replace(/^file:\/\/(.*)/, (_, path) => decodeURIComponent(path));
  const ended = (failed) => (test) => {
    const file = fileOf(test);
    const { type, error } = test.details || {};
    const isParent = depth > test.nesting || type === 'suite';
    const explained = depth > test.nesting && (childFailed || (error && error.failureType === 'subtestsFailed'));
    childFailed = failed;
    depth = test.nesting;
    if (test.nesting === 0 && !isParent && /\.[cm]?[jt]sx?$/.test(test.name) && ('/' + file).endsWith('/' + test.name.replace(/^\//, ''))) {
      // A file stands for itself if it reported no test, or failed outside them.
      if (failed) record('unloaded', file, '', describe(errors.get(file) || error));
      return;
    }
    if (isParent && (!failed || explained) && !test.skip) return;
    const name = [...titles.slice(0, test.nesting), test.name].join(' > ');
    if (test.skip || test.todo) record('skipped', file, name);
    else record(failed ? 'failed' : 'passed', file, name, failed && describe((error && error.cause) || error));
  };
  on('test:start', (test) => (titles[test.nesting] = test.name));
  on('test:stderr', (line) => {
    const file = require('path').resolve(fileOf(line));
    errors.set(file, ((errors.get(file) || '') + line.message).slice(-20000));
  });
  on('test:pass', ended(false));
  on('test:fail', ended(true));
}

// TAP is copied at its source, since a script often pipes it into a program that rewords it.
function copyTap(main) {
  const { write } = process.stdout;
  let started = false;
  process.stdout.write = function (chunk) {
    started = started || (String(chunk).startsWith('TAP version') && claim());
    if (started) record('tap', /\/node_modules\//.test(main) ? '' : main, process.pid, chunk);
    return write.apply(this, arguments);
  };
  process.on('exit', (code) => code && !started && claim() && record('unloaded', main, '', 'It printed no test.'));
}

function addArguments(...added) {
  const end = process.argv.indexOf('--');
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

function watchVitest() {
  if (/^(bench|list|init|-v|--version|-h|--help)$/.test(process.argv[2]) || !claim()) return;
  const hasOwn = process.argv.some((argument) => /^--reporter(=|$)/.test(argument));
  const narrowing = settings.only.length ? [...settings.only, '--passWithNoTests'] : [];
  addArguments(...(hasOwn ? [] : ['--reporter=default']), `--reporter=${__dirname}/vitest.mjs`, ...narrowing);
}

// Hooks into the runner that `main` is, and returns a function to call with each package that is loaded later.
exports.attach = (main) => {
  watchJest();
  watchNodeTest(main);
  if (/\/node_modules\/vitest\/(vitest\.mjs|dist\/cli(-wrapper)?\.m?js)$/.test(main)) watchVitest();
  if (/\/node_modules\/jest(-cli)?\/bin\//.test(main)) {
    process.argv = process.argv.filter((argument) => !/^(-b|--bail(=\d+)?)$/.test(argument));
    addArguments('--bail=0');
  }
  if (/\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/.test(main)) addArguments('--tap');
  let copiesTap = STARTS_TAP_FILES.test(main) || /\/node_modules\/ava\/lib\//.test(main);
  return (folder) => {
    if (folder.endsWith('/node_modules/mocha')) watchMocha();
    if (!copiesTap && PRINTS_TAP.test(folder)) {
      copiesTap = true;
      copyTap(main);
    }
  };
};
