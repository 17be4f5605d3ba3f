const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('decodes a search', () => {
  assert.deepEqual(app.filters('?q=caf%C3%A9&page=2'), { page: 2, q: 'café' });
});

test('joins lists', () => {
  assert.deepEqual(app.link({ size: ['s', 'm'] }), '?size=s,m');
});
