const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('works out a price', () => {
  assert.deepEqual(app.price('n > 9 ? n * 4 : n * 5', { n: 10 }), 40);
});

test('lists fields', () => {
  assert.deepEqual(app.fields('base + n * each'), ['base', 'n', 'each']);
});
