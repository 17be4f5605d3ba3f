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

test('shows the profile of a signed-in user', async () => {
  const req = request({ sub: 'ada' }, 'key');
  assert.equal(await run(app.authenticate('key'), req), undefined);
  assert.deepEqual(app.profile(req, { json: (body) => body }), { id: 'ada' });
});

test('refuses another key', async () => {
  assert.equal((await run(app.authenticate('key'), request({ sub: 'ada' }, 'other'))).status, 401);
});
