const assert = require('node:assert/strict');
const { createHmac } = require('node:crypto');
const { test } = require('node:test');
const app = require('..');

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

const guard = app({ secret: 'key', issuer: 'shop' }, 'admin');

test('lets admins in', async () => {
  assert.equal(await run(guard, request({ iss: 'shop', role: 'admin' }, 'key')), undefined);
});

test('keeps others out', async () => {
  assert.equal((await run(guard, request({ iss: 'shop', role: 'clerk' }, 'key'))).status, 403);
  assert.equal((await run(guard, request({ iss: 'blog', role: 'admin' }, 'key'))).status, 401);
});
