const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('lists titles', async () => {
  assert.deepEqual(await app.titles('<feed><entry><title>A &amp; B</title></entry></feed>'), ['A & B']);
});

test('takes an empty feed', async () => {
  assert.deepEqual(await app.titles('<feed/>'), []);
});
