const createId = require('nanoid');
const randomString = require('nanoid/generate');
const boards = require('./boards');

class Lobby {
  constructor({ pinLength = 4 } = {}) {
    this.pinLength = pinLength;
    this.rooms = new Map();
  }

  open(host, size) {
    const room = {
      pin: randomString(
        '0123456789',
        this.pinLength
      ),
      players: [{ name: host, token: createId(16) }],
      board: boards.generate(size, size),
    };
    this.rooms.set(room.pin, room);
    return room;
  }
}

module.exports = { Lobby };
