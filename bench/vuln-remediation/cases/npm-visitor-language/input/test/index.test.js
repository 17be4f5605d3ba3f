const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('reads the cookie', () => {
  assert.deepEqual(app.language({ cookie: 'a=1; lang=pt%2DBR' }), 'pt-BR');
});

test('falls back to English', () => {
  assert.deepEqual(app.language({}), 'en');
});
