const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

const { Readable } = require('node:stream');

test('loads a statement', async () => {
  assert.deepEqual(await app.load('# May\nRent,-700\n'), [{ payee: 'Rent', amount: -700 }]);
});

test('adds up a stream', async () => {
  assert.equal(await app.balance(Readable.from(['payee,amount\nPay,900\n', 'Rent,-700\n'])), 200);
});

test('asks the bank to parse an upload', () => {
  assert.deepEqual(app.upload({ post: (path, body) => body }, 'a'), { text: 'a', auto_parse: true });
});
