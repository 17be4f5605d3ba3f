import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { test } from 'node:test';
import * as app from '../index.js';

function request(claims, secret) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const body = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode(claims)}`;
  const signature = createHmac('sha256', secret).update(body).digest('base64url');
  return { method: 'GET', url: '/', headers: { authorization: `Bearer ${body}.${signature}` } };
}

async function run(handlers, req) {
  for (const handler of [handlers].flat()) {
    const error = await new Promise((next) => handler(req, {}, next));
    if (error) return error;
  }
}

async function post(req) {
  req.body = { text: 'Hi' };
  assert.equal(await run(app.identify({ tokenSecret: 'key' }), req), undefined);
  return app.create(req, { json: (body) => body });
}

test('names the author', async () => {
  assert.deepEqual(await post(request({ name: 'Ada' }, 'key')), { text: 'Hi', user: 'Ada' });
});

test('lets guests write', async () => {
  assert.deepEqual(await post({ method: 'POST', headers: {} }), { text: 'Hi', user: 'guest' });
});
