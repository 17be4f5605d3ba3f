// The settings of the test run that is being watched, and its log of events. Every hook must run on Node 8.
'use strict';
const fs = require('fs');

const { folder } = require('./place.json');
const { openSync, writeSync, closeSync } = fs; // tests may mock these later
const { stringify } = JSON;
const CLAIMED = 'CODEGENIE_CLAIMED';
const GRACE_MILLISECONDS = 30000;
const BUSY_MICROSECONDS = 3e6;

const settingsFile = folder + '/settings.json';
exports.settings = fs.existsSync(settingsFile) ? JSON.parse(fs.readFileSync(settingsFile, 'utf8')) : null;

// A runner's exit code would stop what follows it in a script, such as the next suite. Its failures are on record.
let excused = !exports.settings || !exports.settings.excuse_failures;
function excuse() {
  excused = true;
  exports.record('excused');
  const { emit, reallyExit } = process;
  process.reallyExit = () => reallyExit.call(process, 0);
  process.emit = function (event) {
    const result = emit.apply(this, arguments);
    if (event === 'exit') process.exitCode = 0;
    return result;
  };
}

const TAP_FAILURE = /^not ok(?!.*#\s*(todo|skip))/im;

exports.record = (kind, file, name, text) => {
  if (!excused && (kind === 'failed' || kind === 'unloaded' || (kind === 'tap' && TAP_FAILURE.test(text)))) excuse();
  try {
    const descriptor = openSync(folder + '/events', 'a');
    writeSync(descriptor, stringify([kind, String(file || ''), String(name || ''), String(text || '')]) + '\n');
    closeSync(descriptor);
  } catch (error) {
    // Watching must never fail a test. What is not recorded counts as not loaded, or not passed.
  }
};

// The first process to run tests reports them. Its workers do not, and nor does a runner that a test starts.
let reports = !process.env[CLAIMED];
exports.claim = () => {
  if (reports) process.env[CLAIMED] = '1';
  return reports;
};

exports.describe = (error) => {
  const text = String((error && (error.stack || error.message)) || error || '');
  const lines = text.split('\n').filter((line) => !/^\s+at .*(node_modules\/|node:|internal\/)/.test(line));
  return lines.join('\n').slice(0, 20000);
};

// A connection that a test left open would keep the runner alive until the time limit.
const { setTimeout: later, clearTimeout: cancel } = require('timers');
let deadline;
exports.expectEnd = () => {
  cancel(deadline);
  if (!/\/node_modules\//.test(process.argv[1])) return; // a script of the project's may have more to do
  const before = process.cpuUsage();
  deadline = later(() => {
    const hasChild = process._getActiveHandles().some((handle) => handle.spawnfile);
    if (hasChild || process.cpuUsage(before).user > BUSY_MICROSECONDS) return exports.expectEnd();
    writeSync(2, 'Error: the tests have ended, but their process has not\n');
    process.exit(1);
  }, GRACE_MILLISECONDS);
  deadline.unref();
};
exports.expectMore = () => cancel(deadline);
