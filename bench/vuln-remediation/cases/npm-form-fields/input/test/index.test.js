const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('nests fields', () => {
  assert.deepEqual(app.collect([['a.b', 1]]), { a: { b: 1 } });
});

test('makes lists', () => {
  assert.deepEqual(app.collect([['tags[0]', 'x']]), { tags: ['x'] });
});
