const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('bumps a version', () => {
  assert.deepEqual(app.next('1.4.2'), '1.5.0');
});

test('filters versions', () => {
  assert.deepEqual(app.supported(['1.9.0', '2.1.0']), ['2.1.0']);
});
