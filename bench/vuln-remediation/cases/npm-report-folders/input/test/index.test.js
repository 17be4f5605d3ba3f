const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('nests by date', () => {
  assert.deepEqual(app.prepare(['2020-05-01']), ['2020', '2020/05', '2020/05/01']);
});

test('accepts a day twice', () => {
  assert.deepEqual(app.prepare(['2020-05-01', '2020-05-01']).length, 3);
});
