const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('finds the office', () => {
  assert.deepEqual(app.office('oslo = 192.0.2.0/25', '192.0.2.9'), 'oslo');
});

test('knows no other', () => {
  assert.deepEqual(app.office('oslo = 192.0.2.0/25', '192.0.2.200'), null);
});
