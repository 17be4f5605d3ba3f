const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('adds the marks', () => {
  assert.deepEqual(app.totals('Ada; 7; 9\nBo; 4; 5\n'), { Ada: 16, Bo: 9 });
});

test('takes an empty sheet', () => {
  assert.deepEqual(app.totals(''), {});
});
