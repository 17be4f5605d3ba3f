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

const routes = {};
app({ use: (path, handler) => (routes[path] = handler) }, { JWT_SECRET: 'api', HOOK_SECRET: 'hook' });

test('checks the audience', async () => {
  assert.equal(await run(routes['/api'], request({ aud: 'partners' }, 'api')), undefined);
  assert.equal((await run(routes['/api'], request({ aud: 'staff' }, 'api'))).status, 401);
});

test('leaves the health check open', async () => {
  assert.equal(await run(routes['/api'], { method: 'GET', url: '/health', headers: {} }), undefined);
});

test('names the sender of a hook', async () => {
  const req = request({ sub: 'carrier' }, 'hook');
  await run(routes['/hooks'], req);
  assert.equal(req.sender.sub, 'carrier');
});
