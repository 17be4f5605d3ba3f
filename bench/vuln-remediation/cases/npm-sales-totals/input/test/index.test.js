const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('adds up by shop', () => {
  assert.deepEqual(app.totals([{ shop: 'a', amount: 2 }, { shop: 'a', amount: 3 }]), { a: 5 });
});

test('takes no sales', () => {
  assert.deepEqual(app.totals([]), {});
});
