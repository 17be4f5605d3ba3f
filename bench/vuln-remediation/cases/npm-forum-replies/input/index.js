'use strict';

const { toHtml } = require('./lib/format');

exports.thread = (replies, inbox) =>
  replies.map((reply) => ({ html: toHtml(reply.text), starred: inbox.marked(reply.id) }));
