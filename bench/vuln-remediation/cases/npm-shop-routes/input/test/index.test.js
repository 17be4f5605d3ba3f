const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('has an optional tab', () => {
  assert.deepEqual([app.route('/products/7'), app.route('/products/7/faq').tab], [{ name: 'product', id: '7' }, 'faq']);
});

test('splits file paths', () => {
  assert.deepEqual(app.route('/files/a/b'), { name: 'file', parts: ['a', 'b'] });
});

test('needs a file', () => {
  assert.deepEqual(app.route('/files'), null);
});
