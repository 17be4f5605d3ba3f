const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('keeps line breaks', () => {
  assert.equal(app.article({ title: 'Hi', body: 'a\nb' }), '<article><h1>Hi</h1><p>a<br>b</p></article>');
});

test('allows code in titles', () => {
  assert.match(app.article({ title: 'Use `ls`', body: '' }), /<h1>Use <code>ls<\/code><\/h1>/);
});
