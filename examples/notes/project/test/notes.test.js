const assert = require('assert');
const fs = require('fs');
const os = require('os');
const path = require('path');
const { test } = require('node:test');
const { publish } = require('..');

test('a note becomes a page named after its title', () => {
  const out = path.join(fs.mkdtempSync(path.join(os.tmpdir(), 'notes-')), 'site');
  const page = publish(['--title', 'My note', '--out', out], 'Some *stress*');
  assert.strictEqual(path.basename(page), 'my-note.html');
  assert.strictEqual(fs.readFileSync(page, 'utf8'), '<p>Some <em>stress</em></p>\n');
});
