const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

function idOf(headers) {
  const req = { headers };
  app()(req, {}, () => {});
  return req.id;
}

test('keeps the id of the caller', () => {
  assert.equal(idOf({ 'x-request-id': 'abc' }), 'abc');
});

test('makes one if there is none', () => {
  assert.match(idOf({}), /^[\da-f]{8}-[\da-f]{4}-4/);
});
