const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('is due at the end of the next month', () => {
  assert.deepEqual(app.due('2020-01-31'), '2020-02-29');
});

test('counts days late', () => {
  assert.deepEqual(app.daysLate('2020-02-29', '2020-03-03'), 3);
});
