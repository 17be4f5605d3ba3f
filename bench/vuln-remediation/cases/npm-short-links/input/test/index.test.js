const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('makes slugs that are easy to read', () => {
  assert.match(app.shorten('/a').slug, /^[2-9a-hjkmnp-z]{7}$/);
});

test('makes a long key', () => {
  assert.equal(app.shorten('/a').deleteKey.length, 21);
});
