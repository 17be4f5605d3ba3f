const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('counts items', () => {
  assert.deepEqual(app.lines(['tea', 'bun', 'tea']), ['tea x2', 'bun x1']);
});

test('escapes names', () => {
  assert.deepEqual(app.lines(['M&M']), ['M&amp;M x1']);
});
