const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('sends cookies back', () => {
  assert.deepEqual(app.replay(['a=1', 'b=2; Path=/x'], 'https://example.com/', 'https://example.com/'), 'a=1');
});

test('keeps secure cookies off http', () => {
  assert.deepEqual(app.replay(['a=1; Secure'], 'https://example.com/', 'http://example.com/'), '');
});
