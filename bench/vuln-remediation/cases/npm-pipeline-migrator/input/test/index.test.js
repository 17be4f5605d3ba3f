const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('converts octal modes', () => {
  assert.deepEqual(app.migrate('mode: 0755'), 'mode: 493\n');
});

test('writes block lists', () => {
  assert.deepEqual(app.migrate('steps: [a]'), 'steps:\n  - a\n');
});
