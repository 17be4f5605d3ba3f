const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('fills fields', () => {
  assert.deepEqual(app.letter('Hi {to.name}', { to: { name: 'Ada' } }), 'Hi Ada');
});

test('wraps lines', () => {
  assert.deepEqual(app.letter('one two three four', {}), 'one two\nthree four');
});
