const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('puts a topic in one stream', () => {
  assert.equal(app.wrap('orders', 1).stream, app.wrap('orders', 2).stream);
});

test('carries the correlation id on', () => {
  const first = app.wrap('orders', 1);
  const second = app.wrap('mail', 2, first);
  assert.equal(second.correlationId, first.correlationId);
  assert.notEqual(second.id, first.id);
});
