const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('samples a curve', () => {
  assert.deepEqual(app('x^2', '0', '2', 2), [[0, 0], [1, 1], [2, 4]]);
});

test('takes expressions as bounds', () => {
  assert.equal(app('x', '0', '2 * pi', 1)[1][0], 2 * Math.PI);
});
