// Records which of the statements in `settings.lines` run, with a breakpoint on each that goes at its first hit.
// V8's own coverage is left alone, since the project's tools may be using it.
'use strict';
const fs = require('fs');
const path = require('path');
const url = require('url');
const { settings, record } = require('./events.cjs');

const { readFileSync, existsSync } = fs; // tests may mock these later
const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const BUNDLE_CHARACTERS = 200000;
const TOP_LEVEL = -1; // in place of a column: the statement runs when its file is loaded
const wanted = settings.lines; // the line and column of each statement, by file
const stem = (file) => path.basename(file).replace(/\.\w+$/, '');
const asPath = (name) => (name.startsWith('file://') && url.fileURLToPath ? url.fileURLToPath(name) : name).replace(/\?.*/, '');

const recorded = new Set();
function once(kind, file, place) {
  if (!recorded.has(`${kind} ${file} ${place}`)) record(kind, file, place);
  recorded.add(`${kind} ${file} ${place}`);
}

function sourceMap(address, file) {
  const inline = /^data:[^,]*base64,/.exec(address);
  const beside = path.resolve(path.dirname(file), asPath(address));
  if (!inline && !existsSync(beside)) return null;
  const map = JSON.parse(inline ? Buffer.from(address.slice(inline[0].length), 'base64').toString() : readFileSync(beside, 'utf8'));
  const folder = path.dirname(inline ? file : beside);
  const place = (source) => path.resolve(folder, asPath(map.sourceRoot || ''), asPath(String(source)));
  const files = (map.sources || []).map((source) => (path.basename(String(source)) === path.basename(file) ? file : place(source)));
  return { files, mappings: map.mappings || '' };
}

// Each mapping as [generated line, generated column, source, line, column], all from 0.
function decode(mappings) {
  const totals = [0, 0, 0, 0, 0];
  const found = [];
  mappings.split(';').forEach((group, line) => {
    totals[0] = 0;
    for (const segment of group.split(',')) {
      let [field, value, shift] = [0, 0, 0];
      for (const character of segment) {
        const digit = DIGITS.indexOf(character);
        value += (digit & 31) << shift;
        shift += 5;
        if (digit < 32) {
          totals[field++] += value & 1 ? -(value >>> 1) : value >>> 1;
          value = shift = 0;
        }
      }
      if (field > 3) found.push([line, totals[0], totals[1], totals[2], totals[3]]);
    }
  });
  return found;
}

// For a script that has the file's own lines, apart from a wrapper on the first.
function placesAsWritten(file, code) {
  const [own, compiled] = [readFileSync(file, 'utf8'), code].map((text) => text.replace(/^\uFEFF/, '').split(/\r?\n/));
  const offsets = wanted[file].map(([line]) => (compiled[line - 1] || '').indexOf(own[line - 1]));
  return offsets.includes(-1) ? null : wanted[file].map(([line, column], at) => [line - 1, offsets[at] + column]);
}

function placesByMap(file, source, mappings) {
  return wanted[file].map(([line, column]) => mappings.find((each) => each[2] === source && each[3] === line - 1 && each[4] >= column));
}

// istanbul rewrites a file, and may give no map, but it counts each statement itself.
function readCountersAtExit(file) {
  process.on('exit', () => {
    const counts = (global.__coverage__ || {})[file];
    if (!counts || counts.inputSourceMap) return once('unwatched', file);
    const hit = Object.keys(counts.s).filter((id) => counts.s[id]).map((id) => counts.statementMap[id].start);
    // It counts a declaration at its value, and has no count for some other statements.
    const starts = Object.keys(counts.s).map((id) => counts.statementMap[id].start);
    return wanted[file].forEach((place) => {
      const own = starts.filter(({ line, column }) => line === place[0] && column >= place[1]).sort((a, b) => a.column - b.column)[0];
      if (place[1] === TOP_LEVEL || hit.includes(own)) once('ran', file, place);
      else if (!own) once('unwatched', file, place);
    });
  });
}

function start() {
  const session = new (require('inspector').Session)();
  const breakpoints = new Map();
  function ask(method, parameters) {
    let answer;
    session.post(`Debugger.${method}`, parameters, (error, result) => (answer = result));
    return answer || {};
  }
  function watch(scriptId, file, places) {
    wanted[file].forEach((place, at) => {
      if (place[1] === TOP_LEVEL) once('ran', file, place);
      if (recorded.has(`ran ${file} ${place}`)) return;
      const location = places[at] && { scriptId, lineNumber: places[at][0], columnNumber: places[at][1] };
      const id = location && ask('setBreakpoint', { location }).breakpointId;
      if (id) breakpoints.set(id, [file, place]);
      else once('unwatched', file, place);
    });
  }
  function onScript({ scriptId, url: name, sourceMapURL, length }) {
    const file = asPath(name);
    if (!wanted[file] && (!file.startsWith(`${settings.top}/`) || file.includes('/node_modules/'))) return;
    const asWritten = wanted[file] && placesAsWritten(file, ask('getScriptSource', { scriptId }).scriptSource);
    const isCompiled = /\.[cm]?tsx?$/.test(file) && sourceMapURL;
    if (asWritten && !isCompiled) return watch(scriptId, file, asWritten);
    const map = sourceMapURL && sourceMap(sourceMapURL, file);
    const sources = map ? map.files.filter((each) => wanted[each]) : [];
    const mappings = sources.length && decode(map.mappings);
    sources.forEach((each) => watch(scriptId, each, placesByMap(each, map.files.indexOf(each), mappings)));
    if (wanted[file] && !sources.length) return readCountersAtExit(file);
    const mayBeBuiltFrom = (each) => stem(each) === stem(file) || length > BUNDLE_CHARACTERS;
    if (!sources.length) Object.keys(wanted).filter(mayBeBuiltFrom).forEach((each) => once('unwatched', each));
  }
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => {
    try {
      onScript(params);
    } catch (error) {
      once('unwatched', ''); // watching must never fail a test
    }
  });
  session.on('Debugger.paused', ({ params }) => {
    for (const breakpointId of (params.hitBreakpoints || []).filter((id) => breakpoints.has(id))) {
      once('ran', ...breakpoints.get(breakpointId));
      ask('removeBreakpoint', { breakpointId });
    }
    ask('resume');
  });
  return ask('enable', { maxScriptsCacheSize: 0 });
}

let started = false;
// Is called before a file is compiled. A process that runs neither the project nor a wanted file is not slowed down.
exports.before = (file, isOwn) => {
  if (started || !(isOwn || wanted[file]) || !Object.keys(wanted).length) return;
  started = true;
  if (process.features.inspector === false) return record('unwatched');
  start();
  return record('watching');
};
