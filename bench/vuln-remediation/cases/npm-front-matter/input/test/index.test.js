const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('splits a page', () => {
  assert.deepEqual(app.split('---\ntitle: Hi\n---\nText', 'a.md'), { data: { title: 'Hi' }, body: 'Text' });
});

test('joins it again', () => {
  assert.equal(app.join({ data: { draft: true }, body: 'Text' }), '---\ndraft: true\n---\nText');
});
