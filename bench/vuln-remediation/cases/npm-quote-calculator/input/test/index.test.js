const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('calculates a quote', () => {
  assert.equal(app.calculate('hours * rate', { hours: 3, rate: 80 }), 240);
});

test('makes a price list', () => {
  assert.deepEqual(app.priceList('5 + 2 * quantity', [1, 10]), [7, 25]);
});
