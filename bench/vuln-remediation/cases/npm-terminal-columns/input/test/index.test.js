const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('ignores colours', () => {
  assert.deepEqual(app.pad('\x1b[31mok\x1b[0m', 4), '\x1b[31mok\x1b[0m..');
});

test('counts wide letters twice', () => {
  assert.deepEqual(app.pad('古', 4), '古..');
});
