const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('fills in defaults', () => {
  assert.deepEqual(app.read('port: 80'), { port: 80, workers: 1 });
});

test('writes keys in order', () => {
  assert.equal(app.write({ workers: 2, port: 80 }), 'port: 80\nworkers: 2\n');
});
