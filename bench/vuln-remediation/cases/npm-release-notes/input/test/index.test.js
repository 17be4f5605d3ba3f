const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('renders headings', () => {
  assert.deepEqual(app.render('# 1.0'), '<h1>1.0</h1>');
});

test('renders emphasis', () => {
  assert.deepEqual(app.render('*new*'), '<p><em>new</em></p>');
});
