const assert = require('node:assert/strict');
const { test } = require('node:test');
const app = require('..');

test('opens a room with a pin', () => {
  const room = new app.Lobby({ pinLength: 6 }).open('Ada', 2);
  assert.match(room.pin, /^\d{6}$/);
  assert.equal(room.players[0].token.length, 16);
});

test('starts with an empty board', () => {
  assert.deepEqual(new app.Lobby().open('Ada', 2).board, [[0, 0], [0, 0]]);
});
