const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

const files = { 'en.yml': 'hello: Hello\nbye: Bye', 'de.yml': 'hello: Hallo' };
const store = { safeLoad: (name) => files[name] };

test('falls back to later locales', () => {
  assert.deepEqual(app.messages(store, ['de-AT', 'de', 'en']), { hello: 'Hallo', bye: 'Bye' });
});

test('reports what is missing', () => {
  assert.equal(app.untranslated(store, 'de'), 'missing: [bye]\n');
});
