const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('spreads files over folders', () => {
  assert.match(app.reserve('Cat.PNG').key, /^[\da-f]{2}\/[\da-f]{14}\.png$/);
});

test('makes a token of the size asked for', () => {
  assert.equal(app.reserve('a.txt', 10).token.length, 10);
});
