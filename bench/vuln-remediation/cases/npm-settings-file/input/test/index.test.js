const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('allows comments', () => {
  assert.deepEqual(app.read('{ /* ms */ wait: 0x10, }'), { retries: 3, wait: 16 });
});

test('writes bare keys', () => {
  assert.deepEqual(app.write({ name: 'a' }), "{name:'a'}");
});
