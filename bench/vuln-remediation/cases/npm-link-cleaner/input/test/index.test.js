const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('drops tracking', () => {
  assert.deepEqual(app.clean('https://example.com/a?utm_source=x&id=7'), 'https://example.com/a?id=7');
});

test('drops the fragment', () => {
  assert.deepEqual(app.clean('https://example.com/a#top'), 'https://example.com/a');
});
