const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('accepts an order', () => {
  assert.deepEqual(app.valid({ quantity: 3 }), true);
});

test('refuses too many', () => {
  assert.deepEqual(app.valid({ quantity: 100 }), false);
});
