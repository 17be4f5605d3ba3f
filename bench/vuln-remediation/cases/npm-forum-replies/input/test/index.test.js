const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

const inbox = { marked: (id) => id === 2 };

test('does not vouch for links', () => {
  const [reply] = app.thread([{ id: 1, text: '[faq](/faq)' }], inbox);
  assert.deepEqual(reply, { html: '<p><a rel="nofollow" href="/faq">faq</a></p>', starred: false });
});

test('shows stars', () => {
  assert.equal(app.thread([{ id: 2, text: ['a', 'b'] }], inbox)[0].starred, true);
});
