import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as app from '../index.js';

test('prefixes anchors', () => {
  assert.equal(app.page({ slug: 'go', source: '# Start' }).html, '<h1 id="go-start">Start</h1>');
});

test('lists the headings', () => {
  assert.deepEqual(app.page({ slug: 'go', source: '# A\n\ntext\n\n## B' }).outline, ['A', 'B']);
});
