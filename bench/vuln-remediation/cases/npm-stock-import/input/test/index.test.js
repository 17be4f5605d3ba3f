const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('reads rows', () => {
  assert.deepEqual(app.stock('item,count\n"nut, M4",12\n'), [{ item: 'nut, M4', count: 12 }]);
});

test('adds counts', () => {
  assert.deepEqual(app.total('item,count\na,1\nb,2\n'), 3);
});
