const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('reads numbers', () => {
  assert.deepEqual(app.readings('meter,kwh\nhall,12.5\n\n'), [{ meter: 'hall', kwh: 12.5 }]);
});

test('finds the usage', () => {
  assert.equal(app.usage('meter,kwh\nhall,10\nhall,25\n'), 15);
});
