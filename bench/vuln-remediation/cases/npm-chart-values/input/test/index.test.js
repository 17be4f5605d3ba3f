const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('sets the tag', () => {
  assert.equal(app.withTag('image:\n  name: web\n', 'v2'), 'image:\n  name: web\n  tag: v2\n');
});

test('refuses broken files', () => {
  assert.throws(() => app.withTag('image: [', 'v2'), /values\.yaml is not valid/);
});
