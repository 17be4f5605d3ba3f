const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('gives sections an id', () => {
  assert.deepEqual(app.render('## Sick leave'), '<h2 id="sick-leave">Sick leave</h2>');
});

test('leaves the title alone', () => {
  assert.deepEqual(app.render('# Handbook'), '<h1>Handbook</h1>');
});
