import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as app from '../index.js';

test('scales a recipe', () => {
  const recipe = { servings: 2, ingredients: [{ name: 'eggs', amount: '3' }, { name: 'flour', amount: '200 g' }] };
  assert.deepEqual(app.scale(recipe, 4).map((item) => item.amount), ['6', '400 g']);
});

test('converts units', () => {
  assert.equal(app.convert('1500 g', 'kg'), '1.5 kg');
});
