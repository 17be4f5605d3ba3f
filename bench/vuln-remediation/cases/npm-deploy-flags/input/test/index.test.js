const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('has defaults', () => {
  assert.deepEqual(app.options([]), { targets: [], force: false, region: 'eu' });
});

test('reads flags and targets', () => {
  assert.deepEqual(app.options(['-f', 'web', '--region=us']), { targets: ['web'], force: true, region: 'us' });
});
