const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('gives each ticket its own id', () => {
  assert.notEqual(app.open('a@example.com', 'x').id, app.open('a@example.com', 'x').id);
});

test('knows a customer again', () => {
  assert.equal(app.open('A@example.com', 'x').customer, app.open('a@example.com', 'y').customer);
});
