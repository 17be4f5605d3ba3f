const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('keeps a week', () => {
  assert.deepEqual(app.plan(['docs']), { keep: 7, dry: false, folders: ['docs'] });
});

test('reads short flags', () => {
  assert.deepEqual(app.plan(['-k', '30', '--dry']), { keep: 30, dry: true, folders: [] });
});
