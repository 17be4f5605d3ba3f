const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('has defaults', () => {
  assert.deepEqual(app.job(''), { wait: 60000, times: 3 });
});

test('reads nested keys', () => {
  assert.deepEqual(app.job('retry[after]=2h'), { wait: 7200000, times: 3 });
});
