const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('reads INI', () => {
  assert.deepEqual(app.server('[server]\nport = 8080\n'), 'localhost:8080');
});

test('reads JSON', () => {
  assert.deepEqual(app.server('{"server": {"host": "db"}}'), 'db:80');
});
