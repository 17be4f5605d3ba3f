const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('derives an id from a host', () => {
  assert.deepEqual(app.forHost('www.example.com'), '2ed6657d-e927-568b-95e1-2665a8aea6a2');
});

test('makes random ids', () => {
  assert.deepEqual(app.fresh()[14], '4');
});
