const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('makes readable codes', () => {
  assert.deepEqual(/^[A-F]{8}$/.test(app.code()), true);
});

test('names batches', () => {
  assert.deepEqual(app.batchId().length, 12);
});
