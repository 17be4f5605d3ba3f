const assert = require('node:assert/strict');
const { test } = require('node:test');
const { total } = require('..');

test('adds up the amounts', () => {
  assert.equal(total('item,amount\ntea,2\ncake,3'), 5);
});
