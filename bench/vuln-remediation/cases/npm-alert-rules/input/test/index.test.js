const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

const redis = { eval: async () => 3 };

test('counts a rule that fires', async () => {
  const rule = new app.Rule('errors', 'failed / total > 0.1');
  assert.deepEqual(await rule.check({ failed: 2, total: 10 }, redis), { rule: 'errors', times: 3 });
  assert.equal(await rule.check({ failed: 0, total: 10 }, redis), null);
});

test('reads durations', () => {
  assert.equal(app.seconds('2 minutes'), 120);
});
